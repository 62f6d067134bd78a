"""The refit worker, as separate processes on Apache Kafka."""

import json
import signal
import time
from contextlib import closing

import pytest

from rankdrift.errors import RankdriftError
from rankdrift.kafka.embedded import embedded_broker
from rankdrift.kafka.refit import RefitWorker
from rankdrift.kafka.topics import REQUIRED
from rankdrift.messages.changes import Ban, Delete, encode_change
from rankdrift.settings.load import load_settings
from support.mixtures import draw
from support.pipeline import Pipeline
from support.processes import ROOT
from tests.kafka.test_streams import streams

QUICK = {"refit_seconds": 0.1, "components": 2}


def ballots(stream, count, seed=0, weights=(0.7, 0.3), **fields):
    return [(stream, {"ranking": r, **fields}) for r in draw(count, seed, weights=weights)]


def latest(pipeline):
    return {r.key().decode(): json.loads(r.value() or "null") for r in pipeline.read("mixtures")}


def await_mixture(pipeline, process, stream, rankings):
    def found():
        message = latest(pipeline).get(stream)
        return message if message and message["rankings"] == rankings else None

    return process.wait_for(found, f"a mixture of {rankings} ballots for {stream}")


def ids_by_last_item(message):
    return {camp["ranking"][-1]: camp["id"] for camp in message["components"]}


def test_once_fits_valid_committed_ballots_then_only_what_changed(pipeline):
    repeated = ballots("a", 1, id="same") * 5
    bad = [("a", b"{"), ("a", {"ranking": [1, 1]}), (None, {"ranking": [1, 2]}), ("a", None)]
    pipeline.send("rankings", [*ballots("a", 399), *repeated, *bad], partition=0)
    pipeline.send("rankings", [*ballots("b", 300), ("single", {"ranking": [1]})], partition=1)
    aborting = pipeline.producer(**{"transactional.id": pipeline.name("aborts")})
    aborting.init_transactions(60)
    aborting.begin_transaction()
    pipeline.send("rankings", ballots("b", 50), aborting, partition=1)
    aborting.abort_transaction(60)
    pipeline.send("mixtures", [("junk", b'{"type": "other"}')])

    def once(*flags):
        before = len(pipeline.read("mixtures"))
        result = pipeline.run("refit", "--once", *flags)
        assert result.returncode == 0, result.stderr
        return len(pipeline.read("mixtures")) - before

    assert once() == 2
    a, b = latest(pipeline)["a"], latest(pipeline)["b"]
    assert (a["rankings"], a["partition"], a["offset"]) == (400, 0, 403)
    assert (b["rankings"], b["topic"], b["converged"]) == (300, pipeline.name("rankings"), True)
    assert ids_by_last_item(a) == {"7": 1, "0": 2}
    assert pipeline.read("rejected") == []

    pipeline.send("rankings", ballots("b", 10), partition=1)
    assert once() == 1
    assert once("--components", "1") == 2  # other settings make every mixture out of date
    assert len(latest(pipeline)["a"]["components"]) == 1


def test_a_restart_without_a_checkpoint_reads_the_input_again_and_keeps_the_ids(pipeline):
    pipeline.send("rankings", ballots("s", 2000) + ballots("still", 100), partition=0)
    first = pipeline.start("refit", window_ballots=600, **QUICK)
    assert ids_by_last_item(await_mixture(pipeline, first, "s", 600)) == {"7": 1, "0": 2}
    await_mixture(pipeline, first, "still", 100)
    assert first.stop(signal.SIGINT) == 0

    pipeline.send("rankings", ballots("s", 400, 1, weights=(0.1, 0.9)), partition=0)
    second = pipeline.start("refit", window_ballots=600, **QUICK)
    second.wait_for(lambda: latest(pipeline)["s"]["offset"] == 2499, "the next mixture")
    message = latest(pipeline)["s"]
    assert message["rankings"] == 600
    assert [camp["id"] for camp in message["components"]] == [2, 1]  # heaviest first
    assert ids_by_last_item(message) == {"7": 1, "0": 2}
    assert second.metric("rankdrift_refit_records_total") == 2000 + 100 + 400
    assert [m["stream"] for m in pipeline.messages("mixtures")].count("still") == 1

    lower = second.metric("rankdrift_mixture_weight", stream="s", component="2", bound="lower")
    assert lower == message["components"][0]["weight"]["lower"]
    assert -11 < second.metric("rankdrift_mixture_held_out_log_likelihood", stream="s") < -9
    assert 0 < second.metric("rankdrift_mixture_abstained_ratio", stream="s") < 0.6
    assert second.metric("rankdrift_mixture_fit_seconds", stream="s") > 0
    assert second.metric("rankdrift_mixture_age_seconds", stream="still") > 0
    assert second.metric("rankdrift_refit_overdue_seconds") == 0
    assert second.status("/readyz") == 200


