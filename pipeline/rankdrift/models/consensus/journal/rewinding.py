"""Saved states of the learner, and learning the journal again from one of them."""

from bisect import bisect_right
from collections.abc import Mapping
from functools import partial
from operator import attrgetter

from msgspec import Struct
from msgspec.structs import asdict, replace

from rankdrift.models.consensus.journal.ballots import BallotJournal
from rankdrift.models.consensus.journal.relabelling import relabelled
from rankdrift.models.consensus.learner import ConsensusLearner
from rankdrift.models.consensus.options import ConsensusOptions
from rankdrift.models.runs import NO_TIME, Run

_MOST_SPARE_STATES = 8
_SPARE_SHARE = 1 / 8  # of the journal's bytes, that saved states may take beside those it must have

_address = attrgetter("address")


class SavedState(Struct, array_like=True, gc=False):
    """The learner as it was before the ballot at `address`, which `ballots` came before.

    `data` is its snapshot, which is empty for a blank learner. It is None from a correction of an
    earlier ballot until the journal has been learned again this far. `revision` counts those
    corrections, and `size` stays that of the first snapshot, so that neither depends on when the
    learning is done. A `pinned` state is kept until the journal is cut there.

    `window_start` is the learner's. The state is usable only while the journal holds that address.
    """

    address: int
    ballots: int
    options: ConsensusOptions
    grow: bool
    pinned: bool
    size: int
    revision: int = 0
    data: bytes | None = None
    window_start: int | None = None

    @property
    def first_needed(self) -> int:
        return self.address if self.window_start is None else self.window_start


class Interruption(Struct, gc=False, omit_defaults=True):
    """Something other than a ballot that changed the learner, just before the one at `address`."""

    address: int
    retired: list[str] = []
    options: ConsensusOptions | None = None
    grow: bool | None = None


class Relearning(Struct, gc=False):
    """A learner that is on its way through the journal again, and the next address to learn."""

    learner: ConsensusLearner
    address: int
    grow: bool


class Past(Struct, gc=False):
    """What is needed, beside the ballots, to learn them again. Both lists are oldest first.

    Corrections reach back to the first of `states`, which always has its data.
    """

    states: list[SavedState] = []
    interruptions: list[Interruption] = []

    @property
    def addresses(self) -> list[int]:
        needed = [state.first_needed for state in self.states if state.data is not None]
        return [*map(_address, self.states), *needed, *map(_address, self.interruptions)]

    def reaches(self, address: int) -> bool:
        return bool(self.states) and address >= self.states[0].address

    def note(self, interruption: Interruption) -> None:
        if self.states:
            self.interruptions.append(interruption)

    def save(self, state: SavedState, journal_bytes: int) -> None:
        """Add a state, and thin out the others so that their gaps grow with their age.

        The last two stay, so that one of them is shortly before any recent ballot.
        """
        states = self.states
        states.append(state)
        while spare := [n for n in range(1, len(states) - 2) if not states[n].pinned]:
            room = _SPARE_SHARE * journal_bytes
            if len(spare) <= _MOST_SPARE_STATES and sum(states[n].size for n in spare) <= room:
                break
            at = [*map(_address, states)]
            del states[min(spare, key=lambda n: (at[n + 1] - at[n - 1]) / (at[-1] - at[n]))]

    def drop_largest(self) -> None:
        """Drop a state other than the first. Corrections then take longer, but reach as far."""
        self.states.remove(max(self.states[1:], key=lambda state: state.size))

    def drop_first(self) -> None:
        del self.states[0]
        self.interruptions = [step for step in self.interruptions if self.reaches(step.address - 1)]

    def invalidate_after(self, address: int) -> None:
        for state in self.states[bisect_right(self.states, address, key=_address) :]:
            state.data, state.window_start, state.revision = None, None, state.revision + 1

    def restart(self) -> Relearning:
        """Begin at the last state that still has its data."""
        state = next(state for state in reversed(self.states) if state.data is not None)
        return Relearning(learner_of(state), state.address, state.grow)

    def relearn(
        self, progress: Relearning, journal: BallotJournal, aliases: Mapping[str, str], stop: int
    ) -> None:
        """Learn on, up to the first ballot at or after `stop`, and fill in the states passed."""
        while progress.address < stop:
            steps = [step for step in self.interruptions if step.address > progress.address]
            states = [state for state in self.states if state.address > progress.address]
            until = min([stop, *map(_address, steps[:1]), *map(_address, states[:1])])
            stretch = journal.stretch(progress.address, until)
            run = renamed(journal.run_of(stretch), aliases)
            if progress.learner.needs_time:  # as after a rebuild under a half-life
                run = replace(run, headers=run.headers[run.headers["ts"] != NO_TIME])
            if len(run.headers):
                progress.learner.past = partial(run_between, journal, aliases)
                progress.learner.learn(run, grow=progress.grow)
            progress.address = stretch.stop
            for step in steps:
                if step.address == progress.address:
                    _repeat(step, progress)
            if states and states[0].address == progress.address:
                states[0].data = progress.learner.snapshot()
                states[0].window_start = progress.learner.window_start


def learner_of(state: SavedState) -> ConsensusLearner:
    if not state.data:
        return ConsensusLearner(state.options)
    return ConsensusLearner.restore(state.data, state.window_start, **asdict(state.options))


def under_options(learner: ConsensusLearner, options: ConsensusOptions) -> ConsensusLearner:
    return ConsensusLearner.restore(learner.snapshot(), learner.window_start, **asdict(options))


def run_between(journal: BallotJournal, aliases: Mapping[str, str], first: int, last: int) -> Run:
    """The ballots that count, from one address to another, as they now read."""
    return renamed(journal.run_of(journal.stretch(first, last + 1, last + 1 - first)), aliases)


def renamed(run: Run, aliases: Mapping[str, str]) -> Run:
    plain = not aliases or aliases.keys().isdisjoint(run.ids)
    return run if plain else relabelled(run, aliases)[0]


def _repeat(step: Interruption, progress: Relearning) -> None:
    learner = progress.learner
    if retired := [*filter(learner.knows, step.retired)]:
        learner.retire(retired)
    if step.options is not None:
        progress.learner = under_options(learner, step.options)
    if step.grow is not None:
        progress.grow = step.grow
