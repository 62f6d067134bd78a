"""`rankdrift serve`, as a process beside Apache Kafka."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from openapi_spec_validator import validate

from rankdrift.kafka.topics import EXPIRED_HEADER
from rankdrift.messages.outputs import encode_output
from support.server import TOKEN, Server, path_of
from tests.kafka.patching import patched
from tests.web.messages import HOUR, consensus, expired, history

ODD_NAME = "eu/west %2F?#/history Zoë"
START = 1_735_689_600_000  # 2025-01-01


def publish(pipeline, *messages):
    for message in messages:
        value, options = encode_output(message), {"partition": 0}
        if message.type == "expired":
            pipeline.send(
                "consensus", [(message.stream, None)], headers={EXPIRED_HEADER: value}, **options
            )
        else:
            pipeline.send(message.type, [(message.stream, value)], **options)


def listen(server, query):
    connection = server.connect()
    connection.request("GET", f"/api/v1/events?{query}")
    return connection.getresponse()


def next_event(response):
    return json.loads(next(line for line in response if line.startswith(b"data:"))[5:])


def test_ballots_go_in_and_all_results_come_out_alike_from_two_servers(pipeline):
    pipeline.start("worker")
    server = Server(pipeline).wait_until_ready()
    orders = [list("abcd")] * 200 + [list("dcba")] * 100
    ballots = [{"ranking": order, "ts": START + n * HOUR} for n, order in enumerate(orders)]
    assert server.post(ODD_NAME, "/ballots", ballots[:-1])[:2] == (202, {"accepted": 299})
    assert server.post(ODD_NAME, "/ballots", ballots[-1]).status == 202
    assert len(pipeline.read("rankings")) == 300

    server.wait_for_ballots(ODD_NAME, 300)
    last = pipeline.messages("consensus")[-1]
    server.wait_for(lambda: server.get(ODD_NAME).body == last, "the live consensus, as published")
    server.wait_for(lambda: len(server.get(ODD_NAME, "/history").body) == 299, "its history")
    server.wait_for(lambda: server.get(ODD_NAME, "/drift").body, "its alert")
    for own in server, Server(pipeline).wait_until_ready():
        assert own.get(ODD_NAME, "/history").body == pipeline.messages("history")
        assert own.get(ODD_NAME, "/drift").body == pipeline.messages("drift")
    top = server.get(ODD_NAME, "?top=2").body
    sizes = [len(top[key]) for key in ("scores", "standings", "confidence")]
    assert (top["ranking"], sizes) == (["d", "c"], [2, 2, 1])
    day = server.get(ODD_NAME, "/history?since=2025-01-02&until=2025-01-03T01:00:00+02:00").body
    assert [own["events"] for own in day] == [*range(24, 48)]
    assert server.get(ODD_NAME, f"/drift?until={START}").body == []
    (listing,) = server.request("GET", "/api/v1/streams?search=ZO%C3%8B").body["streams"]
    assert (listing["name"], listing["leader"], listing["drift_alerts"]) == (ODD_NAME, "d", 1)
    assert server.get(ODD_NAME, "/mixture").status == 404
    assert server.process.stop() == 0
    assert TOKEN not in server.process.log


def test_each_request_gets_its_own_prediction_or_rejection(pipeline):
    pipeline.start("worker").wait_until_ready()
    server = Server(pipeline, program=patched("rankdrift.web.api.writes", ANSWER_SECONDS=60))
    server.wait_until_ready()
    for n in range(20):
        example = {"features": [n % 2], "ranking": ["odd", "even"][:: 1 if n % 2 else -1]}
        assert server.post("e", "/examples", example).status == 200

    def ask(n):
        return server.post("e", "/examples", {"id": f"q{n}", "features": [n % 2]}).body

    with ThreadPoolExecutor(8) as threads:
        answers = list(threads.map(ask, range(24)))
    expected = [(f"q{n}", "odd" if n % 2 else "even") for n in range(24)]
    assert [(own["id"], own["ranking"][0]) for own in answers] == expected
    assert answers[0]["error"] < answers[0]["constant_error"]
    server.post("named", "/examples", {"features": {"age": 30}, "ranking": ["a", "b"]})
    misnamed = server.post("named", "/examples", {"features": {"Age": 35, "age": 35}})
    assert misnamed.body["unused_features"] == ["Age"]
    assert server.post("e", "/examples", {"id": "q1", "ranking": ["odd"]}).status == 202
    refused = server.post("e", "/examples", {"features": [1, 2], "voter": "secret"})
    assert (refused.status, refused.body["reason"]) == (422, "feature_count_changed")
    (rejected,) = server.request("GET", "/api/v1/rejected?stream=e").body
    assert rejected["detail"] == refused.body["detail"]
    assert "secret" not in json.dumps(rejected) + server.process.log


def test_rejections_that_an_earlier_release_published_quote_nothing(pipeline):
    old = (
        b'{"type":"rejected","v":1,"stream":"s","topic":"in","partition":0,"offset":%d,'
        b'"reason":"bad_feature","detail":"Feature \'mail\' is \'bob@example.com\'.",'
        b'"value":"{\\"change\\":1,\\"voter\\":\\"bob@example.com\\"}",'
        b'"truncated":false,"source":null,"field":null}'
    )
    publish(pipeline, consensus("s", 1))
    server = Server(pipeline).wait_until_ready()
    with closing(listen(server, "type=rejected")) as events:
        pipeline.send("rejected", [("s", old % 2), ("s", old[:-9] % 3)], partition=0)
        shown = [next_event(events), *server.request("GET", "/api/v1/rejected").body]
    shown += server.request("GET", "/api/v1/view?stream=s").body["rejected"]
    assert [(one["reason"], one["offset"]) for one in shown] == [("bad_feature", 2)] * 3
    server.process.wait_for_log("no rankdrift message")
    assert "bob" not in json.dumps(shown) + server.process.log


def test_refusals_are_clear_and_write_nothing(pipeline):
    settings = {"api_origins": "https://good.example", "api_live_connections": 1}
    waits = patched("rankdrift.web.api.writes", ANSWER_SECONDS=0.2, BODY_SECONDS=1)
    server = Server(pipeline, program=waits, **settings).wait_until_ready()
    good, bearer = {"ranking": ["a", "b"]}, {"Authorization": f"Bearer {TOKEN}"}

    def unfinished(length):
        return server.request(
            "POST", path_of("s", "/ballots"), **bearer, **{"Content-Length": length}
        )

    with closing(listen(server, "stream=s")):
        cases = [
            (server.request("POST", path_of("s", "/ballots"), "{}"), 401, "bad_token"),
            (server.post("s", "/ballots", good, token="wrong-é"), 401, "bad_token"),
            (server.post("s", "/ballots", [good, {"ranking": ["a", "a"]}]), 422, "repeated_item"),
            (server.post("s", "/ballots", good | {"weight": 0}), 422, "bad_weight"),
            (server.post("s", "/ballots", b"{"), 422, "not_json"),
            (server.post("s", "/ballots", b"[" * 5000), 422, "too_deep"),
            (server.post("s" * 300, "/ballots", good), 422, "id_too_long"),
            (server.post("s", "/ballots", [good] * 1001), 413, "too_large"),
            (unfinished(10**9), 413, "too_large"),
            (unfinished(10), 408, "too_slow"),
            (server.post("s", "/examples", {"features": []}), 422, "bad_feature"),
            (server.post("s", "/examples", {"features": [1]}), 504, "no_answer"),
            (server.post("s", "/ballots", [good | {"replaces": "m"}]), 422, "bad_field"),
            (server.post("s", "/ballots", good | {"id": "m", "upsert": True}), 422, "bad_field"),
            (server.post("s", "/ballots", {"retract": "m"}), 422, "bad_field"),
            (server.write("PUT", "s", "/ballots/m", good | {"id": "n"}), 422, "bad_field"),
            (server.write("PUT", "s", "/ballots/m", {"retract": "m"}), 422, "bad_field"),
            (server.write("PUT", "s", "/ballots/m", good, token="no"), 401, "bad_token"),
            (server.write("DELETE", "s", "/ballots/m", token="no"), 401, "bad_token"),
            (server.write("DELETE", "s", "/ballots/"), 422, "bad_field"),
            (server.write("DELETE", "s", "/ballots/%FF"), 400, "not_utf8"),
            (server.post("s", "/changes", {"ban": "v"}, token="no"), 401, "bad_token"),
            (server.post("s", "/changes", {"ban": "v", "hide": "a"}), 422, "bad_change"),
            (server.post("s", "/changes", {"rename": "a"}), 422, "bad_change"),
            (server.post("s", "/changes", {"type": "delete"}), 422, "bad_change"),
            (server.post("s", "/changes", {"hide": ""}), 422, "bad_field"),
            (server.get("s"), 404, "unknown_stream"),
            (server.get("s", "?top=0"), 422, "bad_parameter"),
            (server.get("s", "/history?since=soon"), 422, "bad_time"),
            (server.request("GET", "/api/v1/streams?limit=501"), 422, "bad_parameter"),
            (server.request("GET", "/api/v1/streams/%FF"), 400, "bad_key"),
            (server.request("GET", "/api/v1/events"), 429, "too_many_connections"),
            (server.request("GET", "/api/v2"), 404, "no_route"),
        ]
    assert [(own.status, own.body["reason"]) for own, *_ in cases] == [c[1:] for c in cases]
    assert (cases[2][0].body["index"], pipeline.read("rankings")) == (1, [])
    unanswered = server.post("s", "/changes", {"ban": "v"})
    assert (unanswered.status, "not yet applied" in unanswered.body["detail"]) == (202, True)
    for origin, allowed in ("https://good.example",) * 2, ("https://bad.example", None):
        headers = server.request("GET", "/api/v1/streams", Origin=origin).headers
        assert headers["Access-Control-Allow-Origin"] == allowed
    validate(server.request("GET", "/openapi.json").body)
    assert b'route="ballots",status="401"} 2' in server.request("GET", "/metrics").body
    assert "Traceback" not in server.process.log
    off = Server(pipeline, api_token="").wait_until_ready().post("s", "/ballots", good)
    assert (off.status, off.body["reason"]) == (403, "writes_off")


def test_it_is_ready_only_once_it_has_read_all(pipeline):
    messages = [consensus(f"s{n % 50}", n) for n in range(60_000)]
    pipeline.send("consensus", [(own.stream, encode_output(own)) for own in messages])
    server, statuses = Server(pipeline), set()
    while (answer := server.get("s49")).status != 200:
        statuses.add(answer.status)
    assert (statuses, answer.body["offset"]) == ({503}, 59_999)
    page = server.request("GET", "/api/v1/streams?search=s1&offset=9&limit=5").body
    assert ([own["name"] for own in page["streams"]], page["total"]) == (["s18", "s19"], 11)


def test_stale_and_repeated_messages_are_never_shown(pipeline):
    publish(pipeline, consensus("s", 9), consensus("other", 1))
    server = Server(pipeline).wait_until_ready()
    with closing(listen(server, "stream=s")) as events:
        assert next_event(events)["offset"] == 9
        publish(pipeline, consensus("s", 9), consensus("s", 4), consensus("other", 2))
        publish(pipeline, history("s", 5), history("s", 5), history("s", 3), history("s", 6))
        assert [next_event(events)["offset"] for _ in range(2)] == [5, 6]
        publish(pipeline, consensus("s", 2, partition=1))
        server.wait_for(lambda: server.get("s").body.get("split"), "the split")
        assert server.get("s").body["offset"] == 9
        publish(pipeline, expired("s", 3, partition=1), expired("s", 20))
        assert next_event(events)["type"] == "expired"
        assert server.get("s").status == server.get("s", "/history").status == 404
        assert server.process.stop() == 0


def test_a_client_that_reads_nothing_is_dropped_and_holds_up_no_one(pipeline):
    server = Server(pipeline).wait_until_ready()

    def clients():
        return server.request("GET", "/metrics").body.split(b"\nrankdrift_api_live_connections ")[1]

    with socket.socket() as slow, closing(listen(server, "stream=calm")) as prompt:
        slow.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        host, port = server.address.split(":")
        slow.connect((host, int(port)))
        slow.sendall(b"GET /api/v1/events HTTP/1.1\r\nHost: here\r\n\r\n")
        server.wait_for(lambda: clients().startswith(b"2"), "both clients")
        names = [f"{n:0200}" for n in range(100)]
        flood = (encode_output(history("busy", n, names)) for n in range(1, 500))
        pipeline.send("history", (("busy", value) for value in flood))
        server.wait_for(lambda: clients().startswith(b"1"), "the slow one to be dropped")
        publish(pipeline, consensus("calm", 1))
        assert next_event(prompt)["stream"] == "calm"
