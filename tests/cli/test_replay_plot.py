import json
import random
from itertools import combinations
from types import SimpleNamespace

import pytest

from rankdrift.cli.replay.plot import MOST_DRAWN, moving_mean, replay_figure
from rankdrift.files import FileEvent
from rankdrift.messages.outputs import Drift
from rankdrift.messages.records import Record
from rankdrift.models.tally import Tally
from rankdrift.replay import sampling
from rankdrift.replay.run import Replay
from rankdrift.replay.sampling import Samplers
from rankdrift.settings.load import Settings

ITEMS = list("abcdefg")
FILE = SimpleNamespace(name="file", unit="line", budget=None, ordered=True, listed_features=())


def replayed(messages, kind="rankings"):
    samplers, outputs = Samplers(), []
    records = (
        Record(offset, None, message.get("stream", "s").encode(), json.dumps(message).encode())
        for offset, message in enumerate(messages)
    )
    run = Replay(FILE, Settings(), outputs.append, print, samplers=samplers)
    run.feed((FileEvent(kind, 0, record, record.offset + 1) for record in records), lambda: False)
    return samplers, outputs


def test_ranks_cross_where_the_alert_is_marked():
    samplers, (alert,) = replayed([{"ranking": ITEMS}] * 200 + [{"ranking": ITEMS[::-1]}] * 100)
    _, ranks, errors = replay_figure(samplers, "file").axes
    labels = [text.get_text() for text in ranks.get_legend().get_texts()]
    assert labels == [*ITEMS[::-1], "drift alert"]
    lines = dict(zip(labels, ranks.lines, strict=True))
    assert [lines["a"].get_ydata()[n] for n in (199, -1)] == [1, 7]
    assert list(lines["drift alert"].get_xdata()) == [alert.events]
    error = errors.lines[0].get_ydata()
    assert error[199] == error[-1] == 0 < error[205]


def test_items_that_come_and_go_get_a_row_each():
    eras = [[f"{era}{n}" for n in range(10)] for era in "ab"]
    ballots = [{"ranking": era, "unranked": "below"} for era in eras for _ in range(100)]
    samplers, _ = replayed(ballots)
    _, ranks, _ = replay_figure(samplers, "file").axes
    rows = [label.get_text().split()[-1] for label in ranks.get_yticklabels()]
    cells = dict(zip(rows, ranks.collections[0].get_array(), strict=True))
    assert rows[:5] == eras[1][:5] and ranks.yaxis_inverted()
    assert [cells[item][99] for item in eras[0]] == list(range(1, 11))
    (stream,) = samplers.of
    assert [cells[item][-1] for item in stream.model.predict_one(12)] == list(range(1, 13))
    assert cells["b0"].mask[:100].all()


@pytest.mark.parametrize("items", [4, 14])
def test_a_leader_that_left_gives_up_the_top(items):
    duels = [{"ranking": pair} for pair in combinations(range(items), 2)]
    random.Random(0).shuffle(duels)
    ballots = duels * 10 + [duel for duel in duels if 0 not in duel["ranking"]] * 30
    _, ranks, _ = replay_figure(replayed(ballots)[0], "file").axes
    if items == 4:
        labels = [text.get_text() for text in ranks.get_legend().get_texts()]
        assert labels[:4] == ["1", "2", "3", "0"]
    else:
        rows = [label.get_text() for label in ranks.get_yticklabels()]
        cells = dict(zip(rows, ranks.collections[0].get_array().filled(0), strict=True))
        assert rows[0] == "1. 1"
        assert 1 in cells["0"] and cells["0"][-1] == 0


def test_examples_show_kfc_below_the_constant_ranking():
    examples = [{"features": [n % 2], "ranking": ["x", "y"][:: 1 - n % 2 * 2]} for n in range(100)]
    (axes,) = replay_figure(replayed(examples, "examples")[0], "file").axes
    last = {line.get_label(): line.get_ydata()[-1] for line in axes.lines}
    assert last["KFC"] == 0
    assert last["constant ranking"] >= 0.5


def test_history_is_bounded_and_spans_the_whole_run(monkeypatch):
    monkeypatch.setattr(sampling, "MOST_SAMPLES", 16)
    monkeypatch.setattr(sampling, "MOST_ALERTS", 16)
    (history,) = replayed([{"ranking": ITEMS}] * 1000)[0].of.values()
    assert [sample.events for sample in history.samples()] == [*range(64, 1000, 64), 1000]
    place = {"stream": "s", "topic": "t", "partition": 0, "offset": 0}
    for events in range(1, 1001):
        history.mark(Drift(**place, events=events, ts=None, since_events=0, before=[], pairs=[]))
    assert len(history.alerts) < 16
    assert history.alerts[0][0] < 250
    assert history.alerts[-1][0] == 1000


def test_the_largest_streams_are_drawn(capsys):
    ballots = [{"stream": f"s{n}", "ranking": ITEMS} for n in range(1, 7) for _ in range(n)]
    figure = replay_figure(replayed(ballots)[0], "file")
    assert [panel.get_suptitle() for panel in figure.subfigs[::2]] == [
        f"file, stream s{n}" for n in range(6, 6 - MOST_DRAWN, -1)
    ]
    assert "largest streams" in capsys.readouterr().err


def test_the_error_curve_is_a_moving_mean():
    errors = [1.0] * 30 + [0.0] * 30
    tallies = [Tally(sum(errors[:n]), n, 0) for n in range(1, 61)]
    expected = [sum(errors[max(0, n - 20) : n]) / min(n, 20) for n in range(1, 61)]
    assert moving_mean(tallies) == pytest.approx(expected)


def test_rows_without_an_order_get_a_leaderboard_and_no_history():
    figure = replay_figure(replayed([{"ranking": ITEMS}] * 50)[0], "file", ordered=False)
    (axes,) = figure.axes
    assert [label.get_text().split()[0] for label in axes.get_yticklabels()] == ITEMS
