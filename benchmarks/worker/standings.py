"""A stream of 100,000 items: how soon a standing is served, what that costs, and reads of it."""

import json
import threading
import time
from contextlib import contextmanager

import numpy as np

from benchmarks.worker.bench import fill, megabytes, start_worker
from benchmarks.worker.serve import read_delays
from support.server import Server, path_of

ITEMS, GAMES_EACH, PERIODS, HOUR_MS = 100_000, 10, 50, 3_600_000
VOTES_A_SECOND, READS_A_SECOND, PROBES = 200, 100, 12
STREAM = "ladder"


def standings(bench):
    items = int(ITEMS * bench.scale)
    games = ladder(items, items * GAMES_EACH // 2)
    with bench.pipeline() as pipeline:
        worker, server = start_worker(pipeline), Server(pipeline).wait_until_ready()
        fill(pipeline, ((STREAM, json.dumps(game)) for game in games))
        pipeline.drain(worker, 900)
        server.wait_for(lambda: listing(server).get("events") == len(games), "the standings", 900)
        assert listing(server)["total"] > 0.99 * items

        with voting(pipeline, ladder(items, 400 * VOTES_A_SECOND), games[-1]["ts"]):
            started, busy = time.monotonic(), worker.metric("rankdrift_standings_seconds_total")
            waits = [probe(pipeline, server, n, games[-1]["ts"]) for n in range(PROBES)]
            busy = worker.metric("rankdrift_standings_seconds_total") - busy
            share = busy / (time.monotonic() - started)
            figure = f"median {np.median(waits):.1f} s, longest {max(waits):.1f} s"
            bench.report(f"a changed standing among {items:,} shows", figure, max(waits) < 10)
            bench.report("publishing's share of the worker's time", f"{share:.1%}", share < 0.1)
            for what, paths in routes(items).items():
                delays = read_delays(server, paths, READS_A_SECOND, seconds=15)
                median, p99 = np.percentile(delays, [50, 99])
                bench.report(what, f"median {median:.1f} ms, p99 {p99:.1f} ms", p99 < 20)

        played = {(name, game["ts"] // HOUR_MS) for game in games for name in game["ranking"]}
        points = sum(len(message["items"]) for message in pipeline.messages("item-history"))
        figure = f"{points:,} points, for {len(played):,} periods played"
        bench.report(f"items' history over {PERIODS} periods", figure, points <= len(played))
        bench.report("the server's memory", f"{megabytes(server.process):.0f} MB")


def ladder(items, count):
    """Duels between random players, whose strengths span four logits."""
    rng = np.random.default_rng(count)
    first = rng.integers(items, size=count)
    pairs = np.stack([first, (first + rng.integers(1, items, count)) % items], axis=1)
    order = np.argsort(4 * pairs / items - rng.gumbel(size=pairs.shape), axis=1)
    return [
        {"ranking": [player(winner), player(loser)], "ts": n * PERIODS * HOUR_MS // count}
        for n, (winner, loser) in enumerate(np.take_along_axis(pairs, order, 1).tolist())
    ]


def player(number):
    return f"player-{number:06}"


def listing(server):
    return server.get(STREAM, "/items?limit=1").body


@contextmanager
def voting(pipeline, games, ts):
    """Votes come all the while, so that every round publishes every page."""
    producer, done = pipeline.producer(), threading.Event()

    def vote():
        for start in range(0, len(games), VOTES_A_SECOND // 10):
            for game in games[start : start + VOTES_A_SECOND // 10]:
                producer.produce(pipeline.name("rankings"), json.dumps(game | {"ts": ts}), STREAM)
            if done.wait(0.1):
                break
        producer.flush(30)

    (thread := threading.Thread(target=vote)).start()
    try:
        yield
        assert thread.is_alive(), "the votes ran out"
    finally:
        done.set()
        thread.join()


def probe(pipeline, server, number, ts):
    """The seconds until a newcomer is in the list of all items."""
    time.sleep(number % 5 * 0.4)  # So that they fall in every part of a round.
    name, sent = f"newcomer-{number:02}", time.monotonic()
    pipeline.send("rankings", [(STREAM, {"ranking": [player(0), name], "ts": ts})])
    server.wait_for(lambda: server.get(STREAM, f"/items?search={name}").body["total"], name, 120)
    return time.monotonic() - sent


def routes(items):
    numbers = np.random.default_rng(0).integers(1, items // 2, 200).tolist()
    forms = {
        "a page of 100 items": lambda n: f"/items?offset={n}",
        "a search": lambda n: f"/items?search={n}",
        "one item": lambda n: f"/items/{player(n)}",
        "its history": lambda n: f"/items/{player(n)}/history",
        "two items' chances": lambda n: f"/compare?a={player(n)}&b={player(items - n)}",
        "the next pair": lambda _: "/next",
    }
    return {what: [path_of(STREAM, form(n)) for n in numbers] for what, form in forms.items()}