def test_camps_outlast_retention_an_import_and_growth_and_follow_corrections(pipeline, tmp_path):
    def once():
        result = pipeline.run("refit", "--once")
        assert result.returncode == 0, result.stderr
        return latest(pipeline)

    def pass_retention():
        pipeline.drain(worker)
        places = pipeline.partitions("rankings")
        for place, end in zip(places, pipeline.ends(places), strict=True):
            pipeline.delete_records("rankings", place.partition, end)

    def summary(name):
        message = once()[name]
        return message["rankings"], ids_by_last_item(message), message["notes"]

    name, camps = "s", {"7": 1, "0": 2}
    first = [
        (name, {"ranking": r, "id": n}) for n, r in enumerate(draw(2000, 0, weights=(0.7, 0.3)))
    ]
    pipeline.send("rankings", [*first, *ballots("deleted", 20), *ballots("spam", 20, voter="x")])
    assert all(once()[stream] for stream in (name, "deleted", "spam"))
    worker = pipeline.start("worker")
    pipeline.send(
        "rankings",
        [encode_change("deleted", Delete())],
        partition=latest(pipeline)["deleted"]["partition"],
    )
    pass_retention()
    pipeline.send("rankings", ballots(name, 5))
    assert summary(name) == (2005, camps, [])
    assert latest(pipeline)["deleted"] is None

    pipeline.send("rankings", [(name, {"retract": n}) for n in range(100)])
    pipeline.send(
        "rankings",
        [encode_change("spam", Ban("x"))],
        partition=latest(pipeline)["spam"]["partition"],
    )
    assert summary(name) == (1905, camps, [])
    assert latest(pipeline)["spam"] is None

    streams(pipeline, "export", tmp_path / "backup")
    pipeline.send("rankings", ballots(name, 50))
    streams(pipeline, "import", tmp_path / "backup", "--yes")
    pipeline.send("rankings", ballots(name, 1))
    pass_retention()
    assert summary(name) == (1906, camps, [])

    home = latest(pipeline)[name]["partition"]
    assert worker.stop() == 0
    pipeline.run("topics", "--grow", 3, "--partitioner", "murmur2", check=True)
    assert summary(name) == (1906, camps, [])
    assert latest(pipeline)[name]["partition"] != home


def test_camps_stay_if_retention_passes_before_any_checkpoint(pipeline):
    pipeline.send("rankings", ballots("s", 200), partition=0)
    pipeline.run("refit", "--once", check=True)
    good = latest(pipeline)["s"]
    pipeline.delete_records("rankings", 0, 200)
    pipeline.send("rankings", ballots("s", 5), partition=0)
    process = pipeline.start("refit", **QUICK)
    process.wait_for_log("keeps its last mixture, as its journal has only 5 ballots")
    assert latest(pipeline)["s"] == good
    pipeline.send("rankings", ballots("s", 95), partition=0)
    assert "last 100 ballots" in await_mixture(pipeline, process, "s", 100)["notes"][-1]


def test_two_instances_share_the_partitions_and_one_takes_over_from_the_other(pipeline):
    def send(count):
        for number in range(2):
            pipeline.send("rankings", ballots(f"s{number}", count), partition=number)

    def streams_of(process):
        return [sample.labels["stream"] for sample in process.samples("rankdrift_mixture_rankings")]

    send(200)
    first, second = (pipeline.start("refit", **QUICK) for _ in range(2))
    first.wait_for(lambda: len(streams_of(first)) == len(streams_of(second)) == 1, "an even share")
    send(50)
    for stream in ("s0", "s1"):
        await_mixture(pipeline, first, stream, 250)
    assert sorted(streams_of(first) + streams_of(second)) == ["s0", "s1"]

    second.stop(signal.SIGKILL)
    send(50)
    for stream in ("s0", "s1"):
        assert ids_by_last_item(await_mixture(pipeline, first, stream, 300)) == {"7": 1, "0": 2}


