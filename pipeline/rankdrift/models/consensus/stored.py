"""The stored form of a stream's state: msgpack, around little-endian records."""

from typing import Any

import msgspec
import numpy as np
from msgspec import Struct

from rankdrift.errors import RankdriftError
from rankdrift.model_names import ModelName
from rankdrift.models.clock import Clock
from rankdrift.models.consensus import drift, tuner
from rankdrift.models.consensus.alerts import AlertLog
from rankdrift.models.consensus.catalogue import Catalogue
from rankdrift.models.consensus.drift import BLOCK, WATCHED, Detector
from rankdrift.models.consensus.fborda import FBorda
from rankdrift.models.consensus.ledger import COUNTS, ITEM, Ledger
from rankdrift.models.consensus.pairwise import OPPONENTS, Pairwise
from rankdrift.models.consensus.state import State
from rankdrift.models.runs import Ballot, Records

FORMAT = 1

_EXPERTS = 10
_HEAD = np.dtype(
    [
        *[(name, "<i8") for name in ("events", "live")],
        *[("alerts", "?"), ("timed", "?"), ("watching", "<i2"), ("sweep", "<i4")],
        *[(name, "<f8") for name in ("age", "overdue", "usual_weight")],
        *tuner.per_expert(_EXPERTS, "rho", "trust", "weight", "weight_squares"),
        *[("point_ballots", "<i8"), ("middle_points", "<f8")],
        *tuner.per_expert(_EXPERTS, "point_weight", "complete_weight"),
        ("regulars", "<i8"),
        *[(f"recent_{name}", "<f8") for name in ("ballots", "subsets", "complete")],
        *[("top_k_weight", "<f8"), ("spread_items", "<i8")],
        *[("spread_sum", "<f8"), ("spread_weight", "<f8")],
        *[(name, COUNTS["error"]) for name in ("error", "truth_error")],
        ("watched", "<i4", (WATCHED,)),
    ]
)
_ITEM = np.dtype([*ITEM.descr, ("age", "<f8"), *drift.WATCH.descr])
_LINKS = np.dtype(
    [
        *[("component", "<i8"), ("top_k_weight", "<f8")],
        *[(name, "<i8", (OPPONENTS,)) for name in ("met", "opponent")],
    ]
)
_RATINGS = "strength", "odds", "noise", "precision", "pull"


class _Versioned(Struct, array_like=True, gc=False):
    format: int


class _Stored(_Versioned, array_like=True, gc=False):
    model: ModelName
    experts: int
    head: bytes
    items: bytes
    memory: bytes
    links: bytes
    tests: bytes
    ids: list[str]
    ts: int | None
    clock: Clock | None
    held: Ballot | None
    notes: list[tuple[int, list[int]]]
    next_note: int
    alert_count: int
    last_alert_events: int


def encode(state: State) -> bytes:
    live, log = len(state.catalogue.ids), state.alerts
    experts = state.model.work["score"].shape[0]
    stored = _blank(state.name, experts, live, state.detector.on)
    for there, here in _counterparts(state, stored, live):
        there[...] = here
    head = stored[0]
    head["alerts"], head["watching"] = state.detector.on, sum(state.detector.watched >= 0)
    head["watched"] = head["watched"].clip(min=0)
    return msgspec.msgpack.encode(
        _Stored(
            FORMAT, state.name, experts, *(array.tobytes() for array in stored),  # type: ignore[arg-type,call-arg]
            state.catalogue.ids, state.ts, state.clock, state.held, log.notes, log.next_note,
            log.count, log.last_events,
        )
    )  # fmt: skip


def decode(data: bytes) -> State:
    """Raises RankdriftError if the snapshot is damaged or from a newer release."""
    try:
        version = msgspec.msgpack.decode(data, type=_Versioned).format
        if version != FORMAT:
            raise RankdriftError(
                f"the stored consensus has format {version}, and this release reads format "
                f"{FORMAT}: upgrade rankdrift"
            )
        return _unpack(msgspec.msgpack.decode(data, type=_Stored))
    except (msgspec.DecodeError, ValueError) as error:
        raise RankdriftError(f"the stored consensus is damaged: {error}") from None


