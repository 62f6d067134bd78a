"""Sends corrections to one stream of ballots, and waits for the workers' answer to each."""

import time
from collections.abc import Sequence
from contextlib import closing
from functools import partial

import msgspec
from confluent_kafka import KafkaError, KafkaException, Message

from rankdrift.engine.inspection import preview, preview_outputs
from rankdrift.errors import RankdriftError, UsageError
from rankdrift.kafka.clients import new_producer
from rankdrift.kafka.follower import Follower
from rankdrift.kafka.groups import workers_run
from rankdrift.kafka.state.changing import WAIT_SECONDS
from rankdrift.kafka.state.deployment import Deployment
from rankdrift.kafka.topics import check_topics
from rankdrift.messages import changes
from rankdrift.messages.inputs import BallotMessage, RetractionMessage
from rankdrift.messages.outputs import Corrected, Rejected

Request = changes.Correction | RetractionMessage | BallotMessage
Verdict = Corrected | Rejected
_Place = tuple[int, int]  # a partition and an offset

_GROUP_CHECK_SECONDS = 2.0


class StreamCorrector:
    """Building it finds the stream. Each method's verdicts are in the order of its requests."""

    def __init__(self, deployment: Deployment, name: str) -> None:
        (gathering,) = deployment.gather([name])
        if (found := next(iter(gathering), None)) is None:
            raise UsageError(f"there is no stream of ballots {name!r}")
        self.name, (self._stream, self._copy) = name, found
        self._deployment, self._connection = deployment, deployment.settings.connection
        self._topic = gathering.topic.name
        check_topics(self._connection, deployment.admin)

    def workers_run(self) -> bool:
        return workers_run(self._connection, self._deployment.admin)

    def items(self) -> list[str]:
        stream = preview("rankings", self.name, self._copy.parts())
        return stream.items if stream else []

    def foresee(self, requests: Sequence[Request]) -> list[Verdict]:
        """About what the workers will answer. Nothing is sent."""
        outputs = preview_outputs(self.name, self._copy.parts(), [*map(self._encode, requests)])
        return [output for output in outputs if isinstance(output, Verdict)]

    def send(self, requests: Sequence[Request]) -> dict[_Place, int]:
        """Send each to every partition of the stream. Returns each record's request's index."""
        seconds = self._deployment.settings.service.delivery_seconds
        config = {"delivery.report.only.error": False, "message.timeout.ms": int(seconds * 1000)}
        producer, sent, failures = new_producer(self._connection, config), {}, []

        def note(index: int, error: KafkaError | None, record: Message) -> None:
            if error is not None:
                failures.append(error.str())
            sent[record.partition() or 0, record.offset() or 0] = index

        try:
            for index, (key, value) in enumerate(map(self._encode, requests)):
                for partition in self._stream.starts:
                    producer.produce(self._topic, value, key, partition, partial(note, index))
            producer.flush()
        except KafkaException as error:
            failures.append(error.args[0].str())
        if failures:
            raise RankdriftError(f"cannot write to {self._topic}: {failures[0]}")
        return sent

    def correct(self, requests: Sequence[Request]) -> list[Verdict]:
        """Send them and wait. On a split stream, a request is accepted if any part accepts it."""
        tails = {"corrections": 0, "rejected": 0}
        verdicts: dict[int, Verdict] = {}
        with closing(Follower(self._connection, tails, tails, self.name)) as follower:
            awaited, started = self.send(requests), time.monotonic()
            checked = started
            while awaited:
                for arrival in filter(None, map(follower.read, follower.fetch(0.1))):
                    message = arrival.message
                    if isinstance(message, Verdict) and message.topic == self._topic:
                        index = awaited.pop((message.partition, message.offset), None)
                        if index is not None and _weight(message) > _weight(verdicts.get(index)):
                            verdicts[index] = message
                if awaited and time.monotonic() - checked > _GROUP_CHECK_SECONDS:
                    checked = time.monotonic()
                    self._check_waiting(checked - started)
        return [verdicts[index] for index in range(len(requests))]

    def _check_waiting(self, seconds: float) -> None:
        if (running := self.workers_run()) and seconds < WAIT_SECONDS:
            return
        cause = f"have not answered in {seconds:.0f} s" if running else "stopped before answering"
        raise RankdriftError(
            f"it was sent, but the workers {cause}. They will apply or reject it when they reach "
            "it: see `rankdrift tail corrections` and `rankdrift tail rejected`"
        )

    def _encode(self, request: Request) -> tuple[bytes, bytes]:
        if isinstance(request, RetractionMessage | BallotMessage):
            return self.name.encode(), msgspec.json.encode(request)
        return changes.encode_change(self.name, request)


def _weight(verdict: Verdict | None) -> int:
    """Of the verdicts on a split stream's parts, the one that did most is reported."""
    if isinstance(verdict, Corrected):
        return 2 + verdict.changed + verdict.ballots
    return verdict is not None
