import json
import signal

import psutil
from rich.console import Console

from rankdrift.cli.demo.view import draw
from rankdrift.demo.state import EXAMPLES, DemoState
from rankdrift.messages.outputs import Prediction
from support.processes import gone, http_get, wait_until


def test_the_demo_publishes_every_kind_of_result_and_ctrl_c_ends_it_all(spawn):
    demo = spawn("rankdrift", "demo", "--json")
    for kind in ("consensus", "prediction", "mixture", "drift"):
        demo.wait_for_log(f'"type":"{kind}"', 200)
    page = demo.wait_for_log(r"Page: (\S+)", 200)[1]
    demo.wait_for(
        lambda: '"ranking"' in http_get(f"{page}api/v1/streams/demo-arena/history")[1],
        "history",
        200,
    )
    demo.wait_for(lambda: '"state":"live"' in http_get(f"{page}api/v1/status")[1], "a live status")
    children = psutil.Process(demo.popen.pid).children(recursive=True)
    assert len(children) == 7

    assert demo.stop(signal.SIGINT) == 0

    assert all(map(gone, children))
    broker, *rest = demo.log.splitlines()
    assert "keeps nothing" in broker
    messages = [json.loads(line) for line in rest if not line.startswith(("Metrics: ", "Page: "))]
    assert len(messages) == len(rest) - 2
    assert "rejected" not in {message["type"] for message in messages}


def test_the_view_shows_true_and_learned_orders_and_a_kill_leaves_no_process(spawn):
    demo = spawn("rankdrift", "demo")
    demo.wait_for_log(r"true +(\w+ > ){6}\w+.*\n.*learned +(\w+ > ){6}\w+.*\n.*pairs from the", 200)
    children = psutil.Process(demo.popen.pid).children(recursive=True)
    demo.stop(signal.SIGKILL)
    assert wait_until(lambda: all(map(gone, children)), "the children to end")


def view_of_prediction(ranking):
    state = DemoState("note")
    place = {"stream": EXAMPLES, "topic": "t", "partition": 0, "offset": 0}
    state.note(Prediction(**place, id=None, ranking=ranking, distance=0))
    console = Console(width=80)
    with console.capture() as capture:
        console.print(draw(state))
    return capture.get()


def test_the_view_shows_names_as_text():
    assert r"[bold]a > \x1b[2J" in view_of_prediction(["[bold]a", "\x1b[2J"])


def test_an_empty_prediction_is_not_shown_as_a_right_one():
    assert "0 off" not in view_of_prediction([])
