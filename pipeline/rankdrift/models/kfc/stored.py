"""KFC's snapshot: MessagePack, with arrays as little-endian bytes."""

from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from rankdrift.errors import RankdriftError
from rankdrift.models.clock import Clock
from rankdrift.models.forgetting import Forgetting
from rankdrift.models.kfc.columns import Columns
from rankdrift.models.kfc.confidence import FIRST_CALIBRATION
from rankdrift.models.kfc.evidence import Evidence
from rankdrift.models.kfc.experts import Options, Rule, Scale
from rankdrift.models.kfc.learner import Learner
from rankdrift.models.kfc.steps import FITTED_EXPERTS
from rankdrift.models.kfc.window import Window
from rankdrift.models.tally import Tally

FORMAT = 2


class _Versioned(msgspec.Struct):
    format: int


class _Format1(_Versioned):
    """Arrays of the window hold its `count` examples, newest first, one to a column."""

    rho: float | None
    half_life_ms: float | None
    rule: Rule
    size: float | None
    scale: Scale

    events: int
    tallies: tuple[Tally, Tally, Tally]
    trust: bytes
    clock: Clock | None

    feature_count: int
    count: int
    labels: list[str]
    last_seen: bytes
    overall: bytes
    frame: bytes
    features: bytes
    votes: bytes
    weights: bytes


class Stored(_Format1):
    """`fitted` holds the arrays of the relevance and the logistic expert, if they are in use."""

    options: Options
    columns: Columns
    calibration: bytes
    fitted: list[bytes]


def encode(learner: Learner) -> bytes:
    options, tuner, half_life = learner.options, learner.tuner, learner.half_life
    evidence = learner.evidence or learner.blank_evidence(0)
    window = evidence.window
    state = Stored(
        format=FORMAT,
        rho=options.memory.rho,
        half_life_ms=options.memory.half_life_ms,
        rule=options.rule,
        size=options.size,
        scale=options.scale,
        events=evidence.events,
        tallies=(tuner.tally(0), tuner.tally(1), tuner.tally(2)),
        trust=_pack(tuner.trust),
        clock=half_life.clock if half_life else None,
        feature_count=len(window.features),
        count=window.count,
        labels=evidence.labels,
        last_seen=_pack(evidence.last_seen),
        overall=_pack(evidence.overall),
        frame=_pack(window.frame),
        features=_pack(window.features[:, window.filled]),
        votes=_pack(window.votes[window.filled].T),
        weights=_pack(half_life.weights) if half_life else b"",
        options=options,
        columns=evidence.columns,
        calibration=_pack(tuner.calibration),
        fitted=[*map(_pack, evidence.fitted)] * options.weighs,
    )
    return msgspec.msgpack.encode(state)


def decode(data: bytes, changes: dict[str, Any]) -> Learner:
    """With its own options, but for these `changes`."""
    try:
        version = msgspec.msgpack.decode(data, type=_Versioned).format
        if version > FORMAT:
            raise RankdriftError(
                f"the stored KFC state has format {version}, but this rankdrift reads up to "
                f"{FORMAT}: upgrade rankdrift"
            )
        if version == FORMAT:
            state = msgspec.msgpack.decode(data, type=Stored)
        else:
            state = _migrated(msgspec.msgpack.decode(data, type=_Format1))
    except (msgspec.DecodeError, ValueError) as error:
        raise _damaged(error) from None
    learner = Learner(Options(**msgspec.structs.asdict(state.options) | changes))
    try:
        if state.events:
            _load(learner, state)
    except ValueError as error:
        raise _damaged(error) from None
    return learner


def _migrated(old: _Format1) -> Stored:
    """It did not store its limits, so they become the defaults, or as high as its contents need."""
    forgetting = Forgetting(old.rho, old.half_life_ms).spelled()
    limits = {"window": max(old.count, 1400), "max_labels": max(len(old.labels), 100)}
    options = Options(
        forgetting, old.rule, old.size, old.scale, relevance=True, max_features=1024, **limits
    )
    fields = msgspec.structs.asdict(old)
    # The frame gains a row of means, which its next fit fills in.
    fields["frame"] += bytes(8 * old.feature_count)
    columns, calibration = Columns.of_list(old.feature_count), _pack(np.array(FIRST_CALIBRATION))
    return Stored(**fields, options=options, columns=columns, calibration=calibration, fitted=[])


def _load(learner: Learner, state: Stored) -> None:
    options, tuner, half_life = learner.options, learner.tuner, learner.half_life
    tuner.tallies[:], tuner.calibration[:] = (
        state.tallies,
        _unpack(state.calibration, np.float64, 2),
    )
    same_memory = Forgetting(state.rho, state.half_life_ms) == options.memory
    if same_memory and (state.rule, state.size) == (options.rule, options.size):
        _load_trust(tuner.trust, state, options.weighs)
    labels, features = len(state.labels), len(state.columns.keys)
    window = Window(
        options.window,
        _unpack(state.features, np.float64, features, state.count),
        _unpack(state.votes, np.int16, 2 * labels, state.count).T,
        _unpack(state.frame, np.float64, 3, features),
    )
    if state.scale != options.scale:
        window.rescale(options.scale == "standard", state.columns.categorical)
    if half_life:
        half_life.clock = state.clock or half_life.clock
        weights = np.ones(state.count)
        if state.clock:
            weights = _unpack(state.weights, np.float64, state.count)
        half_life.weights = weights[: window.count]
    overall = _unpack(state.overall, np.float64, 2 * labels + 1, -1)
    if not same_memory:
        overall = np.column_stack([window.sums(learner.memories().weights), overall[:, -1]])
    last_seen = _unpack(state.last_seen, np.int64, labels)
    evidence = Evidence(
        options, window, state.columns, state.labels, last_seen, overall, state.events
    )
    if state.fitted and options.weighs:
        for array, data in zip(evidence.fitted, state.fitted, strict=True):
            array[...] = _unpack(data, array.dtype.type, *array.shape)
    evidence.relabel([])
    learner.evidence = evidence


def _load_trust(trust: NDArray[np.float64], state: Stored, weighs: bool) -> None:
    """Fitted experts that are new to it start with none, so its predictions stay as they were."""
    had, has = FITTED_EXPERTS * bool(state.fitted), FITTED_EXPERTS * weighs
    stored = _unpack(state.trust, np.float64, len(trust) - has + had)
    if had == has:
        trust[:] = stored
    else:
        trust[:has], trust[has:] = 0, stored[had:] / stored[had:].sum()


def _pack(array: NDArray[Any]) -> bytes:
    return array.astype(array.dtype.newbyteorder("<"), copy=False).tobytes()


def _unpack(data: bytes, kind: type[np.generic], *shape: int) -> NDArray[Any]:
    return np.frombuffer(data, np.dtype(kind).newbyteorder("<")).astype(kind).reshape(shape)


def _damaged(cause: Exception) -> RankdriftError:
    return RankdriftError(f"the stored KFC state is damaged: {cause}")
