"""The names under which a stream's items are served, after its renames and hidden items."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence
from itertools import chain, product
from operator import itemgetter

import msgspec
from msgspec.structs import replace

from rankdrift.messages.inputs import ItemId, WireRanking
from rankdrift.messages.outputs import (
    Component,
    Consensus,
    Corrected,
    Drift,
    History,
    Mixture,
    Rejected,
    Stay,
)

NAMING_CHANGES = "rename", "hide", "unhide"
WITHHELD = "(hidden)"

Ranked = Consensus | History | Drift | Mixture
_Moment = tuple[int, int]
"""The number of one of a stream's stays, and an offset on that stay's partition."""
_decode_value = msgspec.json.Decoder(dict[str, WireRanking]).decode


class ItemNames:
    """Follows a name from the moment at which it was published to the present.

    Only later renames apply to a message. That keeps two items apart when they swap names.
    """

    def __init__(self, stays: Sequence[tuple[Stay, Sequence[Corrected]]]) -> None:
        """Takes the stream's stays, oldest first, each with its partition's corrections."""
        self._stays = [stay for stay, _ in stays]
        self._renames: dict[str, list[tuple[_Moment, str, bool]]] = {}
        self._hidden: set[str] = set()
        self._sources: dict[str, set[str]] = {}
        self.mentioned: set[str] = set()
        """Every name that a correction has concerned. All others stay as they are."""
        for number, (stay, corrections) in enumerate(stays):
            for corrected in corrections:
                if stay.first <= corrected.offset <= stay.last:
                    self._add(corrected, (number, corrected.offset))

    def __bool__(self) -> bool:
        return bool(self._renames or self._hidden)

    def covers(self, partition: int, offset: int) -> bool:
        return self._moment(partition, offset)[0] >= 0

    def of(self, items: Iterable[str], partition: int, offset: int) -> dict[str, str]:
        """The present name of each of a message's items, but for those that are hidden.

        If two of them have merged, it leaves out the one that was merged into the other.
        """
        moment = self._moment(partition, offset)
        followed = [(*self._follow(item, moment), item) for item in items]
        kept: dict[str, str] = {}
        for name, _, item in sorted(followed, key=itemgetter(1)):
            kept.setdefault(name, item)
        return {item: name for name, item in kept.items() if name not in self._hidden}

    def former(self, item: str) -> list[str]:
        """Its own name, and then every name that may have been renamed to it."""
        names = [item]
        for name in names:
            names += sorted(self._sources.get(name, set()).difference(names))
        return names

    def of_sent(self, item: str) -> str:
        """The present name of an item in a ballot. Every rename applies, as it does in a worker."""
        name, _ = self._follow(item, (-1, -1))
        return WITHHELD if name in self._hidden else name

    def apply(self, message: Ranked) -> Ranked:
        names = self.of(_items(message), message.partition, message.offset)
        if isinstance(message, Consensus):
            return _consensus(message, names)
        if isinstance(message, History):
            return replace(message, **_leaders(message, names))
        if isinstance(message, Drift):
            return _drift(message, names)
        return replace(message, components=[_camp(camp, names) for camp in message.components])

    def apply_to_json(self, kind: type[Ranked], value: bytes) -> bytes:
        if not self:
            return value
        message: Ranked = msgspec.json.decode(value, type=kind)
        return msgspec.json.encode(self.apply(message))

    def _add(self, corrected: Corrected, moment: _Moment) -> None:
        item, to = corrected.item or "", corrected.to or ""
        self.mentioned |= {item, to}
        if corrected.change == "hide":
            self._hidden.add(item)
            return
        if corrected.change == "rename":
            self._renames.setdefault(item, []).append((moment, to, corrected.merged))
            self._sources.setdefault(to, set()).add(item)
            if item in self._hidden and not corrected.merged:
                self._hidden.add(to)
        self._hidden.discard(item)

    def _moment(self, partition: int, offset: int) -> _Moment:
        for number, stay in enumerate(self._stays):
            if stay.partition == partition and stay.first <= offset <= stay.last:
                return number, offset
        return -1, -1

    def _follow(self, name: str, moment: _Moment) -> tuple[str, int]:
        """Its present name, and how often it was merged into another item on the way."""
        merges = 0
        while renames := self._renames.get(name):
            if (index := bisect_right(renames, moment, key=itemgetter(0))) == len(renames):
                break
            moment, name, merged = renames[index]
            merges += merged
        return name, merges


NO_NAMES = ItemNames([])


def renamed_rejection(
    rejected: Rejected, private: Iterable[str], name_of: Callable[[str], str]
) -> Rejected:
    """With `name_of` each item in its `value`, and of each `private` one that `detail` quotes."""

    def entry(item: ItemId) -> ItemId:
        return item if (name := name_of(str(item))) == str(item) else name

    try:
        ranking = _decode_value(rejected.value or "")["ranking"]
    except (msgspec.DecodeError, KeyError):
        value = None  # It was cut short, perhaps within a name.
    else:
        ranking = [[*map(entry, tie)] if isinstance(tie, list) else entry(tie) for tie in ranking]
        value = msgspec.json.encode({"ranking": ranking}).decode()
    detail = rejected.detail
    if quoted := {repr(item): repr(name_of(item)) for item in private if repr(item) in detail}:
        detail = re.sub("|".join(map(re.escape, quoted)), lambda found: quoted[found[0]], detail)
    return replace(rejected, value=value, detail=detail)


def _items(message: Ranked) -> Iterable[str]:
    match message:
        case Consensus():
            unranked = chain(message.provisional_items, message.inactive_items)
            return [*message.ranking, *(line.item for line in unranked)]
        case History():
            return message.ranking
        case Drift():
            pairs = (item for pair in message.pairs for item in (pair.first, pair.second))
            return chain(message.before, message.after, (s.item for s in message.items), pairs)
        case Mixture():
            return chain.from_iterable(camp.strengths for camp in message.components)


def _ranking(items: list[str], names: dict[str, str]) -> list[str]:
    return [names[item] for item in items if item in names]


def _leaders(message: Consensus | History, names: dict[str, str]) -> dict[str, object]:
    scores = {names[item]: score for item, score in message.scores.items() if item in names}
    return {"ranking": _ranking(message.ranking, names), "scores": scores}


def _consensus(message: Consensus, names: dict[str, str]) -> Consensus:
    """This is served only until the worker has published the corrected one."""
    places = [place for place, item in enumerate(message.ranking) if item in names]
    lists = {
        field: [replace(s, item=names[s.item]) for s in getattr(message, field) if s.item in names]
        for field in ("standings", "provisional_items", "inactive_items")
    }
    return replace(
        message,
        **_leaders(message, names),
        confidence=[message.confidence[place] for place in places[:-1]],
        **lists,
    )


def _drift(alert: Drift, names: dict[str, str]) -> Drift:
    return replace(
        alert,
        before=_ranking(alert.before, names),
        after=_ranking(alert.after, names),
        items=[replace(s, item=names[s.item]) for s in alert.items if s.item in names],
        pairs=[
            replace(pair, first=names[pair.first], second=names[pair.second])
            for pair in alert.pairs
            if pair.first in names and pair.second in names
        ],
    )


def _camp(camp: Component, names: dict[str, str]) -> Component:
    pairs = camp.preferred
    for gone in [item for item in camp.strengths if item not in names]:
        # The camp still prefers what was above this item to what was below it.
        above, below = [a for a, b in pairs if b == gone], [b for a, b in pairs if a == gone]
        pairs = [
            pair for pair in dict.fromkeys([*pairs, *product(above, below)]) if gone not in pair
        ]
    return replace(
        camp,
        strengths={names[item]: value for item, value in camp.strengths.items() if item in names},
        ranking=_ranking(camp.ranking, names),
        preferred=[(names[a], names[b]) for a, b in pairs if a in names and b in names],
    )
