"""A source's table says the shapes that the file flags do."""

import asyncio
import json

import msgspec
import pytest

from rankdrift.kafka.fetching.unpacking import Fetched
from rankdrift.kafka.ingest.translation import MOST_GAMES, Translator
from rankdrift.settings.load import Settings
from rankdrift.settings.sources import SourceSettings
from rankdrift.web.api.bodies import RefusalError, new_ballots

TEAMS = {"ranking": ["team 1", "team 2"], "teams": {"team 1": ["a", "b"], "team 2": ["c", "d"]}}
ROSTER = [{"id": name, "side": "xxyy"[n], "place": n // 2 + 1} for n, name in enumerate("abcd")]
SHAPES = {
    "lists of members": (
        {"teams": ["red", "blue"], "winner": "winner"},
        {"red": ["d", "c"], "blue": ["a", "b"], "winner": "blue"},
        [TEAMS],
    ),
    "a field for each member": (
        {"teams": [["p1", "p2"], ["p3", "p4"]], "scores": ["s1", "s2"]},
        {"p1": "a", "p2": "b", "p3": "c", "p4": "d", "s1": 10, "s2": 4},
        [TEAMS],
    ),
    "named teams": (
        {"pair": ["home", "away"], "teams": ["h", "v"], "winner": "won"},
        {"home": "Us", "away": "Them", "h": ["c", "d"], "v": ["a", "b"], "won": "Them"},
        [TEAMS | {"home": "team 2"}],
    ),
    "members in one text": (
        {"ranking": ["winner", "loser"], "team_separator": "&"},
        {"winner": "a & b", "loser": "c & d"},
        [TEAMS],
    ),
    "a list of players": (
        {"item": "players.id", "rank": "players.place", "best": "lowest", "teams": "players.side"},
        {"players": ROSTER},
        [TEAMS],
    ),
    "a list of players and the winning side": (
        {"item": "players.id", "winner": "winner", "teams": "players.side"},
        {"players": ROSTER, "winner": "x"},
        [TEAMS],
    ),
    "as on the wire": (
        {"ranking": "ranking", "teams": "teams", "covariates": "c"},
        TEAMS | {"c": {"size": {"team 1": 2}}},
        [TEAMS | {"covariates": {"size": {"team 1": 2}}}],
    ),
    "covariates": (
        {"pair": ["a", "b"], "winner": "w", "covariates": {"n": ["x.n", "y.n"], "md": ["p", "q"]}},
        {"a": "u", "b": "v", "w": "b", "x": {"n": 812}, "y": {"n": 240}, "p": True},
        [{"ranking": ["v", "u"], "covariates": {"n": {"u": 812, "v": 240}, "md": {"u": 1}}}],
    ),
    "best and worst": (
        {"sides": "shown", "winner": "best", "loser": "worst"},
        {"shown": ["a", "b", "c", "d"], "best": "c", "worst": "a"},
        [{"ranking": ["c", ["b", "d"], "a"]}],
    ),
    "stars": (
        {"ranks": ["stars.a", "stars.b", "stars.c"], "best": "highest"},
        {"stars": {"a": 0, "b": 5, "c": None}},
        [{"ranking": ["b", "a"]}],
    ),
    "times": (
        {"sides": ["p", "q", "r"], "scores": ["x", "y", "z"], "best": "lowest"},
        {"p": "a", "q": "b", "r": "c", "x": "DNF", "y": "10:02", "z": "9:58"},
        [{"ranking": ["c", "b", "a"]}],
    ),
    "a draw's flag": (
        {"ranking": ["winner", "loser"], "tie": "draw"},
        {"winner": "a", "loser": "b", "draw": True},
        [{"ranking": [["a", "b"]]}],
    ),
    "a flag that is false for a draw": (
        {"ranking": ["winner", "loser"], "tie": "decisive=false"},
        {"winner": "a", "loser": "b", "decisive": False},
        [{"ranking": [["a", "b"]]}],
    ),
    "counted wins": (
        {"pair": ["a", "b"], "wins": ["x", "y", "z"]},
        {"a": "u", "b": "v", "x": 0, "y": 2, "z": 0},
        [{"ranking": ["v", "u"]}] * 2,
    ),
}


def translated(keys, event):
    settings = Settings(sources={"votes": msgspec.convert(keys, SourceSettings)})
    record = Fetched(
        offset=0, timestamp=None, key=None, headers=[], value=json.dumps(event).encode()
    )
    return Translator("votes", settings).translate(0, record)


@pytest.mark.parametrize(("keys", "event", "expected"), SHAPES.values(), ids=SHAPES)
def test_an_event_and_its_export_give_the_same_ballots(read, keys, event, expected):
    copied = translated(keys, event)
    assert (copied.rejected, [json.loads(value) for _, value in copied.messages]) == (
        None,
        expected,
    )
    source = msgspec.convert(keys, SourceSettings)
    assert read(json.dumps(event), mapped_by=source, source="votes").messages == expected


def test_an_event_may_not_count_games_without_end():
    keys, event, _ = SHAPES["counted wins"]
    copied = translated(keys, event | {"x": MOST_GAMES})
    assert (copied.messages, copied.rejected.reason) == ([], "too_large")


def test_nor_may_one_request():
    keys, event, _ = SHAPES["counted wins"]
    settings = Settings(sources={"votes": msgspec.convert(keys, SourceSettings)})
    body = json.dumps([event | {"y": MOST_GAMES}] * 101).encode()
    sources = [Translator("votes", settings)]
    with pytest.raises(RefusalError) as refused:
        asyncio.run(new_ballots(body, "votes", sources, settings.limits, all_events=True))
    assert refused.value.status == 413


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"teams": ["a", "b"]}, "needs either winner or scores"),
        ({"pair": ["a", "b"], "winner": "w", "teams": ["x", "y", "z"]}, "teams needs one field"),
        ({"pair": ["a", "b"], "winner": "w", "covariates": {"n": "x"}}, "covariates.n needs one"),
        ({"pair": ["a", "b"], "wins": ["x", "y"], "id": "id"}, "no id"),
        ({"pair": ["a", "b"], "winner": "w", "best": "lowest"}, "best needs"),
        ({"ranks": ["a", "b"]}, "needs best"),
        ({"ranking": "r", "tie": "t"}, "tie needs"),
    ],
)
def test_keys_that_do_not_go_together_are_refused(keys, cause):
    with pytest.raises(ValueError, match=cause):
        msgspec.convert(keys, SourceSettings)
