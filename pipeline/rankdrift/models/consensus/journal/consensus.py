"""A consensus that is kept equal to what its journal says."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, Self

import msgspec
import numpy as np
from msgspec.structs import asdict, replace

from rankdrift.messages.rejections import BadRecordError, Reason
from rankdrift.models.consensus.journal import retention, stored, words
from rankdrift.models.consensus.journal.ballots import BallotJournal
from rankdrift.models.consensus.journal.relabelling import relabelled
from rankdrift.models.consensus.journal.rewinding import (
    Interruption,
    Past,
    Relearning,
    renamed,
    run_between,
    under_options,
)
from rankdrift.models.consensus.learner import ConsensusLearner
from rankdrift.models.consensus.options import WINDOW_BALLOTS, ConsensusOptions, Rules
from rankdrift.models.consensus.results import Correction
from rankdrift.models.consensus.storage.footprint import Footprint
from rankdrift.models.consensus.storage.snapshot import FORMAT, damaged, format_of
from rankdrift.models.forgetting import Forgetting
from rankdrift.models.runs import BALLOT, REPLACING_UPSERT, RETRACTION, UPSERT, Run
from rankdrift.models.storage import Parts

JOURNAL_BALLOTS = 1_000_000

Teach = Callable[[Run, Sequence[int]], None]
"""Takes ballots that count, with their indices in the run that brought them."""
Outcomes = dict[int, Correction | BadRecordError | None]
"""By index, each ballot that was a correction, was refused, or (None) was a repeat."""

_WINDOW_STEP = 3 / 4  # A smaller change of the window is not worth the copy of the learner.
_NAME_BYTES, _VOTER_BYTES = 200, 100

_decode = msgspec.msgpack.Decoder(stored.StoredJournal).decode


class JournaledConsensus:
    """A learner, the ballots that it learned, and saved states from which to learn them again.

    A caller may rely on this: `learner` always equals one that was given only the ballots that
    count now, as they now read, under the names that their items now have. That holds for every
    edit within the journal's reach. `corrections.py` has the edits that concern many ballots.

    An edit only marks the learner as `rewinding`. The learning is done when `learner` is next read,
    or earlier by `catch_up`, so a run of edits costs one rewind. When it is done changes no result.
    """

    __slots__ = (
        "_footprint",
        "_grow",
        "_learner",
        "_relearning",
        "_retention",
        "_unopened",
        "aliases",
        "ballots",
        "banned",
        "hidden",
        "options",
        "past",
    )

    def __init__(
        self,
        options: ConsensusOptions,
        journal_ballots: int = JOURNAL_BALLOTS,
        recent_ids: int | None = None,
    ) -> None:
        options = replace(options, window_ballots=min(journal_ballots, WINDOW_BALLOTS))
        self._set_up(options, journal_ballots, recent_ids)
        self._adopt(ConsensusLearner(options))
        self._plan_pause()

    def _set_up(self, options: ConsensusOptions, most_ballots: int, recent_ids: int | None) -> None:
        self.options, self._retention = Rules.of(options).options, retention.Retention(most_ballots)
        self.ballots, self.past = BallotJournal(recent_ids if most_ballots else 0), Past()
        self.banned: set[int] = set()
        self.aliases: dict[str, str] = {}
        """The present name of each item that is sent under another."""
        self.hidden: set[str] = set()
        self._learner: ConsensusLearner | None = None
        self._unopened: stored.UnopenedLearner | None = None
        self._relearning: Relearning | None = None
        self._footprint: Footprint | None = None
        """From an edit until the next ballot, that of the learner before the edit."""
        self._grow = True

    @classmethod
    def restore(
        cls,
        head: bytes,
        blocks: dict[str, bytes],
        *,
        journal_ballots: int | None = None,
        recent_ids: int | None = None,
        lazily: bool = False,
        **changed_options: Any,
    ) -> Self:
        """Go on from `parts`, or from the snapshot of a release that had no journal.

        Options that are not given stay as they were. Raises RankdriftError if the state is damaged
        or from a newer release. Restore it `lazily` only if it has passed a checksum, as the
        learner is then checked when it is first read.
        """
        self = cls.__new__(cls)
        if format_of(head) < FORMAT:
            most = JOURNAL_BALLOTS if journal_ballots is None else journal_ballots
            window = min(most, WINDOW_BALLOTS)
            learner = ConsensusLearner.restore(head, window_ballots=window, **changed_options)
            self._set_up(learner.options, most, recent_ids)
            self._adopt(learner)
            self._plan_pause()
            return self
        try:
            saved = _decode(head)
        except ValueError as error:
            raise damaged(error) from None
        most = saved.journal_ballots if journal_ballots is None else journal_ballots
        if most != saved.journal_ballots:
            changed_options["window_ballots"] = min(most, WINDOW_BALLOTS)
        self._set_up(replace(saved.options, **changed_options), most, recent_ids)
        try:
            stored.load_ballots(self.ballots, saved.ballots, blocks)
            self.past = stored.load_past(saved.past, blocks)
            starts = [] if saved.window_start is None else [saved.window_start]
            self.ballots.check_addresses(self.past.addresses + starts)
            if saved.learner is None and not self.past.states:
                raise ValueError("its learner is missing")
        except (ValueError, KeyError) as error:
            raise damaged(error) from None
        self._retention.next_save = saved.next_save
        self._grow, self._footprint = saved.grow, saved.footprint
        self.banned, self.aliases, self.hidden = {*saved.banned}, saved.aliases, {*saved.hidden}
        self.ballots.set_banned(self.banned)
        if self.options != saved.options:
            self.past.note(Interruption(self.ballots.end, options=self.options))
            lazily = False  # Other options may change the footprint.
        if saved.learner and saved.learner_footprint and lazily:
            parts = saved.learner, saved.window_start, saved.learner_footprint
            self._unopened = stored.UnopenedLearner(*parts)
        elif saved.learner is not None:
            options = asdict(self.options)
            self._adopt(ConsensusLearner.restore(saved.learner, saved.window_start, **options))
        if not most:
            self._forget_journal()
        self._plan_pause()
        return self

    def parts(self) -> Parts:
        """Outside a rewind, equal states give equal bytes."""
        blocks: stored.Blocks = {}
        learner = None if self.rewinding else self.learner
        head = stored.StoredJournal(
            format=FORMAT,
            options=self.options,
            journal_ballots=self.most_ballots,
            learner=learner.snapshot() if learner else None,
            ballots=stored.store_ballots(self.ballots, blocks),
            past=stored.store_past(self.past, blocks),
            next_save=self._retention.next_save,
            grow=self._grow,
            footprint=self._footprint,
            banned=sorted(self.banned),
            aliases=dict(sorted(self.aliases.items())),
            hidden=sorted(self.hidden),
            window_start=learner.window_start if learner else None,
            learner_footprint=learner.footprint if learner else None,
        )
        return Parts(msgspec.msgpack.encode(head), blocks)

    @property
    def learner(self) -> ConsensusLearner:
        """For reading. If it is `rewinding`, this first learns all that remains."""
        if self._learner is None:
            self.catch_up()
            assert self._learner is not None
        return self._learner

    @property
    def most_ballots(self) -> int:
        return self._retention.most_ballots

    @property
    def needs_time(self) -> bool:
        return Forgetting.parse(self.options.forgetting).half_life_ms is not None

    @property
    def rewinding(self) -> bool:
        return self._learner is None and self._unopened is None

    def catch_up(self, most_words: int = 2**62) -> None:
        """Go on with a rewind, for about this many words of the journal. A duel has 5 to 9."""
        if self._unopened:
            self._adopt(ConsensusLearner.restore(*self._unopened[:2]))
        if self._learner is not None:
            return
        progress = self._relearning = self._relearning or self.past.restart()
        stop = min(progress.address + most_words, self.ballots.end)
        self.past.relearn(progress, self.ballots, self.aliases, stop)
        if progress.address == self.ballots.end:
            self._adopt(progress.learner)

    def take(self, run: Run, teach: Teach, *, grow: bool = True) -> Outcomes:
        """Enter a run's ballots and corrections in order.

        `teach` must pass every ballot that it is given to `learner.learn`, with the same `grow`.
        """
        outcomes: Outcomes = {}
        journal, count, index = self.ballots, len(run.headers), 0
        arrivals = journal.arrivals(run)
        if grow != self._grow:
            journal.pause_at(0, 0)
        if not self.most_ballots:  # No id is kept, so an upsert must not find one of this run.
            run.headers["action"][run.headers["action"] == UPSERT] = BALLOT
        while index < count:
            start = index
            index, reason, all_counted = journal.append(run, arrivals, index)
            if index > start and all_counted and not self.aliases:
                teach(
                    run if index - start == count else run.part(start, index), range(start, index)
                )
            elif index > start:
                self._teach_some(run, range(start, index), teach, outcomes)
            if reason == words.PAUSE_DUE:
                self._resume(grow)
                self._retention.pause(journal, self.past, self.learner, grow)
                arrivals = journal.arrivals(run)
            elif reason and self._is_missed_insert(run, index):
                run.headers["action"][index] = BALLOT
            elif reason:
                try:
                    outcomes[index] = self._take_known_id(run, arrivals, index)
                except BadRecordError as error:
                    outcomes[index] = error.with_traceback(None)
                index += 1
        if not self.most_ballots:
            self._forget_journal()
        return outcomes

    def retire(self, items: list[str]) -> None:
        """Forget some of the learner's items, now and whenever the journal is learned again."""
        self.learner.retire(items)
        self._footprint = None
        self.past.note(Interruption(self.ballots.end, retired=items))

    def fit_at_once(self) -> bool:
        """As the learner's, on all the ballots that are held. A later rewind would undo it."""
        journal = self.ballots
        run = run_between(journal, self.aliases, journal.first, journal.end - 1)
        return self.learner.fit_at_once(run)

    def rewind_to(self, address: int) -> None:
        """Call after an edit that changes what the ballots from this address on teach."""
        if not self.rewinding:
            self._footprint = self._counted_footprint
        self.past.invalidate_after(address)
        self._learner = self._unopened = None
        self._plan_pause()
        if self._relearning and self._relearning.address >= address:
            self._relearning = None

    def correction(self, ballots: int, *, changed: bool = True, exact: bool = True) -> Correction:
        return Correction(changed, ballots, exact, self.reach()[1])

    def reach(self) -> tuple[int, int | None]:
        """The number of ballots that can be corrected, and the time of the oldest."""
        journal, states = self.ballots, self.past.states
        if not states or states[0].address == journal.end:
            return 0, None
        count = journal.dropped + journal.held - states[0].ballots
        return count - journal.retracted_since(states[0].address), journal.time_at(
            states[0].address
        )

    def counted_runs(self) -> Iterator[Run]:
        """All the ballots that are held and that count, oldest first, as they now read.

        An item that is hidden, or was retired since, has an empty id.
        """
        journal, address = self.ballots, self.ballots.first
        while address < journal.end:
            later = [s for s in self.past.interruptions if s.retired and s.address > address]
            stretch = journal.stretch(address, later[0].address if later else journal.end)
            run, address = renamed(journal.run_of(stretch), self.aliases), stretch.stop
            gone = self.hidden.union(*(step.retired for step in later))
            if len(run.headers):
                yield replace(run, ids=["" if item in gone else item for item in run.ids])

    def size(self, id_bytes: int) -> int:
        """The bytes that all but the journal takes at most, however far a rewind has come."""
        size = self._counted_footprint.size(id_bytes)
        names = 2 * len(self.aliases) + len(self.hidden)
        return size + names * (_NAME_BYTES + id_bytes) + len(self.banned) * _VOTER_BYTES

    def growth(self, run: Run, id_bytes: int, *, signed: bool, corrects: bool) -> int:
        """The most that taking a run can add to `size`, given whether it `corrects` any ballot."""
        if not (self._footprint or corrects):
            run = self._under_present_names(run) if self.aliases else run
            return self.learner.growth(run, id_bytes, signed=signed)
        now = self._counted_footprint
        items = now.items + len(self.ballots.names) + len(run.ids)
        most = Footprint.largest(max(min(items, self.options.max_items), now.items))
        return max(most.size(id_bytes) - now.size(id_bytes), 1)

    def ballots_needing_room(self, run: Run) -> list[int]:
        """The indices of those that would add an item. A correction must be a run of its own."""
        key, action = run.headers[["id", "action"]].item(0)
        is_new = action in (UPSERT, REPLACING_UPSERT) and self.ballots.find(key) is None
        if action != BALLOT and not is_new:
            return [0] * (not all(self.ballots.knows(run.ids[item]) for item in run.items(0)))
        return self.learner.ballots_needing_room(self._under_present_names(run))

    def _under_present_names(self, run: Run) -> Run:
        """For counting its new items. It may list an item twice, so it must not be learned."""
        return replace(run, ids=[self.aliases.get(name, name) for name in run.ids])

    @property
    def journal_size(self) -> int:
        return retention.size_of(self.ballots, self.past)

    def limit_window(self, most_bytes: int | None) -> bool:
        """Have refits read no more than about this much of the journal. Returns if that is new.

        Do so well before `shrink`, which must drop every saved state whose window it cuts.
        """
        journal, now = self.ballots, self.options.window_ballots
        window = min(self.most_ballots, WINDOW_BALLOTS)
        if most_bytes is not None:
            if journal.size <= most_bytes:
                return False
            window = min(window, journal.held * most_bytes // journal.size + 1)
            if _WINDOW_STEP * now < window < now / _WINDOW_STEP:
                return False
        if window == now or (window < now and self.learner.window_start is None):
            return False
        self.options = replace(self.options, window_ballots=window)
        self._adopt(under_options(self.learner, self.options))
        self.past.note(Interruption(journal.end, options=self.options))
        return True

    def shrink(self, most_bytes: int) -> None:
        """Drop the oldest ballots until `journal_size` is within this.

        If there is no room for a saved state, the newest ballots stay so as to recognise repeats,
        and none can be corrected until the next state is saved.
        """
        self._retention.shrink(self.ballots, self.past, self.learner, most_bytes)
        self._plan_pause()

    @property
    def _counted_footprint(self) -> Footprint:
        return self._footprint or (self._unopened or self.learner).footprint

    def _adopt(self, learner: ConsensusLearner) -> None:
        self._learner, self._relearning, self._unopened = learner, None, None
        learner.hidden = self.hidden
        learner.past = partial(run_between, self.ballots, self.aliases)

    def _forget_journal(self) -> None:
        self.catch_up()
        self.ballots, self.past = BallotJournal(recent_ids=0), Past()
        self.ballots.set_banned(self.banned)
        self._plan_pause()

    def _resume(self, grow: bool) -> None:
        """Be ready for a ballot, after an edit or after a change in whether the state may grow."""
        self.catch_up()
        self._footprint = None
        if grow != self._grow:
            self._grow = grow
            self.past.note(Interruption(self.ballots.end, grow=grow))

    def _teach_some(self, run: Run, span: range, teach: Teach, outcomes: Outcomes) -> None:
        headers, indices = run.headers[span.start : span.stop], np.arange(span.start, span.stop)
        outcomes.update(dict.fromkeys(indices[headers["verdict"] == words.REPEATED].tolist()))
        counted = headers["verdict"] == words.COUNTED
        part, indices = replace(run, headers=headers[counted]), indices[counted]
        if not self.aliases.keys().isdisjoint(run.ids):
            part, kept = relabelled(part, self.aliases)
            indices = indices[kept]
        if len(indices):
            teach(part, indices.tolist())

    def _is_missed_insert(self, run: Run, index: int) -> bool:
        """Whether it is a `REPLACING_UPSERT` of a ballot that the stream has surely never had."""
        key, action = run.headers[["id", "action"]].item(index)
        if action != REPLACING_UPSERT or self.ballots.find(key) is not None:
            return False
        if states := self.past.states:
            return states[0].address == 0 and states[0].data == b""  # The model was then empty.
        return bool(self.most_ballots) and not (self.ballots.end or self.learner.events)

    def _take_known_id(self, run: Run, arrivals: words.Arrivals, index: int) -> Correction | None:
        """A correction, or a ballot whose id is that of one with other content."""
        journal, (key, action) = self.ballots, run.headers[["id", "action"]].item(index)
        if not action:
            if journal.repeats_replacement(run, arrivals, index):
                return None
            detail = (
                "An earlier ballot has this `id` and other content. To correct it, use `replaces`."
            )
            raise BadRecordError(Reason.ID_CONFLICT, detail, "id")
        field = "retract" if action == RETRACTION else "replaces"
        address = journal.find(key)
        if address is not None and action == RETRACTION and journal.is_retracted(address):
            return self.correction(0, changed=False)
        if action == UPSERT:
            assert address is not None
            if journal.reads_as(address, run, arrivals, index):
                return None
            field = "upsert"
        if address is None or not self.past.reaches(address):
            detail = (
                f"`{field}` names no ballot that can be corrected. The id is wrong, or its ballot "
                f"is older than the {self.reach()[0]:,} that the journal reaches."
            )
            raise BadRecordError(Reason.UNKNOWN_BALLOT, detail, field)
        names = len(journal.names)
        if action == RETRACTION:
            journal.retract(address)
        elif not journal.replace(address, run, arrivals, index):
            return self.correction(0, changed=False)
        self.rewind_to(address)
        assert self._footprint is not None
        items = min(self._footprint.items + len(journal.names) - names, self.options.max_items)
        self._footprint = self._footprint._replace(items=items)
        return self.correction(1)

    def _plan_pause(self) -> None:
        if self._footprint:  # The first ballot after an edit must finish the rewind.
            self.ballots.pause_at(0, 0)
        else:
            self._retention.plan_pause(self.ballots, self.past)
