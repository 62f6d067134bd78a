"""KFC's snapshot: a MessagePack map of named fields, with arrays as little-endian bytes.

To store something new, give `StoredKFC` a field with a default, which older snapshots then get.
An array that is added to `Relevance` or `Logistic` is stored without any change here, and older
snapshots leave it as `blank` made it.
"""

from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from rankdrift.errors import RankdriftError
from rankdrift.models.arrays import Floats
from rankdrift.models.clock import Clock
from rankdrift.models.kfc.columns import Columns
from rankdrift.models.kfc.evidence import Evidence
from rankdrift.models.kfc.experts import Options
from rankdrift.models.kfc.old_formats import upgraded
from rankdrift.models.kfc.state import KFCState
from rankdrift.models.kfc.steps import FITTED_EXPERTS
from rankdrift.models.kfc.tuning import CONSTANT_ERROR, ERROR, TRUTH_ERROR
from rankdrift.models.kfc.window import ExampleWindow
from rankdrift.models.tally import Tally

FORMAT = 3


class StoredKFC(msgspec.Struct, kw_only=True):
    format: int = FORMAT
    options: Options

    # These are the tuner's.
    error: Tally
    constant_error: Tally
    truth_error: Tally
    trust: bytes
    calibration: bytes = b""

    # These are the evidence's. `fitted` is empty unless relevance is learned.
    events: int
    columns: Columns
    labels: list[str]
    last_seen: bytes
    overall: bytes
    fitted: dict[str, bytes] = {}

    # These hold the window's `count` examples, newest first, one to a column.
    count: int
    frame: bytes
    features: bytes
    votes: bytes

    # These are set under a half-life.
    clock: Clock | None = None
    weights: bytes = b""


def encode(state: KFCState) -> bytes:
    tuner, half_life = state.tuner, state.half_life
    evidence = state.evidence or state.blank_evidence({})
    window, fitted = evidence.window, evidence.fitted if state.options.learns_relevance else {}
    saved = StoredKFC(
        options=state.options,
        error=tuner.tally(ERROR),
        constant_error=tuner.tally(CONSTANT_ERROR),
        truth_error=tuner.tally(TRUTH_ERROR),
        trust=_pack(tuner.trust),
        calibration=_pack(tuner.calibration),
        events=evidence.events,
        columns=evidence.columns,
        labels=evidence.labels,
        last_seen=_pack(evidence.last_seen),
        overall=_pack(evidence.overall),
        fitted={name: _pack(array) for name, array in fitted.items()},
        count=window.count,
        frame=_pack(window.frame),
        features=_pack(window.features[:, window.filled]),
        votes=_pack(window.votes[window.filled].T),
        clock=half_life.clock if half_life else None,
        weights=_pack(half_life.weights) if half_life else b"",
    )
    return msgspec.msgpack.encode(saved)


def decode(data: bytes, changes: dict[str, Any]) -> KFCState:
    """The stored state, under its stored options but for these `changes`."""
    try:
        fields = msgspec.msgpack.decode(data, type=dict[str, Any])
        if (version := fields["format"]) > FORMAT:
            raise RankdriftError(
                f"the stored KFC state has format {version}, but this rankdrift reads up to "
                f"{FORMAT}: upgrade rankdrift"
            )
        saved = msgspec.convert(fields if version == FORMAT else upgraded(fields), StoredKFC)
    except (KeyError, TypeError, ValueError) as error:
        raise _damaged(error) from None
    # A bad change is the caller's error, and must not be reported as damage.
    state = KFCState(Options(**msgspec.structs.asdict(saved.options) | changes))
    try:
        if saved.events:
            _load_tuner(state, saved)
            _load_evidence(state, saved)
    except ValueError as error:
        raise _damaged(error) from None
    return state


def _load_tuner(state: KFCState, saved: StoredKFC) -> None:
    """The trust is kept only if the options still give the same experts."""
    tuner, old, new = state.tuner, saved.options, state.options
    tuner.tallies[:] = saved.error, saved.constant_error, saved.truth_error
    if saved.calibration:
        _fill(tuner.calibration, saved.calibration)
    if (old.memory, old.rule, old.size) == (new.memory, new.rule, new.size):
        _load_trust(tuner.trust, saved, new.learns_relevance)


def _load_trust(trust: Floats, saved: StoredKFC, learns_relevance: bool) -> None:
    """Fitted experts that were not stored start with no trust, so predictions stay as they were."""
    had, has = FITTED_EXPERTS * bool(saved.fitted), FITTED_EXPERTS * learns_relevance
    stored = _unpack(saved.trust, np.float64, len(trust) - has + had)
    if had == has:
        trust[:] = stored
    else:
        trust[:has], trust[has:] = 0, stored[had:] / stored[had:].sum()


def _load_evidence(state: KFCState, saved: StoredKFC) -> None:
    options, half_life = state.options, state.half_life
    labels, features = len(saved.labels), len(saved.columns.keys)
    window = ExampleWindow(
        options.window,
        features=_unpack(saved.features, np.float64, features, saved.count),
        votes=_unpack(saved.votes, np.int16, 2 * labels, saved.count).T,
        frame=_unpack(saved.frame, np.float64, 3, features),
    )
    if saved.options.scale != options.scale:
        window.rescale(options.scale == "standard", saved.columns.categorical)
    if half_life:
        weights = np.ones(saved.count)
        if saved.clock:
            half_life.clock, weights = saved.clock, _unpack(saved.weights, np.float64, saved.count)
        half_life.weights = weights[: window.count]
    overall = _unpack(saved.overall, np.float64, 2 * labels + 1, -1)
    if saved.options.memory != options.memory:
        overall = np.column_stack([window.sums(state.memories().weights), overall[:, -1]])
    evidence = state.evidence = Evidence(
        options=options,
        window=window,
        columns=saved.columns,
        labels=saved.labels,
        last_seen=_unpack(saved.last_seen, np.int64, labels),
        overall=overall,
        events=saved.events,
    )
    for name, array in evidence.fitted.items():
        if options.learns_relevance and name in saved.fitted:
            _fill(array, saved.fitted[name])
    evidence.relabel([])


def _fill(array: NDArray[Any], data: bytes) -> None:
    array[...] = _unpack(data, array.dtype.type, *array.shape)


def _pack(array: NDArray[Any]) -> bytes:
    return array.astype(array.dtype.newbyteorder("<"), copy=False).tobytes()


def _unpack(data: bytes, kind: type[np.generic], *shape: int) -> NDArray[Any]:
    return np.frombuffer(data, np.dtype(kind).newbyteorder("<")).astype(kind).reshape(shape)


def _damaged(cause: Exception) -> RankdriftError:
    return RankdriftError(f"the stored KFC state is damaged: {cause}")
