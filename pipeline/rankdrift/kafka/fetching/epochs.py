"""Asks a partition's leader where a leader epoch ended (KIP-320), which aiokafka cannot."""

from typing import Any

from aiokafka.errors import IncompatibleBrokerVersion, for_code
from aiokafka.protocol.api import Request, RequestStruct, Response
from aiokafka.protocol.types import Array, Int16, Int32, Int64, Schema, String

from rankdrift.kafka.fetching.cursors import NO_EPOCH

_OFFSET_FOR_LEADER_EPOCH, _CONSUMER = 23, -1


def _by_topic(*partition: tuple[str, Any]) -> tuple[str, Any]:
    return "topics", Array(("topic", String("utf-8")), ("partitions", Array(*partition)))


class _Response(Response):  # type: ignore[misc]
    API_KEY, API_VERSION = _OFFSET_FOR_LEADER_EPOCH, 3
    SCHEMA = Schema(
        ("throttle_time_ms", Int32),
        _by_topic(("error", Int16), ("partition", Int32), ("epoch", Int32), ("end", Int64)),
    )


class _Version3(RequestStruct):  # type: ignore[misc]
    API_KEY, API_VERSION, RESPONSE_TYPE = _OFFSET_FOR_LEADER_EPOCH, 3, _Response
    SCHEMA = Schema(
        ("replica_id", Int32),
        _by_topic(("partition", Int32), ("current_epoch", Int32), ("epoch", Int32)),
    )


class _Request(Request[_Version3]):  # type: ignore[misc]
    API_KEY = _OFFSET_FOR_LEADER_EPOCH

    def __init__(self, topic: str, partition: int, epoch: int) -> None:
        self._topics = [(topic, [(partition, NO_EPOCH, epoch)])]

    def build(self, version: Any) -> Any:
        return version(_CONSUMER, self._topics)


async def end_of_epoch(client: Any, tp: Any, epoch: int) -> int | None:
    """The offset after the epoch's last record, or None if the broker cannot say.

    Raises `KafkaError` if asking again may help.
    """
    leader = client.cluster.leader_for_partition(tp)
    try:
        response = await client.send(leader, _Request(tp.topic, tp.partition, epoch))
    except (IncompatibleBrokerVersion, NotImplementedError):
        return None
    ((_, ((code, _, _, end),)),) = response.topics
    if code and for_code(code).retriable:
        raise for_code(code)()
    return None if code or end < 0 else int(end)
