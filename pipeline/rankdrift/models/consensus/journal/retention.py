"""When a journal saves a state of its learner, and when it drops its oldest ballots."""

import math

from msgspec import Struct

from rankdrift.models.consensus.journal import words
from rankdrift.models.consensus.journal.ballots import BallotJournal
from rankdrift.models.consensus.journal.rewinding import Past, SavedState
from rankdrift.models.consensus.learner import ConsensusLearner

# A state is saved after twice its size in ballots, so that saving costs little. These bounds, in
# words, are about 1,800 duels and 58,000, which are learned again in a fraction of a second.
_LEAST_SPACING, _MOST_SPACING = 1 << 14, 1 << 19
_MOST_BYTES_PER_WORD = 16  # of saved state, so that a very large one is saved more seldom still
_PINNED_STATES = 4  # so a full journal drops a quarter of its ballots at a time
_MOST_STATE_SHARE = 3 / 4  # of a journal's room. The rest must still recognise repeats.
_USUAL_ID_BYTES = 16
_NEVER = 2**62


class Retention(Struct, gc=False):
    """Corrections reach up to `most_ballots`. A state may be due at the address `next_save`."""

    most_ballots: int
    next_save: int = 0

    def pause(
        self, journal: BallotJournal, past: Past, learner: ConsensusLearner, grow: bool
    ) -> None:
        """Before the next ballot, save a state if one is due, and keep within the limit."""
        ballots = journal.dropped + journal.held
        if self.most_ballots:
            self._save_if_due(journal, past, learner, grow)
            while (
                ballots - _out_of_reach(journal, past) >= self.most_ballots
                or journal.end - journal.first >= words.MOST_WORDS
            ):
                if past.states:
                    _drop_oldest_state(journal, past)
                    if not past.states:  # The next ballots need one, to be correctable.
                        self.next_save = 0
                else:
                    _drop_oldest_words(journal, learner, 1 - 1 / _PINNED_STATES)
        self.plan_pause(journal, past, after=ballots + 1)

    def shrink(
        self, journal: BallotJournal, past: Past, learner: ConsensusLearner, most_bytes: int
    ) -> None:
        """Drop the oldest ballots, or the largest states, until their `size_of` is within this."""
        states = past.states
        while states and size_of(journal, past) > most_bytes:
            # The states of a very large catalogue outweigh the ballots between them.
            if states[1:] and states[-1].size > journal.size / 2:
                past.drop_largest()
            else:
                _drop_oldest_state(journal, past)
        # With no state left, make room for one, so that the next ballots can be corrected.
        if not states and (size := len(learner.snapshot())) < _MOST_STATE_SHARE * most_bytes:
            most_bytes, self.next_save = most_bytes - size, 0
        while not states and journal.held and journal.size > most_bytes:
            _drop_oldest_words(journal, learner, most_bytes / journal.size)

    def plan_pause(self, journal: BallotJournal, past: Past, after: int | None = None) -> None:
        """Have the journal stop when a save is due, and when it is full."""
        if not self.most_ballots:
            journal.pause_at(_NEVER, _NEVER)
            return
        step = self._pinned_spacing
        pin = math.ceil((after or journal.dropped + journal.held) / step) * step
        journal.pause_at(self.next_save, min(pin, _out_of_reach(journal, past) + self.most_ballots))

    @property
    def _pinned_spacing(self) -> int:
        return max(self.most_ballots // _PINNED_STATES, 1)

    def _save_if_due(
        self, journal: BallotJournal, past: Past, learner: ConsensusLearner, grow: bool
    ) -> None:
        end, ballots = journal.end, journal.dropped + journal.held
        pinned = ballots % self._pinned_spacing == 0
        if not pinned and end < self.next_save:
            return
        size = learner.footprint.size(_USUAL_ID_BYTES)
        spacing = max(min(size // 2, _MOST_SPACING), _LEAST_SPACING, size // _MOST_BYTES_PER_WORD)
        if past.states and not pinned and end < past.states[-1].address + spacing:
            self.next_save = past.states[-1].address + spacing
            return
        data = learner.snapshot() if learner.items else b""
        state = SavedState(end, ballots, learner.options, grow, pinned, len(data), 0, data)
        state.window_start = learner.window_start
        past.save(state, journal.size)
        self.next_save = end + spacing


def size_of(journal: BallotJournal, past: Past) -> int:
    return journal.size + sum([state.size for state in past.states])


def _out_of_reach(journal: BallotJournal, past: Past) -> int:
    """The ballots that were dropped, or that are held only for the oldest state's window."""
    return past.states[0].ballots if past.states else journal.dropped


def _drop_oldest_state(journal: BallotJournal, past: Past) -> None:
    """Drop the ballots that the oldest state does not need, or else that state with its ballots."""
    if past.states[0].first_needed == journal.first:
        past.drop_first()
    if past.states:
        journal.drop_before(past.states[0].first_needed)


def _drop_oldest_words(journal: BallotJournal, learner: ConsensusLearner, kept: float) -> None:
    """For a journal that has no saved state: keep only this share of its words."""
    count = int((journal.end - journal.first) * kept)
    journal.drop_before(max(journal.end - count, journal.first + 1))
    if learner.window_start is not None and learner.window_start < journal.first:
        learner.give_up_window()
