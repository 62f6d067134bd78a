"""The stored form of a stream's state: msgpack, around its arrays as little-endian records.

A change to any record's fields is a new format. Keep the old one readable, as `format1` is.
"""

from collections.abc import Iterator
from typing import NamedTuple

import msgspec
import numpy as np
from msgspec import Struct

from rankdrift.errors import RankdriftError
from rankdrift.model_names import ModelChoice, ModelName
from rankdrift.models.clock import Clock
from rankdrift.models.consensus import format1
from rankdrift.models.consensus.catalogue import Catalogue
from rankdrift.models.consensus.ledger import VOTER, VOTER_WAYS
from rankdrift.models.consensus.notes import AlertLog
from rankdrift.models.consensus.pair_tests import blocks_for
from rankdrift.models.consensus.state import State
from rankdrift.models.consensus.voters import MOST_SETS
from rankdrift.models.forgetting import Forgetting
from rankdrift.models.runs import Ballot, Records

FORMAT = 2


class Settings(NamedTuple):
    """The arguments of `ConsensusRanker`."""

    forgetting: str | float = "auto"
    model: ModelChoice = "auto"
    alerts: bool = True
    max_items: int = 10_000
    inactive_after: str = "auto"


class _Versioned(Struct, array_like=True, gc=False):
    format: int


class _Stored(_Versioned, array_like=True, gc=False):
    model: ModelName
    forgetting: Forgetting
    ids: list[str]
    voter_sets: int
    items_tested: bool
    arrays: list[memoryview]
    alerts_on: bool
    alerts: AlertLog
    ts: int | None
    clock: Clock | None
    held: list[Ballot]
    settings: Settings | None = None


def encode(state: State, forgetting: Forgetting, settings: Settings) -> bytes:
    saved = _Stored(
        format=FORMAT,
        model=state.name,
        forgetting=forgetting,
        ids=state.catalogue.ids,
        voter_sets=len(state.ledger.voters),
        items_tested=len(state.item_tests.items) > 0,
        arrays=[array.ravel().view(np.uint8).data for array in _arrays(state)],
        alerts_on=state.pair_tests.on,
        alerts=state.alerts,
        ts=state.ts,
        clock=state.clock,
        held=state.held,
        settings=settings,
    )
    return msgspec.msgpack.encode(saved)


def decode(data: bytes) -> tuple[State, Settings]:
    """Raises RankdriftError if the snapshot is damaged or from a newer release."""
    try:
        version = msgspec.msgpack.decode(data, type=_Versioned).format
        if version == 1:
            state, forgetting = format1.migrate(data)
            return _checked(state), _implied(state, forgetting)
        if version == FORMAT:
            saved = msgspec.msgpack.decode(data, type=_Stored)
            state = _checked(_unpack(saved))
            return state, saved.settings or _implied(state, saved.forgetting)
    except (msgspec.DecodeError, ValueError) as error:
        raise RankdriftError(f"the stored consensus is damaged: {error}") from None
    raise RankdriftError(
        f"the stored consensus has format {version}, and this release reads formats up to "
        f"{FORMAT}: upgrade rankdrift"
    )


def _implied(state: State, forgetting: Forgetting) -> Settings:
    """For a snapshot that holds no settings: those under which nothing of it is lost."""
    most = max(Settings().max_items, len(state.catalogue.ids))
    return Settings(forgetting.spelled(), "auto", state.pair_tests.on, most)


def _arrays(state: State) -> Iterator[Records]:
    """Without their spare rows."""
    live, (totals, *by_item) = len(state.catalogue.ids), state.model
    ledger, pairs, items = state.ledger, state.pair_tests, state.item_tests
    yield from (ledger.counts, ledger.voters, ledger.marks, totals, pairs.watched, items.whole)
    for array in ledger.items, pairs.items, items.items, *by_item:
        yield array[:live]
    blocks = blocks_for(live)
    yield from (pairs.pairs[:blocks], pairs.tests[:blocks])


def _unpack(saved: _Stored) -> State:
    if not 0 <= saved.voter_sets <= MOST_SETS:
        raise ValueError("its table of voters is too large")
    state = State.blank(saved.model, saved.forgetting, saved.alerts_on, len(saved.ids))
    state.ledger = state.ledger._replace(voters=np.zeros((saved.voter_sets, VOTER_WAYS), VOTER))
    state.catalogue, state.alerts = Catalogue(saved.ids), saved.alerts
    state.ts, state.clock, state.held = saved.ts, saved.clock, saved.held
    if saved.items_tested:
        state.reserve_item_tests()
    for array, data in zip(_arrays(state), saved.arrays, strict=True):
        if len(data) != array.nbytes:
            raise ValueError("its parts do not fit together")
        if data:
            array.ravel().view(np.uint8).data[:] = data
    return state


def _checked(state: State) -> State:
    """Kernels do not check bounds."""
    live = len(state.catalogue.ids)
    if state.ledger.counts["live"] != live or state.pair_tests.watched.max(initial=-1) >= live:
        raise ValueError("its parts do not fit together")
    return state
