"""The snapshot of a consensus: a MessagePack map, around record arrays with their field names.

A field that a snapshot lacks keeps the value that a blank `State` gives it. So a new field needs
only a default, and a new format is needed only when an old field changes its meaning.
"""

from typing import Any

import msgspec
import numpy as np

from rankdrift.errors import RankdriftError
from rankdrift.models.consensus.options import ConsensusOptions, Rules
from rankdrift.models.consensus.pairwise import Pairwise
from rankdrift.models.consensus.state import State
from rankdrift.models.consensus.stats.catalogue import Catalogue
from rankdrift.models.consensus.stats.voters import MOST_SETS, new_table
from rankdrift.models.consensus.storage import format1, format2
from rankdrift.models.consensus.storage.fields import ConsensusSnapshot
from rankdrift.models.storage import pack, unpack_into

FORMAT = 3


class _Versioned(msgspec.Struct):
    format: int


# Formats 1 and 2 were arrays, which began with their number.
_decode_version = msgspec.msgpack.Decoder(_Versioned | list[msgspec.Raw]).decode
_decode = msgspec.msgpack.Decoder(ConsensusSnapshot).decode


def encode(state: State, rules: Rules) -> bytes:
    saved = ConsensusSnapshot(
        format=FORMAT,
        options=rules.options,
        model=state.name,
        ids=state.catalogue.ids,
        arrays={name: pack(array) for name, array in state.named_arrays() if array.size},
        alerts=state.alerts,
        ts=state.ts,
        clock=state.clock,
        held=state.held,
        covariates=state.covariates,
    )
    return msgspec.msgpack.encode(saved)


def decode(data: bytes) -> tuple[State, ConsensusOptions]:
    """Raises RankdriftError if the snapshot is damaged or from a newer release."""
    version = format_of(data)
    try:
        if version == 1:
            state, options = format1.migrate(data)
            return _checked(state), options
        if version == 2:
            saved, experts = format2.migrate(data)
            state = _unpack(saved)
            if experts:
                format2.take_up_experts(state, experts, Rules.of(saved.options).forgetting)
            return _checked(state), saved.options
        saved = _decode(data)
        return _checked(_unpack(saved)), saved.options
    except ValueError as error:
        raise damaged(error) from None


def format_of(data: bytes) -> int:
    """Raises as `decode` does."""
    try:
        head: Any = _decode_version(data)
        version = msgspec.msgpack.decode(head[0], type=int) if type(head) is list else head.format
    except (ValueError, IndexError) as error:
        raise damaged(error) from None
    if version > FORMAT:
        raise RankdriftError(
            f"the stored consensus has format {version}, and this release reads formats up to "
            f"{FORMAT}: upgrade rankdrift"
        )
    return int(version)


def damaged(cause: Exception) -> RankdriftError:
    return RankdriftError(f"the stored consensus is damaged: {cause}")


def _unpack(saved: ConsensusSnapshot) -> State:
    rules, arrays = Rules.of(saved.options), saved.arrays
    state = State.blank(saved.model, rules.forgetting, saved.options.alerts, len(saved.ids))
    state.catalogue, state.alerts = Catalogue(saved.ids), saved.alerts
    state.ts, state.clock, state.held = saved.ts, saved.clock, saved.held
    if isinstance(model := state.arrays.model, Pairwise) and saved.covariates:
        state.model, state.covariates = (
            model.with_covariates(len(saved.covariates)),
            saved.covariates,
        )
    if voters := arrays.get("stats.voters"):
        state.stats = state.stats._replace(voters=new_table(len(voters.records())))
    if "item_tests.items" in arrays:
        state.reserve_item_tests()
    for name, array in state.named_arrays():
        if name in arrays:
            unpack_into(arrays[name], array)
    return state


def _checked(state: State) -> State:
    """Kernels do not check bounds, so whatever they use as an index is checked here."""
    live = len(state.catalogue.ids)
    watched = max(state.pair_tests.watched.tolist(), default=-1)
    parents = state.stats.items["parent"]
    if (
        state.stats.counts["live"].item() != live
        or watched >= live
        or len(state.stats.voters) > MOST_SETS
        or (parents.astype(np.uint64) > np.arange(live, dtype=np.uint64)).any()
    ):
        raise ValueError("its parts do not fit together")
    return state
