"""Every item's standing and history, from the worker through Kafka to `serve`."""

import csv
import io
import json
from urllib.parse import quote

import numpy as np
import pytest

from rankdrift import Standings, Subscriber
from rankdrift.messages.changes import Delete, encode_change
from rankdrift.messages.standings import page_key
from rankdrift.messages.times import to_datetime
from support.server import Server
from tests.schemas.validation import check_output
from tests.web.messages import HOUR

START = 1_735_689_600_000  # 2025-01-01
ODD_NAMES = ["a/history", "50%2F", ".", "..", "-", "Zoë Ødegaard", "=cmd()", "東京"]
PLAYERS = [f"p{n:02}" for n in range(40)] + ODD_NAMES


def duels(count):
    """One an hour. The earlier of two players nearly always wins."""
    rng = np.random.default_rng(0)
    for n in range(count):
        pair = sorted(rng.choice(len(PLAYERS), 2, replace=False), reverse=rng.random() < 0.1)
        yield {"ranking": [PLAYERS[index] for index in pair], "ts": START + n * HOUR}


def compacted(pipeline):
    """What compaction would leave of the standings."""
    latest = {record.key(): record.value() for record in pipeline.read("standings")}
    return {key.decode(): json.loads(value) for key, value in latest.items() if value}


def path(item, rest=""):
    return f"/items/{quote(item, safe='')}{rest}"


def test_every_item_is_served_and_leaves_again(pipeline):
    def start_worker():
        return pipeline.start("worker", top=5, inactive_after="never")

    def listed(stream="big", query=""):
        return server.get(stream, f"/items?{query}").body

    pipeline.configure("standings", {"max.message.bytes": 10_000})  # This makes three pages.
    worker, ballots = start_worker(), list(duels(900))
    pipeline.send("rankings", [("big", ballot) for ballot in ballots])
    pipeline.send("rankings", [("small", {"ranking": ["x", "y", "z"]})] * 30)
    server = Server(pipeline).wait_until_ready()
    server.wait_for(lambda: listed().get("events") == 900, "all the standings")
    leaders, rows = server.wait_for_ballots("big", 900), listed()["items"]
    server.wait_for_ballots("small", 30)

    assert sorted(row["item"] for row in rows) == sorted(PLAYERS)
    assert [row["rank"] for row in rows] == [*range(1, 49)]
    assert rows == sorted(rows, key=lambda row: -row["score"])
    for row, standing in zip(rows, leaders["standings"], strict=False):
        assert {name: row[name] for name in standing} == pytest.approx(standing)
    assert listed(query="offset=15&limit=2") == {"items": rows[15:17], "total": 48, "events": 900}
    assert [row["item"] for row in listed(query="search=OE+ode")["items"]] == ["Zoë Ødegaard"]
    for row in rows:
        assert server.get("big", path(row["item"])).body == row
        assert row["ballots"] == sum(row["item"] in ballot["ranking"] for ballot in ballots)
    assert server.get("-", "/items/-?stream=big&item=..").body["item"] == ".."
    assert server.get("big", path("nobody")).body["reason"] == "unknown_item"
    sheet = list(csv.DictReader(io.StringIO(server.get("big", "/items?format=csv").body.decode())))
    assert [float(line["score"]) for line in sheet] == [row["score"] for row in rows]
    assert {"'=cmd()", "東京"} < {line["item"] for line in sheet}

    for item in "p20", "a/history":
        past = server.get("big", path(item, "/history")).body
        hours = [n for n, ballot in enumerate(ballots[:-1]) if item in ballot["ranking"]]
        # It may also have been a leader for a while, by chance.
        ends = {point["ts"] for point in past[:-1] if (point["rank"] or 6) > 5}
        times = {f"{to_datetime(START + (n + 1) * HOUR):%FT%TZ}" for n in hours}
        assert ends <= times <= {point["ts"] for point in past}
        assert past[-1]["rank"] == server.get("big", path(item)).body["rank"]
    then = server.get("big", "?at=2025-01-30&top=2").body
    assert (then["ts"], then["events"], len(then["ranking"])) == ("2025-01-31T00:00:00Z", 720, 2)
    assert server.get("big", "?until=2024-01-01").body["reason"] == "no_history"
    assert server.get("big", "?at=2030-01-01").body["events"] == 900

    chances = server.get("big", "/compare?a=p01&b=p39").body
    assert (chances["win"] > 0.7, chances["confidence"] > 0.95) == (True, True)
    pairs = server.get("big", "/next?count=30").body["pairs"]
    assert len({frozenset(pair) & {*PLAYERS} for pair in pairs if len({*pair}) == 2}) == 30

    # A small stream has no pages, but a subscriber gets its standings in the same way.
    assert {key.split("/")[0] for key in compacted(pipeline)} == {"big"}
    assert [row["item"] for row in listed("small")["items"]] == ["x", "y", "z"]
    boards, place = {}, {"brokers": pipeline.connection.brokers, "prefix": pipeline.name("")}
    with Subscriber(Standings, **place) as subscriber:
        while [boards[name].events for name in sorted(boards)] != [900, 30]:
            boards |= {board.stream: board for board in worker.wait_for(subscriber.poll, "boards")}
    assert [row["score"] for row in boards["big"].records()] == [row["score"] for row in rows]
    lines = pipeline.run("tail", "standings", "--current", "--json", check=True).stdout.splitlines()
    assert [len(json.loads(line)["columns"]["item"]) for line in lines] == [48, 3]
    for message in *compacted(pipeline).values(), pipeline.messages("item-history")[0]:
        check_output(message)

    server.post("big", "/changes", {"hide": "p30"})
    server.post("big", "/changes", {"rename": "p31", "to": "anon"})
    assert [server.get("big", path(name)).status for name in ("p30", "p31")] == [404, 404]
    assert listed()["total"] == 47
    worker.wait_for(lambda: '"anon"' in json.dumps(compacted(pipeline)), "the new name")

    # The next worker deletes the pages that an earlier one has left, as when it is killed.
    (partition,) = {page["partition"] for page in compacted(pipeline).values()}
    assert worker.stop() == 0
    stray = json.dumps(compacted(pipeline)[f"big/{partition}/0"] | {"offset": 0})
    keys = page_key("big", partition, 7), page_key("gone", partition, 0)
    pipeline.send("standings", [(key, stray) for key in keys], partition=partition)
    worker = start_worker()
    expected = {f"big/{partition}/{page}" for page in range(3)}
    worker.wait_for(lambda: compacted(pipeline).keys() == expected, "the stray pages to go")
    text = json.dumps(compacted(pipeline))
    assert [name in text for name in ('"p30"', '"p31"', '"p32"')] == [False, False, True]

    pipeline.send("rankings", [encode_change("big", Delete())], partition=partition)
    worker.wait_for(lambda: not compacted(pipeline), "the deletion")
    server.wait_for(lambda: listed().get("reason") == "unknown_stream", "the stream to go")
