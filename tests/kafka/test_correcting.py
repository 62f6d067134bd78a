"""The commands that correct a stream, and what an export and more partitions make of them."""

import json
from contextlib import closing

from rankdrift import ConsensusRanker
from rankdrift.kafka.state.placement import partition_of
from support.pipeline import Pipeline
from support.processes import http_get, wait_until
from tests.kafka.test_streams import page, streams

NAME = next(name for name in "stuvwxyz" if partition_of(name, "murmur2", 5) > 1)
DUELS = [
    {
        "ranking": [["ada", "bo", "cy", "di"][k % 4] for k in (n, n + 1 + n % 3)],
        "id": f"m{n}",
        "voter": f"v{n % 5}",
        "ts": 1_700_000_000_000 + n * 600_000,
    }
    for n in range(100)
]


def send(pipeline, ballots=DUELS, **options):
    pipeline.send("rankings", [(NAME, ballot) for ballot in ballots], **options)


def command(pipeline, verb, *arguments, **options):
    return streams(pipeline, verb, NAME, *arguments, **options)


def shows(pipeline, ballots, hidden=(), **names):
    """Whether the published consensus is that of a stream that was sent only these ballots."""
    clean = ConsensusRanker()
    clean.learn_many(b | {"ranking": [names.get(i, i) for i in b["ranking"]]} for b in ballots)
    for item in hidden:
        clean.hide(item)
    summary = clean.summary()
    scores = dict(zip(summary.ordering, summary.scores, strict=True))
    last = max(pipeline.messages("consensus"), key=lambda message: message["offset"], default={})
    return (last.get("events"), last.get("scores")) == (len(ballots), scores)


def without(*numbers, voter=None):
    return [duel for n, duel in enumerate(DUELS) if n not in numbers and duel["voter"] != voter]


def test_each_command_says_what_it_did_without_waiting_for_a_checkpoint(pipeline):
    send(pipeline)
    worker = pipeline.start("worker", checkpoint_seconds=3600).wait_until_ready()
    for arguments, status, words in [
        (["retract", "m0"], 0, "1 ballot no longer counts.\n"),
        (["retract", "m0"], 0, "Nothing changed"),
        (["retract", "m2", "typo", "m3"], 1, "'typo' was refused (unknown_ballot)"),
        (["replace", "m4", '["cy", "ada"]'], 0, "1 ballot was replaced.\n"),
        (["replace", "m4", '["cy", "cy"]'], 2, "BALLOT is no ballot"),
        (["ban", "v1"], 0, "20 ballots no longer count.\n"),
        (["ban", "v2"], 0, "19 ballots no longer count.\n"),
        (["unban", "v2"], 0, "19 ballots count again.\n"),
        (["ban", "v11"], 1, "no ballot of this voter"),
        (["ban", ""], 2, "it is empty"),
        (["rename", "adda", "eve"], 1, "the nearest is 'ada'"),
        (["rename", "ada", "bo"], 2, "Merge 'ada' into it? That cannot be undone. Pass --yes"),
        (["rename", "ada", "eve"], 0, "'ada' is now 'eve'"),
        (["hide", "cy"], 0, "'cy' is hidden"),
        (["hide", "di"], 0, "'di' is hidden"),
        (["unhide", "cy"], 0, "'cy' is published again"),
        (["rebuild"], 2, "Pass --yes"),
        (["rebuild", "--yes"], 0, "were learned again"),
    ]:
        assert words in command(pipeline, *arguments, status=status), arguments
    assert "no stream of ballots 'typo'" in streams(pipeline, "ban", "typo", "v1", status=2)
    ballots = without(0, 2, 3, voter="v1")
    ballots[0] = {"ranking": ["cy", "ada"], "ts": DUELS[4]["ts"]}
    worker.wait_for(lambda: shows(pipeline, ballots, ["di"], ada="eve"), "the clean standings")

    assert worker.stop() == 0
    facts = json.loads(command(pipeline, "show", "--json"))
    assert (facts["bans"], facts["hidden"], facts["renamed"]) == (1, ["di"], {"ada": "eve"})
    assert (facts["events"], facts["journal_reach"]) == (77, 97)
    assert "ada → eve" in command(pipeline, "show")
    assert " 97 " in streams(pipeline, "list")


def test_corrections_reach_ballots_from_before_more_partitions_and_an_export(
    pipeline, kafka, spawn, tmp_path
):
    send(pipeline, DUELS[:90])
    worker = pipeline.start("worker")
    pipeline.drain(worker)
    command(pipeline, "ban", "v1")
    assert worker.stop() == 0
    send(pipeline, DUELS[90:])
    answer = command(pipeline, "retract", "m0", "typo", "m95", status=1)
    assert "Sent 2 corrections. No worker is running" in answer
    assert "1 of 3 ids failed" in answer
    assert "no item of this name" in command(pipeline, "hide", "typo", status=1)
    assert "Sent 1 correction." in command(pipeline, "rename", "ada", "eve")

    assert pipeline.run("topics", "--grow", 5, "--partitioner", "murmur2").returncode == 0
    worker = pipeline.start("worker").wait_until_ready()
    assert command(pipeline, "retract", "m2") == "1 ballot no longer counts.\n"
    send(pipeline, producer=pipeline.producer())
    pipeline.drain(worker)
    assert json.loads(command(pipeline, "show", "--json"))["events"] == 77
    assert worker.stop() == 0
    command(pipeline, "hide", "di")
    streams(pipeline, "export", tmp_path / "backup.zip")

    with closing(Pipeline(kafka, spawn)) as other:
        worker = other.create_topics().start("worker").wait_until_ready()
        server = other.start("serve", "--port", 0)
        streams(other, "import", tmp_path / "backup.zip", "--partitioner", "murmur2")
        assert command(other, "retract", "m3") == "1 ballot no longer counts.\n"
        later = [duel | {"id": f"n{n}", "ts": duel["ts"] + 10**8} for n, duel in enumerate(DUELS)]
        send(other, DUELS + later)
        ballots = without(0, 2, 3, 95, voter="v1") + [b for b in later if b["voter"] != "v1"]
        worker.wait_for(lambda: shows(other, ballots, ["di"], ada="eve"), "the clean standings")

        # This server never hears of the rename or the hidden item, and need not.
        server.wait_until_ready()
        wait_until(lambda: page(server, f"/{NAME}/history"), "some history")
        for path in "", "/history", "/drift":
            status, body = http_get(f"http://{server.address}/api/v1/streams/{NAME}{path}")
            assert (status, '"ada"' in body, '"di"' in body) == (200, False, False)


def test_a_correction_reaches_every_part_of_a_split_stream(pipeline):
    send(pipeline, DUELS[:50], partition=0)
    send(pipeline, DUELS[50:], partition=1)
    pipeline.start("worker").wait_until_ready()
    assert command(pipeline, "retract", "m1", "m99").count("1 ballot no longer counts") == 2
    command(pipeline, "ban", "v0")
    bans = [message for message in pipeline.messages("corrections") if message["change"] == "ban"]
    assert sorted((ban["partition"], ban["ballots"]) for ban in bans) == [(0, 10), (1, 10)]
