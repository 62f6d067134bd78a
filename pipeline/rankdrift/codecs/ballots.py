"""JSON ballots, decoded a column at a time into runs."""

from collections import Counter
from contextlib import suppress
from functools import lru_cache
from itertools import chain, compress
from operator import attrgetter
from typing import Any

import msgspec
import numpy as np
from msgspec import Raw, Struct
from numpy.typing import NDArray

from rankdrift.codecs import checks, columns, optional
from rankdrift.codecs.codec import Refusal
from rankdrift.codecs.lineups import read_lineups, write_lineups
from rankdrift.codecs.names import NULL, Integers, read_rankings
from rankdrift.codecs.verdicts import check_ballot
from rankdrift.messages.inputs import BallotMessage, ItemId
from rankdrift.messages.records import Record
from rankdrift.messages.rejections import BadRecordError
from rankdrift.models.runs import (
    BALLOT,
    HEADER,
    NO_HOME,
    NO_TIME,
    REPLACEMENT,
    REPLACING_UPSERT,
    RETRACTION,
    UPSERT,
    Records,
    Run,
    id_keys,
)
from rankdrift.settings.limits import Limits


class _RawBallot(BallotMessage):
    """The message with its rankings left as text, for `read_rankings`, and its time parsed."""

    ranking: Raw = NULL  # type: ignore[assignment]
    ts: columns.Time = None  # type: ignore[assignment]
    truth: Raw = None  # type: ignore[assignment]
    retract: ItemId | None = None


_raw_ballots = checks.decoder(_RawBallot)
_OPTIONAL_FIELDS = frozenset(_RawBallot.__struct_fields__) - {"ranking"}


@lru_cache(64)
def _decoder_for(fields: frozenset[str]) -> msgspec.json.Decoder[Any]:
    """It fails on any other optional field, so what it decodes need not be searched for those."""
    absent = [(name, None, None) for name in _OPTIONAL_FIELDS - fields]
    return checks.decoder(msgspec.defstruct("_Ballot", absent, bases=(_RawBallot,)))


# A ballot that sets one of these goes through `BallotMessage.check`, so a new field's rule holds
# with no change here. The fields that are subtracted are checked faster, a column at a time.
_UNSCREENED_FIELDS = set(BallotMessage.__struct_fields__) - {
    *("ranking", "truth", "unranked", "ts", "weight", "id", "voter", "home"),
    *("replaces", "upsert", "recorded", "teams", "covariates"),
}


class BallotBatch(Struct, gc=False):
    """One stream's valid ballots and their records.

    `signed` is false if no ballot has a voter, and `corrects` if none can change an earlier one.
    """

    records: list[Record]
    run: Run
    signed: bool
    corrects: bool

    def only(self, wanted: NDArray[np.bool_]) -> "BallotBatch":
        run = msgspec.structs.replace(self.run, headers=self.run.headers.compress(wanted))
        return self._with(list(compress(self.records, wanted.tolist())), run)

    def without(self, indices: list[int]) -> "BallotBatch":
        wanted = np.ones(len(self.records), np.bool_)
        wanted[indices] = False
        return self.only(wanted)

    def part(self, start: int, stop: int | None) -> "BallotBatch":
        return self._with(self.records[start:stop], self.run.part(start, stop))

    def _with(self, records: list[Record], run: Run) -> "BallotBatch":
        corrects = self.corrects and bool(run.headers["action"].any())
        return BallotBatch(records, run, self.signed, corrects)


