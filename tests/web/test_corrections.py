"""Corrections over HTTP, with a worker on Apache Kafka."""

import json
from contextlib import closing
from urllib.parse import quote

from rankdrift import Corrected, Subscriber
from rankdrift.kafka.state.placement import partition_of
from support.server import Server
from tests.kafka.patching import patched
from tests.web.messages import HOUR
from tests.web.test_api import ODD_NAME, START, listen, next_event

PATIENT = patched("rankdrift.web.api.writes", ANSWER_SECONDS=60)


def duels(count):
    return [
        {"ranking": ["Real/Name", "b"], "id": f"m/{n}?", "voter": f"private{n % 2}"}
        | {"ts": START + n * HOUR}
        for n in range(count)
    ]


def test_each_correction_is_answered_and_an_old_name_leaves_the_site(pipeline):
    worker, server = pipeline.start("worker"), Server(pipeline, program=PATIENT, log_level="debug")
    # Another client's partitioner put the stream here.
    elsewhere = 1 - partition_of(ODD_NAME, "murmur2", 2)
    ballots = [*duels(10), {"ranking": ["Real/Name"] * 2}]
    pipeline.send("rankings", [(ODD_NAME, ballot) for ballot in ballots], partition=elsewhere)
    server.wait_until_ready().wait_for_ballots(ODD_NAME, 10)

    def ballot(method, ballot_id, body=None):
        return server.write(method, ODD_NAME, f"/ballots/{quote(ballot_id, safe='')}", body)

    with closing(listen(server, "type=corrected")) as events:
        answers = [
            ballot("DELETE", "m/0?"),
            ballot("DELETE", "m/0?"),
            ballot("PUT", "m/2?", {"ranking": ["b", "x"], "teams": {"x": ["Real/Name"]}}),
            server.post(ODD_NAME, "/changes", {"ban": "private1"}),
            server.post(ODD_NAME, "/changes", {"rename": "Real/Name", "to": 7}),
        ]
        public = [next_event(events) for answer in answers if answer.status == 200]
    assert [(answer.status, answer.body["detail"]) for answer in answers] == [
        (200, "1 ballot no longer counts."),
        (200, "Nothing changed: the ballot had been retracted already."),
        (200, "1 ballot was replaced."),
        (200, "5 ballots no longer count."),
        (200, "'Real/Name' is now '7', in 9 ballots."),
    ]
    refusals = [
        ballot("DELETE", "typo"),
        ballot("PUT", "typo", {"ranking": ["b"]}),
        server.post(ODD_NAME, "/changes", {"ban": "private9"}),
        server.post(ODD_NAME, "/changes", {"hide": "Real/Name"}),
        server.post("typo", "/changes", {"hide": "b"}),
    ]
    assert [(answer.status, answer.body["reason"]) for answer in refusals] == [
        *[(404, "unknown_ballot")] * 2,
        *[(422, "bad_change")] * 2,
        (404, "unknown_stream"),
    ]
    server.wait_for_ballots(ODD_NAME, 4)
    for site in server, Server(pipeline).wait_until_ready():
        history = site.get(ODD_NAME, "/history").body
        assert [point["ranking"] for point in history] == [["7", "b"]] * 9
        paths = "streams", "rejected", f"view?stream={quote(ODD_NAME)}"
        public += [history, *(site.request("GET", f"/api/v1/{path}").body for path in paths)]
    assert "Real" not in json.dumps(public)
    told = [answer.body for answer in answers + refusals]
    assert "private" not in json.dumps([public, told]) + server.process.log + worker.log

    lines = pipeline.run("tail", "corrections", "--current", check=True).stdout.splitlines()
    assert lines[3] == f"corrected {ODD_NAME}: ban: 5 ballots no longer count."
    connection = pipeline.connection
    with Subscriber(Corrected, brokers=connection.brokers, prefix=connection.prefix) as messages:
        assert next(iter(messages)).change == "retract"

    first, second, third = duels(3)
    assert server.post("s", "/ballots?wait=true", [first, second])[:2] == (200, {"accepted": 2})
    again = server.post("s", "/ballots?wait=true", [first, second | {"ranking": ["b"]}, third])
    assert (again.status, again.body["reason"], again.body["index"]) == (409, "id_conflict", 1)
    assert len(again.body["rejected"]) == 1
    server.wait_for_ballots("s", 3)
