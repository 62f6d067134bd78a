"""A stream's recent ballots, read from its journal in the form that a mixture is fitted to."""

from bisect import bisect_left
from collections import deque
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from rankdrift.engine.ballots import BallotStream
from rankdrift.messages.times import EARLIEST_MS
from rankdrift.models.clock import Caution, Clock, Verdict, guarding
from rankdrift.models.mixture.ballots import Ballots, short_voter_keys
from rankdrift.models.runs import NO_TIME, Run
from rankdrift.settings.mixture import MixtureSettings

# The clock also sees this many ballots before the window, as it takes at most 1,000 to recover.
_LEAD_IN = 2000


class _Part(NamedTuple):
    """A run's ballots and their times, in a fraction of the run's memory."""

    ballots: Ballots
    times: NDArray[np.int64]

    @classmethod
    def of(cls, run: Run) -> Self:
        """Teams, and items with an empty id, are left out. The ties among the others are kept."""
        headers, count = run.headers, len(run.headers)
        lengths = headers["stop"] - headers["start"]
        owners = np.arange(count).repeat(lengths)
        shifts = headers["stop"] - lengths.cumsum()
        entries = run.entries[np.arange(len(owners)) + shifts[owners]]
        named = np.array([*map(bool, run.ids)], np.bool_)[entries["item"]]
        named &= ~headers["teams"][owners]
        entries, owners = entries[named], owners[named]
        tied = (np.diff(owners, prepend=-1) == 0) & (np.diff(entries["end"], prepend=0) == 0)
        ballots = Ballots(
            names=run.ids,
            entries=np.where(tied, ~entries["item"], entries["item"]),
            lengths=np.bincount(owners, minlength=count).astype(np.int32),
            below=headers["below"].copy(),
            weights=headers["weight"].copy(),
            voters=short_voter_keys(headers["voter"]),
            teams=headers["teams"].copy(),
        )
        return cls(ballots, headers["ts"].copy())


class Selection(NamedTuple):
    """A window's ballots, and what `window_age` made of their times."""

    ballots: Ballots
    cut_by_age: bool
    lacks_times: bool
    wild_times: int
    """The ballots whose times were too far ahead, and that later ones did not bear out."""


@dataclass
class Window:
    """The last `window_ballots` ballots that count, less those `window_age` older than the newest.

    It is a copy as of `offset`. Later records do not reach it, so another thread can fit it.
    """

    stream: str
    topic: str
    partition: int
    offset: int
    settings: MixtureSettings
    parts: list[_Part]
    held: int
    """The ballots that count, of those in the whole journal."""
    incomplete: bool
    """Whether the stream had earlier ballots than those."""

    @classmethod
    def of(cls, stream: BallotStream, settings: MixtureSettings) -> Self:
        """This finishes any rewind."""
        parts, held, dropped = deque[_Part](), 0, 0
        for run in stream.journaled.counted_runs():
            parts.append(_Part.of(run))
            held += len(run.headers)
            while held - dropped - len(parts[0].times) >= settings.window_ballots + _LEAD_IN:
                dropped += len(parts.popleft().times)
        return cls(
            stream=stream.name,
            topic=stream.source.topic,
            partition=stream.source.partition,
            offset=stream.last_offset,
            settings=settings,
            parts=list(parts),
            held=held,
            incomplete=stream.model.events > held,
        )

    @property
    def short(self) -> bool:
        """Whether ballots that belong in it are no longer to be had."""
        wants_more = self.incomplete and self.held < self.settings.window_ballots
        return wants_more and not self.selection.cut_by_age

    @cached_property
    def selection(self) -> Selection:
        most, age_ms = self.settings.window_ballots, self.settings.window_age_ms
        times = np.concatenate([np.zeros(0, np.int64), *(part.times for part in self.parts)])
        recent = np.arange(len(times))[-(most + _LEAD_IN) :]
        if age_ms is None:
            return Selection(self._joined(recent[-most:]), False, False, 0)
        young, wild = _young(times[recent].tolist(), age_ms)
        untimed = bool((times == NO_TIME).all())
        return Selection(self._joined(recent[young[-most:]]), 0 not in young[:1], untimed, wild)

    def _joined(self, indices: NDArray[np.int64]) -> Ballots:
        chosen = np.zeros(sum(len(part.times) for part in self.parts), np.bool_)
        chosen[indices] = True
        codes: dict[str, int] = {}
        columns = [[np.zeros(0, kind) for kind in ("i4", "i4", "?", "f8", "u4", "?")]]
        for ballots, times in self.parts:
            kept = chosen[: len(times)] & ((ballots.lengths > 0) | ballots.teams)
            chosen = chosen[len(times) :]
            recoded = np.array([codes.setdefault(n, len(codes)) for n in ballots.names], np.int32)
            entries = ballots.entries[kept.repeat(ballots.lengths)]
            items = recoded[np.maximum(entries, ~entries)]
            others = ballots.lengths, ballots.below, ballots.weights, ballots.voters, ballots.teams
            columns.append([np.where(entries < 0, ~items, items), *(c[kept] for c in others)])
        return Ballots(list(codes), *map(np.concatenate, zip(*columns, strict=True)))


def _young(times: list[int], age_ms: float) -> tuple[list[int], int]:
    """The indices of the ballots within this age, and the number of times that were not believed.

    Each ballot is dated by the clock as it came, so they leave in that order. One that was too old
    when it came never enters.
    """
    clock, caution = Clock(), Caution(age_ms / 2, guarding(age_ms))
    entered, dates, wild = list[int](), list[int](), 0
    for index, time in enumerate(times):
        if time != NO_TIME:
            ahead, doubted = clock.ahead, clock.held
            verdict, leap, held = clock.observe(time, caution)
            confirmed = clock.support > 1 or clock.leaps  # The very first time may be wrong.
            if verdict is Verdict.BEHIND and confirmed and time < (clock.now or 0) - age_ms:
                clock.ahead, clock.held = ahead, doubted  # It is no witness against a leap either.
                continue
            if leap and held:
                dates[-held:] = [leap.end] * len(dates[-held:])
            elif verdict is not Verdict.AHEAD:
                wild += doubted
            if verdict in (Verdict.UNDOES_LEAP, Verdict.RESTARTS):
                start = bisect_left(dates, time)
                dates[start:] = [time] * (len(dates) - start)
        entered.append(index)
        dates.append(EARLIEST_MS if clock.now is None else clock.now)
    return entered[bisect_left(dates, dates[-1] - age_ms) if dates else 0 :], wild
