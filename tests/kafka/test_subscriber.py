from datetime import UTC, datetime

import pytest
from confluent_kafka.admin import NewPartitions

from rankdrift import Mixture, Prediction, Subscriber
from rankdrift.messages.outputs import encode_output
from support.processes import wait_until


def prediction(offset, stream="s", partition=0):
    place = {"stream": stream, "topic": "in", "partition": partition, "offset": offset}
    return Prediction(**place, id=None, ranking=["a"], distance=None)


def mixture(offset, minute):
    return Mixture(
        stream="s",
        topic="in",
        partition=0,
        offset=offset,
        rankings=1,
        fitted_at=datetime(2025, 3, 1, 12, minute, tzinfo=UTC),
        method="robust",
        converged=True,
        vacuous=False,
        log_likelihood=None,
        components=[],
    )


def publish(pipeline, topic, messages):
    pipeline.send(topic, [(m.stream, encode_output(m)) for m in messages], partition=0)


def subscribe(pipeline, *types, **options):
    connection = pipeline.connection
    return Subscriber(*types, brokers=connection.brokers, prefix=connection.prefix, **options)


def read_until(subscriber, last):
    seen = []
    wait_until(lambda: seen.extend(subscriber.poll()) or last in seen, "the last message")
    return seen


def test_repeated_stale_and_foreign_messages_are_dropped(pipeline):
    fresh = [prediction(1), prediction(5), prediction(2, "t"), prediction(3, partition=1)]
    pipeline.send("predictions", [("s", b"not ours"), ("s", None)], partition=0)
    publish(pipeline, "predictions", [*fresh, prediction(5), prediction(4), prediction(6)])
    with subscribe(pipeline, Prediction) as subscriber:
        assert read_until(subscriber, prediction(6)) == [*fresh, prediction(6)]


def test_the_later_fit_of_a_mixture_wins(pipeline):
    publish(pipeline, "mixtures", [mixture(9, 1), mixture(9, 3), mixture(12, 2), mixture(8, 4)])
    with subscribe(pipeline, Mixture) as subscriber:
        assert read_until(subscriber, mixture(8, 4)) == [
            mixture(9, 1),
            mixture(9, 3),
            mixture(8, 4),
        ]


def test_it_can_follow_one_stream_from_now_on(pipeline):
    publish(pipeline, "predictions", [prediction(1)])
    with subscribe(pipeline, Prediction, stream="s", start="latest") as subscriber:
        publish(pipeline, "predictions", [prediction(2, "other"), prediction(3)])
        assert read_until(subscriber, prediction(3)) == [prediction(3)]


def test_it_follows_a_partition_that_is_added_later(pipeline, monkeypatch):
    monkeypatch.setattr("rankdrift.kafka.follower.PARTITION_CHECK_SECONDS", 0)
    name = pipeline.name("predictions")
    with subscribe(pipeline, Prediction) as subscriber:
        pipeline.admin.create_partitions([NewPartitions(name, 3)])[name].result()
        wait_until(lambda: len(pipeline.partitions("predictions")) == 3, "the new partition")
        pipeline.send("predictions", [("s", encode_output(prediction(1)))], partition=2)
        assert read_until(subscriber, prediction(1)) == [prediction(1)]


def test_a_type_must_be_named():
    with pytest.raises(TypeError, match="name the message types"):
        Subscriber("consensus")
