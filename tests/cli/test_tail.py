import json

from tests.web.messages import consensus, expired, history
from tests.web.test_api import publish


def test_current_prints_each_live_streams_latest_and_exits(pipeline):
    publish(pipeline, consensus("b", 1), consensus("gone", 2), consensus("a", 3), consensus("b", 9))
    publish(pipeline, consensus("b", 5), expired("gone", 10), history("a", 1), history("a", 2))

    def printed(kind):
        lines = pipeline.run("tail", kind, "--current", "--json", check=True).stdout.splitlines()
        return [(own["stream"], own["offset"]) for own in map(json.loads, lines)]

    assert printed("consensus") == [("a", 3), ("b", 9)]
    assert printed("history") == [("a", 1), ("a", 2)]


def test_a_stream_that_was_never_seen_is_named(pipeline):
    publish(pipeline, consensus("lunch", 1))
    done = pipeline.run("tail", "consensus", "--current", "--stream", "lnuch")
    assert (done.returncode, "nothing of a stream 'lnuch'" in done.stderr) == (1, True)
    waiting = pipeline.start("tail", "consensus", "--stream", "lnuch", "--count", 1)
    waiting.wait_for_log("nothing of a stream 'lnuch' so far")
    publish(pipeline, consensus("lnuch", 2))
    assert waiting.popen.wait(60) == 0
