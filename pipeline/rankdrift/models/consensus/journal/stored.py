"""The stored form of a journal: a small head, and blocks that seldom change.

A checkpoint writes only the blocks whose names are new, so a block's name changes whenever its
bytes do. Words are cut at multiples of three sizes. Each word is thus written about three times, in
ever larger blocks, and a journal of any length has few of them.
"""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import NamedTuple

import msgspec
import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from rankdrift.models.consensus.journal import words as packing
from rankdrift.models.consensus.journal.ballots import PAGE_WORDS, BallotJournal, Edit
from rankdrift.models.consensus.journal.rewinding import Past, SavedState
from rankdrift.models.consensus.options import ConsensusOptions
from rankdrift.models.consensus.storage.footprint import Footprint
from rankdrift.models.runs import NO_TIME, id_keys

Blocks = dict[str, Callable[[], bytes]]

_BLOCK_WORDS = PAGE_WORDS, PAGE_WORDS >> 4, PAGE_WORDS >> 8
_BLOCK_NAMES = 1024

_encode = msgspec.msgpack.encode
_decode_names = msgspec.msgpack.Decoder(list[str]).decode
_decode_edits = msgspec.msgpack.Decoder(list[tuple[int, Edit]]).decode


class StoredBallots(Struct, gc=False):
    """`last_words` and `last_names` are those that fill no block yet."""

    first: int
    end: int
    dropped: int
    recodings: int
    name_blocks: int
    edit_counts: dict[int, int]
    last_words: bytes
    last_names: list[str]


class StoredJournal(Struct, kw_only=True, gc=False):
    """The head of a `JournaledConsensus`. A new field needs a default.

    `learner` is None during a rewind, which then starts again from the last saved state.
    """

    format: int
    options: ConsensusOptions
    journal_ballots: int
    learner: bytes | None
    ballots: StoredBallots
    past: Past
    next_save: int
    grow: bool
    footprint: Footprint | None
    banned: list[int]
    aliases: dict[str, str]
    hidden: list[str]
    window_start: int | None = None
    learner_footprint: Footprint | None = None


class UnopenedLearner(NamedTuple):
    """Opening a learner would take most of a small stream's recovery, so that waits for a read."""

    snapshot: bytes
    window_start: int | None
    footprint: Footprint


def store_ballots(journal: BallotJournal, blocks: Blocks) -> StoredBallots:
    """Adds its blocks to `blocks`."""
    words, first, cut = journal.words, journal.first, journal.first
    for start, cut in _word_blocks(first, journal.end):
        name = f"words {journal.recodings} {start} {cut}"
        blocks[name] = words[start - first : cut - first].tobytes
    whole = len(journal.names) // _BLOCK_NAMES
    for number in range(whole):
        name = f"names {journal.recodings} {number}"
        blocks[name] = partial(_names_block, journal.names, number)
    stored = StoredBallots(
        first=first,
        end=journal.end,
        dropped=journal.dropped,
        recodings=journal.recodings,
        name_blocks=whole,
        edit_counts=dict(sorted(journal.edit_counts.items())),
        last_words=words[cut - first :].tobytes(),
        last_names=journal.names[whole * _BLOCK_NAMES :],
    )
    for page in stored.edit_counts:
        blocks[_edits_name(stored, page)] = partial(_edits_block, journal.edits[page])
    return stored


def load_ballots(
    journal: BallotJournal, stored: StoredBallots, blocks: Mapping[str, bytes]
) -> None:
    """Raises KeyError for a missing block, and ValueError for a damaged one."""
    spans = _word_blocks(stored.first, stored.end)
    parts = [blocks[f"words {stored.recodings} {start} {stop}"] for start, stop in spans]
    words = np.frombuffer(b"".join([*parts, stored.last_words]), "<u4")
    name_blocks = (blocks[f"names {stored.recodings} {n}"] for n in range(stored.name_blocks))
    names = [name for block in name_blocks for name in _decode_names(block)] + stored.last_names
    pages = (blocks[_edits_name(stored, page)] for page in stored.edit_counts)
    edits = [edit for page in pages for edit in _decode_edits(page)]
    if len(words) != stored.end - stored.first or len(words) > 2 * packing.MOST_WORDS - 2:
        raise ValueError("its journal has the wrong length")
    journal.first, journal.dropped = stored.first, stored.dropped
    journal.recodings, journal.edit_counts = stored.recodings, stored.edit_counts
    journal.load(words, names, edits)
    journal.check_addresses([address for address, _ in edits])


def load_bare_ids(journal: BallotJournal, ids: list[str]) -> None:
    """Formats 1 and 2 kept recent ids without their ballots. Each becomes a ballot of no items."""
    bare = np.zeros(len(ids), [("head", "<u4"), ("ts", "<i8"), ("id", "<u8")])
    bare["head"], bare["ts"], bare["id"] = packing.HAS_ID, NO_TIME, id_keys(ids)
    journal.load(bare.view("<u4"), [], [])


def store_past(past: Past, blocks: Blocks) -> Past:
    """The same without the states' data, which are added to `blocks`."""
    for state in past.states:
        if state.data:
            blocks[_state_name(state)] = partial(bytes, state.data)
    states = [replace(state, data=None) if state.data else state for state in past.states]
    return Past(states, past.interruptions)


def load_past(past: Past, blocks: Mapping[str, bytes]) -> Past:
    for state in past.states:
        state.data = blocks.get(_state_name(state), state.data)
    if past.states and past.states[0].data is None:
        raise ValueError("its oldest saved state is missing")
    return past


def _word_blocks(start: int, end: int) -> Iterator[tuple[int, int]]:
    for size in _BLOCK_WORDS:
        while (stop := (start // size + 1) * size) <= end:
            yield start, stop
            start = stop


def _names_block(names: list[str], number: int) -> bytes:
    return _encode(names[number * _BLOCK_NAMES : (number + 1) * _BLOCK_NAMES])


def _edits_block(page: dict[int, Edit]) -> bytes:
    return _encode([(address, page[address]) for address in sorted(page)])


def _edits_name(stored: StoredBallots, page: int) -> str:
    start = max(page * PAGE_WORDS, stored.first)
    return f"edits {stored.recodings} {start} {stored.edit_counts[page]}"


def _state_name(state: SavedState) -> str:
    return f"state {state.address} {state.revision}"