class BallotCodec:
    """It adds to `counts` the valid ballots whose `voter` or `home` was ignored."""

    def __init__(self, limits: Limits, counts: Counter[str]) -> None:
        self._limits = limits
        self._counts = counts
        self._fields = frozenset[str]()
        """The optional fields that any record has had. The others' columns are passed over."""

    def decode(self, groups: list[list[Record]]) -> tuple[list[BallotBatch], list[Refusal]]:
        records = list(chain.from_iterable(groups))
        edges = np.cumsum([0, *map(len, groups)])
        suspects: set[int] = set()
        messages = self._parse(records, suspects)
        fields = self._fields
        for field in _UNSCREENED_FIELDS & fields:
            suspects.update(i for i, m in enumerate(messages) if getattr(m, field) is not None)

        headers = self._read_headers(messages, records, suspects)
        may_correct = not fields.isdisjoint(("retract", "replaces", "upsert"))
        corrects = may_correct and _read_actions(messages, headers, suspects)
        has_lineups = not fields.isdisjoint(("teams", "covariates"))
        lineups = read_lineups(messages, self._limits, suspects) if has_lineups else {}
        ids, entries, longest = self._read_rankings(messages, edges, headers, suspects)

        headers["home"], ignored = NO_HOME, {}
        voters = [m.voter for m in messages] if "voter" in fields else []
        if signed := columns.any_given(voters):
            ignored["ignored_voter"] = optional.read_voters(voters, headers, self._limits)
        if "home" in fields and columns.any_given(homes := [m.home for m in messages]):
            sized = [*zip(map(len, groups), ids, strict=True)]
            ignored["ignored_home"] = optional.read_homes(
                homes, headers, entries, sized, self._limits
            )

        stops = edges.tolist()
        spans, scratch = map(slice, stops, stops[1:]), dict[object, Any]()
        batches = [
            BallotBatch(
                group,
                Run(names, headers[span], entries, longest, scratch),
                signed,
                corrects and bool(headers["action"][span].any()),
            )
            for group, names, span in zip(groups, ids, spans, strict=True)
        ]
        if lineups:
            write_lineups(lineups, headers, [batch.run for batch in batches])
        errors = {index: error for index in suspects if (error := self._fault(records[index]))}
        if errors:
            valid = np.ones(len(records), np.bool_)
            valid[list(errors)] = False
            for group in set((edges.searchsorted(list(errors), "right") - 1).tolist()):
                batches[group] = batches[group].only(valid[stops[group] : stops[group + 1]])
        for name, flags in ignored.items():
            self._counts[name] += int(flags.sum() - flags[list(errors)].sum())
        return batches, [(records[index], error) for index, error in errors.items()]

    def _parse(self, records: list[Record], suspects: set[int]) -> list[_RawBallot]:
        values = columns.screened_values(records, self._limits.record_bytes, suspects)
        with suppress(ValueError, RecursionError):
            return [*map(_decoder_for(self._fields).decode, values)]
        messages = columns.each(_raw_ballots.decode, values, _RawBallot(), suspects)
        self._fields |= {
            name
            for name in _OPTIONAL_FIELDS - self._fields
            if columns.any_given(map(attrgetter(name), messages))
        }
        return messages

    def _read_headers(
        self, messages: list[_RawBallot], records: list[Record], suspects: set[int]
    ) -> Records:
        """With each one's time, weight, kind and id."""
        headers, fields = np.zeros(len(records), HEADER), self._fields
        times = [m.ts for m in messages] if "ts" in fields else []
        headers["ts"], headers["dated"] = columns.times(times, records, suspects)
        if "recorded" in fields:
            _read_recorded(messages, headers)
        if in_seconds := np.count_nonzero(columns.looks_like_seconds(headers["ts"])):
            self._counts[columns.IN_SECONDS] += int(in_seconds)
        weights = [m.weight for m in messages] if "weight" in fields else []
        headers["weight"] = columns.weights(weights, suspects)
        if "unranked" in fields:
            headers["below"] = [m.unranked == "below" for m in messages]
        if "id" in fields and columns.any_given(ids := [m.id for m in messages]):
            headers["id"] = id_keys(columns.ids(ids, self._limits, suspects))
        return headers

    def _read_rankings(
        self, messages: list[_RawBallot], edges: Integers, headers: Records, suspects: set[int]
    ) -> tuple[list[list[str]], Records, int]:
        """Point the headers at their entries. Returns a run's other parts, with ids by group."""
        texts = [m.ranking for m in messages]
        truths = [m.truth for m in messages] if "truth" in self._fields else []
        has_truth = np.zeros(len(messages), np.bool_)
        if any(truths):
            has_truth[:] = [truth is not None and truth != NULL for truth in truths]
            wanted = np.column_stack([np.ones_like(has_truth), has_truth]).ravel().tolist()
            texts = list(compress(chain.from_iterable(zip(texts, truths, strict=True)), wanted))
        firsts = np.concatenate([[0], np.cumsum(has_truth + 1)])  # each ballot's place in `texts`
        rankings = read_rankings(texts, firsts[edges], self._limits)

        first, last = firsts[:-1], firsts[1:] - 1
        headers["start"], headers["stop"] = rankings.edges[first], rankings.edges[first + 1]
        # A truth with ties is ignored.
        headers["truth_stop"] = rankings.edges[np.where(rankings.tied[last], first, last) + 1]
        suspects.update(np.flatnonzero(rankings.faulty[first] | rankings.faulty[last]).tolist())
        longest = np.diff(rankings.edges).max(initial=0, where=~rankings.faulty)
        return rankings.ids, rankings.entries, int(longest)

    def _fault(self, record: Record) -> BadRecordError | None:
        try:
            check_ballot(record.value, self._limits)
            # This fails only for a field that is given twice, of which the first is bad.
            checks.message(_raw_ballots, record.value)
        except BadRecordError as error:
            return error.with_traceback(None)
        return None


def _read_recorded(messages: list[_RawBallot], headers: Records) -> None:
    recorded = np.array([NO_TIME if m.recorded is None else m.recorded for m in messages], np.int64)
    np.copyto(headers["ts"], recorded, where=(recorded != NO_TIME) & ~headers["dated"])


def _read_actions(messages: list[_RawBallot], headers: Records, suspects: set[int]) -> bool:
    """Write each one's `action`, and the id that a correction names. False if all are ballots."""
    headers["action"] = [UPSERT if message.upsert else BALLOT for message in messages]
    suspects.update(np.flatnonzero((headers["action"] == UPSERT) & (headers["id"] == 0)).tolist())
    found = {}
    for index, message in enumerate(messages):
        if message.retract is not None:
            found[index] = RETRACTION, str(message.retract)
        elif message.replaces is not None:
            found[index] = (
                REPLACING_UPSERT if message.upsert else REPLACEMENT,
                str(message.replaces),
            )
    if found:
        actions, targets = zip(*found.values(), strict=True)
        headers["action"][[*found]], headers["id"][[*found]] = actions, id_keys(targets)
        suspects.update(found)
    return bool(headers["action"].any())
