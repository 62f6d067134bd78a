"""A source's own events, posted to `rankdrift serve`."""

import json

from support.server import Server
from tests.web.test_corrections import PATIENT

SOURCES = """
[sources.arena]
format = "registry"
pair = ["model_a", "model_b"]
winner = "winner"
id = "battle"
replaces = "corrects"
streams = ["overall", "arena-{category}"]

[sources.poll]
ranking = "ranking"
streams = ["overall", "poll-{town}"]
"""


def test_one_post_feeds_every_board_of_its_source_once_or_none(pipeline, tmp_path):
    (config := tmp_path / "rankdrift.toml").write_text(SOURCES)
    pipeline.start("worker")
    server = Server(pipeline, program=PATIENT, config=config).wait_until_ready()
    vote = {"model_a": "gpt", "model_b": "mix", "winner": "model_b", "category": "code"}

    for stream, query, bad, words in [
        ("arena", "", vote | {"winner": "nobody at all"}, "`winner`"),
        ("arena", "", vote | {"model_b": "gpt"}, "`model_a`"),
        ("arena", "", vote | {"category": "c" * 300}, "`category`"),
        ("arena", "", vote | {"corrects": "b1"}, "use PUT"),
        ("arena", "", 7, "not an object"),
        ("overall", "?source=arena", {"ranking": ["a", "b"]}, "`"),
    ]:
        answer = server.post(stream, f"/ballots{query}", [vote, bad])
        assert (answer.status, answer.body["index"]) == (422, 1)
        assert words in answer.body["detail"]
    assert "arena, poll with `?source=`" in server.post("overall", "/ballots", vote).body["detail"]
    assert server.post("other", "/ballots", vote).status == 422
    assert server.post("other", "/ballots?source=arena", vote).body["reason"] == "bad_parameter"
    assert pipeline.read("rankings") == []

    votes = [vote | {"battle": "b1"}, vote | {"battle": "b2", "category": None}]
    assert server.post("arena", "/ballots", votes)[:2] == (202, {"accepted": 2})
    assert server.post("overall", "/ballots?source=arena", votes[0]).status == 202
    ballot = {"ranking": ["mix", "gpt"]}
    assert server.post("poll", "/ballots", [ballot, ballot | {"town": "ely"}]).status == 202
    again = [*votes, votes[0] | {"winner": "tie"}]
    refused = server.post("arena", "/ballots?wait=true", again)
    problems = [(own["index"], own["detail"].split("'")[1]) for own in refused.body["rejected"]]
    assert (refused.status, problems) == (409, [(2, "overall"), (2, "arena-code")])
    counts = {"overall": 3, "arena-code": 1, "poll": 1, "poll-ely": 1}
    for stream, count in counts.items():
        server.wait_for_ballots(stream, count)
    records = pipeline.read("rankings")
    assert {record.key().decode() for record in records} == counts.keys()
    rankings = [json.loads(own.value())["ranking"] for own in records if own.key() == b"arena-code"]
    assert rankings == [["mix", "gpt"]] * 3 + [[["gpt", "mix"]]]