def test_a_long_fit_keeps_its_membership_and_does_not_delay_a_stop(pipeline, spawn, tmp_path):
    gate = tmp_path / "gate"
    gate.touch()
    env = {f"RANKDRIFT_{key.upper()}": str(value) for key, value in QUICK.items()}
    env |= {"RANKDRIFT_SESSION_SECONDS": "2", "GATE": str(gate), "PYTHONPATH": str(ROOT)}
    pipeline.send("rankings", ballots("slow", 100))
    command = "-m", "tests.kafka.gated_refit", "refit", *pipeline.flags, "--metrics-port", 0
    process = spawn("python", *command, env=env)
    process.wait_for_log("in the long fit")
    # Longer than both the session, 2 s, and the limit between polls, 4 s.
    process.wait_for(lambda: process.metric("rankdrift_refit_overdue_seconds") > 6, "a long fit")
    gate.unlink()
    await_mixture(pipeline, process, "slow", 100)
    assert process.log.count("took partitions") == 1
    assert "gave up" not in process.log

    gate.touch()
    pipeline.send("rankings", ballots("slow", 1))
    process.wait_for(lambda: process.log.count("in the long fit") == 2, "the second fit")
    assert process.stop() == 0
    assert "Traceback" not in process.log


def test_a_failed_fit_leaves_the_last_result_and_the_other_streams_alone(pipeline):
    pipeline.send("rankings", ballots("breaks", 30))
    process = pipeline.start("refit", method="interval-em", **QUICK)
    good = await_mixture(pipeline, process, "breaks", 30)
    pipeline.send("rankings", [("breaks", {"ranking": [0, 1], "unranked": "below"})])
    process.wait_for_log("cannot fit stream 'breaks': interval-em cannot take top-k")
    pipeline.send("rankings", ballots("fine", 20))
    await_mixture(pipeline, process, "fine", 20)
    assert latest(pipeline)["breaks"] == good
    assert process.metric("rankdrift_refit_fits_total", outcome="failed") == 1
    assert process.metric("rankdrift_mixture_overdue_seconds", stream="breaks") > 0
    assert process.metric("rankdrift_mixture_overdue_seconds", stream="fine") == 0

    once = pipeline.run("refit", "--once", "--method", "interval-em")
    assert once.returncode == 1
    assert "error: the fit failed for 'breaks'" in once.stderr


def test_a_split_stream_is_not_merged_and_an_idle_one_is_withdrawn(pipeline):
    now = int(time.time() * 1000)
    pipeline.send("rankings", ballots("idle", 20), partition=0, timestamp=now - 7_200_000)
    pipeline.send("rankings", ballots("split", 40), partition=1)
    process = pipeline.start("refit", expire_after="1h", **QUICK)
    await_mixture(pipeline, process, "idle", 20)
    await_mixture(pipeline, process, "split", 40)

    pipeline.send("rankings", ballots("split", 30), partition=0)
    message = await_mixture(pipeline, process, "split", 30)
    assert "split over partitions 0, 1" in message["notes"][0]
    assert process.metric("rankdrift_refit_split_streams") == 1
    process.wait_for(lambda: latest(pipeline)["idle"] is None, "the tombstone")
    assert process.samples("rankdrift_mixture_age_seconds", stream="idle") == []


def test_it_runs_on_the_embedded_broker(spawn):
    with embedded_broker("unused.") as address, closing(Pipeline(address, spawn)) as pipeline:
        producer = pipeline.producer()
        for short in REQUIRED:
            producer.list_topics(pipeline.name(short), timeout=10)
        pipeline.send("rankings", ballots("s", 100))
        process = pipeline.start("refit", **QUICK)
        await_mixture(pipeline, process, "s", 100)
        assert process.stop() == 0


def test_missing_topics_are_named_with_the_fix(kafka):
    with pytest.raises(RankdriftError, match=r"topics absent\.rankings.*`rankdrift topics`"):
        RefitWorker(load_settings(brokers=kafka, prefix="absent."))