def _unpack(saved: _Stored) -> State:
    live, head = len(saved.ids), np.frombuffer(saved.head, _HEAD).reshape(1)[0]
    if saved.experts not in (1, _EXPERTS):
        raise ValueError("its parts do not fit together")
    blanks = _blank(saved.model, saved.experts, live, bool(head["alerts"]))
    parts = saved.head, saved.items, saved.memory, saved.links, saved.tests
    stored = [
        np.frombuffer(p, b.dtype).reshape(b.shape) for p, b in zip(parts, blanks, strict=True)
    ]
    # Kernels do not check bounds.
    if (
        head["live"] != live
        or head["watching"] > min(live, WATCHED)
        or max(head["watched"].max(), stored[3]["opponent"].max(initial=0)) >= max(live, 1)
    ):
        raise ValueError("its parts do not fit together")
    kind = FBorda if saved.model == "fborda" else Pairwise
    state = State(
        saved.model,
        kind.blank(np.zeros(1, tuner.layout(saved.experts)), live),
        Ledger(np.zeros(1, COUNTS), np.zeros(live, ITEM)),
        Detector.blank(live, alerts=bool(head["alerts"])),
        Catalogue(saved.ids),
        AlertLog(saved.alert_count, saved.last_alert_events, saved.notes, saved.next_note),
        saved.ts,
        saved.clock,
        saved.held,
    )
    for there, here in _counterparts(state, stored, live):
        here[...] = there
    state.detector.watched[head["watching"] :] = -1
    return state


def _blank(name: ModelName, experts: int, live: int, alerts: bool) -> list[Records]:
    fields = 3 if name == "fborda" else len(_RATINGS) + 2 * (OPPONENTS + 1)
    return [
        np.zeros(1, _HEAD),
        np.zeros(live, _ITEM),
        np.zeros((live, fields, experts), "<f8"),
        np.zeros(live * (name == "pairwise"), _LINKS),
        np.zeros((20, drift.blocks_for(live * alerts), BLOCK), "<i4"),
    ]


def _counterparts(state: State, stored: list[Records], live: int) -> list[tuple[Any, Any]]:
    """Each part of the stored arrays, beside the view of the state that it stands for."""
    head, items, memory, links, tests = stored
    totals, rows, *meetings = state.model
    rows, blocks, detector = rows[:live], tests.shape[1], state.detector
    parts = []
    for there, here in [
        *[(head, part) for part in (state.ledger.counts, totals, totals["tuner"])],
        *[(items, part[:live]) for part in (state.ledger.items, rows, detector.items)],
        *[(links, rows)] * len(meetings),
    ]:
        for name in {*(here.dtype.names or ())} & {*(there.dtype.names or ())} if len(here) else ():
            lanes = here.dtype[name].shape
            parts.append((there[name][:, : lanes[0]] if lanes else there[name], here[name]))
    names = _RATINGS if meetings else ("points", "squares", "attended")
    parts += [(memory[:, field], rows[name]) for field, name in enumerate(names)]
    for met in meetings:
        parts += [(links[name], met[:live][name]) for name in ("met", "opponent")]
        for start, name in (5, "wins"), (6 + OPPONENTS, "games"):
            parts.append((memory[:, start : start + OPPONENTS], met[:live][name]))
            parts.append((memory[:, start + OPPONENTS], rows[f"cut_{name}"]))
    if detector.on:
        by_block = tests.swapaxes(0, 1)
        parts += [
            (head["watched"][0], detector.watched),
            (by_block[:, :6].view("<f4"), detector.tests["ratio"][:blocks]),
            (by_block[:, 6:12], detector.tests["run"][:blocks]),
            (by_block[:, 12:18], detector.tests["onset"][:blocks]),
            (by_block[:, 18], detector.pairs["seen"][:blocks]),
            (by_block[:, 19], detector.pairs["wins"][:blocks]),
        ]
    return parts
