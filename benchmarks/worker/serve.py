"""`rankdrift serve` with a year of history for 10,000 streams: memory, reads and predictions."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

import msgspec
import numpy as np

from benchmarks.worker.bench import fill, megabytes, start_worker
from benchmarks.worker.loads import examples
from rankdrift import History
from rankdrift.engine.partition import Partition
from rankdrift.messages.records import Record
from rankdrift.messages.times import to_datetime
from rankdrift.settings.load import Settings
from support.server import TOKEN, Server, path_of

STREAMS, DAYS, DAY_MS = 10_000, 365, 86_400_000
ITEMS = [f"item-{n}" for n in range(20)]
READS_A_SECOND, SECONDS, CLIENTS = 500, 20, 8


def serve(bench):
    streams = [f"stream-{n}" for n in range(int(STREAMS * bench.scale))]
    with bench.pipeline() as pipeline:
        fill(pipeline, consensuses(streams), "consensus")
        memory = []
        for year in range(2):
            fill(pipeline, daily_history(streams, year), "history")
            if not year:
                started = time.monotonic()
                server = Server(pipeline, api_history_megabytes=256 * bench.scale)
                server.wait_until_ready(900)
                pace = len(streams) * DAYS / (time.monotonic() - started)
                bench.report("catching up", f"{pace:,.0f} history messages a second")
            last = (year + 1) * DAYS
            server.wait_for(lambda s=server, n=last: has_day(s, streams[-1], n), "the history", 900)
            memory.append(megabytes(server.process))
        kept = len(server.get(streams[0], "/history").body)
        figure = f"{memory[0]:.0f} MB, then {memory[1]:.0f} MB with {kept} points a stream"
        bench.report("memory after one year and two", figure, memory[1] < 1.25 * memory[0])

        paths = [path_of(stream, "?top=20") for stream in streams]
        median, p99 = np.percentile(read_delays(server, paths, READS_A_SECOND, SECONDS), [50, 99])
        figure = f"median {median:.1f} ms, p99 {p99:.1f} ms"
        bench.report(f"leaderboard, {READS_A_SECOND} a second", figure, p99 < 20)

        worker = start_worker(pipeline).wait_until_ready()
        fill(pipeline, examples(12_000), "examples")
        pipeline.drain(worker)
        median, p95 = np.percentile(prediction_delays(server), [50, 95])
        figure = f"median {median:.0f} ms, p95 {p95:.0f} ms"
        bench.report("prediction's round trip", figure, p95 < 50)


def has_day(server, stream, day):
    return server.get(stream, "/history").body[-1]["events"] == day and (
        server.get(stream).headers["Age"] in ("0", "1")
    )


def consensuses(streams):
    partition = Partition("rankings", 0, Settings())
    partition.apply([Record(0, 0, b"s", msgspec.json.encode({"ranking": ITEMS}))])
    message = partition.consensus("s")
    for message.stream in streams:
        yield message.stream, msgspec.json.encode(message)


def daily_history(streams, year):
    rng = np.random.default_rng(year)
    for day in range(year * DAYS + 1, (year + 1) * DAYS + 1):
        scores = dict(zip(ITEMS, sorted(rng.random(len(ITEMS)).tolist())[::-1], strict=True))
        place = {"stream": "", "topic": "rankdrift.rankings", "partition": 0, "offset": day}
        time = to_datetime(day * DAY_MS)
        message = History(**place, ts=time, events=day, ranking=ITEMS, scores=scores)
        for message.stream in streams:
            yield message.stream, msgspec.json.encode(message)


def read_delays(server, paths, rate, seconds):
    """From when each request was due, so that a stall counts for all that it holds up."""
    start = time.monotonic() + 0.5

    def client(number):
        connection, delays = server.connect(), []
        for n in range(number, rate * seconds, CLIENTS):
            due = start + n / rate
            time.sleep(max(due - time.monotonic(), 0))
            connection.request("GET", paths[n * 7919 % len(paths)])
            response = connection.getresponse()
            body = response.read()
            assert response.status == 200, body
            delays.append(1000 * (time.monotonic() - due))
        return delays

    with ThreadPoolExecutor(CLIENTS) as threads:
        return np.concatenate(list(threads.map(client, range(CLIENTS))))


def prediction_delays(server):
    connection, rng, delays = server.connect(), np.random.default_rng(0), []
    for n in range(400):
        time.sleep(rng.random() / 20)
        query, sent = json.dumps({"features": rng.normal(size=24).tolist()}), time.monotonic()
        path, token = path_of(f"stream-{n % 8}", "/examples"), {"Authorization": f"Bearer {TOKEN}"}
        connection.request("POST", path, query, token)
        assert json.loads(connection.getresponse().read())["ranking"]
        delays.append(1000 * (time.monotonic() - sent))
    return delays
