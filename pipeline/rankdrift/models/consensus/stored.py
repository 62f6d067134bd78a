"""The stored form of a ranker: msgpack, around the little-endian records of `layout`."""

import msgspec
import numpy as np
from msgspec import Struct

from rankdrift.errors import RankdriftError
from rankdrift.models.clock import Clock
from rankdrift.models.consensus import drift
from rankdrift.models.consensus.alerts import History
from rankdrift.models.consensus.layout import EXPERTS, HEAD, ITEM, LINKS, WATCHED, Records
from rankdrift.models.consensus.results import ModelName
from rankdrift.models.consensus.state import FIELDS, NO_LINKS, State

FORMAT = 1

HeldBallot = tuple[list[str], list[int] | None, bool, float]
"""The ordering, ties, `below` and weight of a ballot whose timestamp awaits confirmation."""


class _Versioned(Struct, array_like=True, gc=False):
    format: int


class Stored(_Versioned, array_like=True, gc=False):
    model: ModelName
    experts: int
    head: memoryview
    items: memoryview
    memory: memoryview
    links: memoryview
    tests: memoryview
    ids: list[str]
    ts: int | None
    clock: Clock | None
    held: HeldBallot | None
    history: History
    next_note: int
    alert_count: int
    last_alert_events: int


encode = msgspec.msgpack.Encoder().encode


def pack(state: State, live: int) -> tuple[memoryview, ...]:
    """The head, items, memory, links and tests, without their spare rows."""
    tests = state.tests[:, : drift.columns(live)]
    arrays = state.head, state.items[:live], state.memory[:live], state.links[:live], tests
    return tuple([memoryview(array.tobytes()) for array in arrays])


def decode(data: bytes) -> tuple[Stored, State]:
    """Read a snapshot. Raises RankdriftError if it is damaged or from a newer release."""
    try:
        version = msgspec.msgpack.decode(data, type=_Versioned).format
        if version != FORMAT:
            raise RankdriftError(
                f"the stored consensus has format {version}, and this release reads format "
                f"{FORMAT}: upgrade rankdrift"
            )
        stored = msgspec.msgpack.decode(data, type=Stored)
        return stored, _unpack(stored)
    except (msgspec.DecodeError, ValueError) as error:
        raise RankdriftError(f"the stored consensus is damaged: {error}") from None


def _unpack(stored: Stored) -> State:
    live, head = len(stored.ids), _array(stored.head, HEAD, 1)
    watching, alerts = int(head["watching"][0]), head["alerts"][0]
    items = _array(stored.items, ITEM, live)
    memory = _array(stored.memory, np.dtype("<f8"), live, FIELDS[stored.model], stored.experts)
    links = _array(stored.links, LINKS, live) if stored.model == "pairwise" else NO_LINKS
    tests = _array(
        stored.tests, np.dtype("<i4"), drift.FIELDS, drift.columns(live if alerts else 0)
    )
    # Kernels do not check bounds.
    if (
        stored.experts not in (1, EXPERTS)
        or head["live"][0] != live
        or watching > min(live, WATCHED)
        or max(head["watched"].max(), links["opponent"].max(initial=0)) >= max(live, 1)
    ):
        raise ValueError("its parts do not fit together")
    return State(stored.model, head, items, memory, links, tests)


def _array(data: memoryview, dtype: np.dtype[np.generic], *shape: int) -> Records:
    return np.frombuffer(data, dtype).reshape(shape).copy()
