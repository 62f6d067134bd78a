"""What a replay prints: every message as JSON, or a few lines and a summary for people."""

import sys
from collections import Counter, defaultdict

from rich.console import Console

from rankdrift.cli.describe import MOST_MOVES, describe, ordinal, text_table
from rankdrift.display.words import board_text
from rankdrift.engine.ballots import BallotStream
from rankdrift.engine.examples import UNUSED_FEATURES, ExampleStream
from rankdrift.engine.partition import AnyStream
from rankdrift.messages.outputs import Drift, Output
from rankdrift.messages.times import to_datetime
from rankdrift.models.tally import Tally
from rankdrift.replay.leaderboard import Leaderboard
from rankdrift.replay.run import Replay
from rankdrift.terminal.common import console, counted, plain, print_json

# Rejections are left out because stderr reports them, by line.
MOST_LINES = {
    "prediction": 5,
    "drift": 20,
    "expired": 5,
    "corrected": 5,
    "rejected": 0,
    "history": 0,
    "checked": 0,
}
MOST_ITEMS = 25
_CARRIERS = {"candidates": "record"}
MOST_TABLES = 5
MOST_WEIGHTS = 8
MOST_STREAMS = 30
_UNFOLDED = 10_000  # A width at which no name is folded, so that a file or a pipe gets it whole.


class JsonPrinter:
    def __init__(self, *, live: bool) -> None:
        self._live = live

    def show(self, message: Output) -> None:
        print_json(message)
        if self._live:
            sys.stdout.flush()

    def finish(self, run: Replay, skipped: int) -> None:
        for consensus in run.final_consensuses():
            print_json(consensus)


class TextPrinter:
    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._moved: defaultdict[tuple[str, int, str], set[str]] = defaultdict(set)

    def show(self, message: Output) -> None:
        self._counts[message.type] += 1
        if self._counts[message.type] <= MOST_LINES.get(message.type, sys.maxsize):
            print(describe(message))
            if isinstance(message, Drift):
                moved = self._moved[message.topic, message.partition, message.stream]
                moved.update(shift.item for shift in message.items[:MOST_MOVES])

    def finish(self, run: Replay, skipped: int) -> None:
        for kind, most in MOST_LINES.items():
            if 0 < most < self._counts[kind]:
                print(
                    f"... {counted(self._counts[kind] - most, f'more {kind} message')} (see --json)"
                )
        out = console()
        if not out.is_terminal:
            out.width = _UNFOLDED
        streams = sorted(run.streams(), key=lambda stream: -stream.model.events)
        homes = Counter((stream.source.topic, stream.name) for stream in streams)
        for place, stream in enumerate(streams[:MOST_STREAMS]):
            name = stream.name
            if homes[stream.source.topic, name] > 1:
                name += f" (partition {stream.source.partition})"
            if place < MOST_TABLES and isinstance(stream, BallotStream):
                _print_ballots(out, name, stream, run, self._moved[stream.place])
            elif place < MOST_TABLES and isinstance(stream, ExampleStream):
                _print_examples(out, name, stream, run)
            else:
                _print_line(out, "\n" * (place == MOST_TABLES), _one_line(stream))
        if len(streams) > MOST_STREAMS:
            _print_line(
                out,
                "",
                f"... {counted(len(streams) - MOST_STREAMS, 'smaller stream')} (see --csv)",
            )
        unused = run.counts()[UNUSED_FEATURES]
        if skipped or unused or run.corrections or run.rejections or run.ignored():
            out.print()
        if run.corrections:
            kinds = (f"{count:,} {kind}" for kind, count in run.corrections.most_common())
            _print_line(out, "", f"Corrections: {', '.join(kinds)}")
        if skipped:
            _print_line(out, "", f"Skipped: {counted(skipped, 'row')}")
        if ignored := run.ignored():
            fields = (
                f"`{field}` on {counted(count, _CARRIERS.get(field, 'ballot'))}"
                for field, count in ignored.items()
            )
            _print_line(out, "", f"Ignored as unusable: {', '.join(fields)}")
        if unused:
            _print_line(
                out, "", f"Unused in predictions: {counted(unused, 'feature value')} (see --json)"
            )
        if run.rejections:
            reasons = (f"{count:,} {reason}" for reason, count in run.rejections.most_common())
            _print_line(out, "", f"Rejected: {', '.join(reasons)}")


def _print_ballots(
    out: Console, name: str, stream: BallotStream, run: Replay, moved: set[str]
) -> None:
    """`moved` holds the items that the stream's drift lines named."""
    board = Leaderboard.of(stream)
    sizes = f"{counted(board.events, 'ballot')}, {counted(board.items, 'item')}"
    _print_line(out, "\n", f"{name}: {sizes}, {board.model} model", "bold")
    text = board_text(board, min(MOST_ITEMS, stream.settings.top))
    if text.cells:
        out.print(text_table(text.cells, padding=(0, 0, 0, 2)))
    if text.more:
        _print_line(out, "", f"  ... {text.more:,} more (--csv FILE writes every item)")
    facts: dict[str, str | bool] = {**text.remarks}
    if board.inactive:
        facts["Inactive"] = f"{text.remarks['Inactive']} (see --inactive-after)"
    facts["Error"] = _share(stream.model.error, "of a ballot's pairs, before learning it", run)
    facts["Spread"] = board.theta is not None and f"theta {board.theta:.3g}"
    facts["As of"] = board.ts is not None and f"{to_datetime(board.ts):%Y-%m-%d %H:%M:%S} UTC"
    if run.ordered or board.rho != 1:
        memory = f"about {counted(round(board.effective_events), 'ballot')}"
        facts["Memory"] = memory if board.rho is None else f"{memory} (rho {board.rho:.4g})"
        facts["Drift alerts"] = f"{run.alerts[stream.place]:,}" if stream.settings.alerts else "off"
    facts["After the drift"] = ", ".join(
        f"{record['item']} ends {ordinal(record['rank']) if record['rank'] else record['status']}"
        for record in (board.records() if moved else [])
        if record["item"] in moved
    )
    _print_facts(out, stream, facts)


def _print_examples(out: Console, name: str, stream: ExampleStream, run: Replay) -> None:
    model, names = stream.model, {str(n): feature for n, feature in enumerate(run.listed_features)}
    weights = [f"{names.get(key, key)} {share:.2f}" for key, share in model.feature_weights.items()]
    _print_line(out, "\n", f"{name}: {counted(model.events, 'labelled example')}", "bold")
    facts: dict[str, str | bool] = {
        "KFC error": _share(model.error, "of an example's pairs, before learning it", run),
        "Constant ranking": _share(model.constant_error, "without using the features", run),
        "Feature weights": len(set(model.feature_weights.values())) > 1
        and ", ".join(weights[:MOST_WEIGHTS]) + ", ..." * (len(weights) > MOST_WEIGHTS),
    }
    _print_facts(out, stream, facts)


def _print_facts(out: Console, stream: AnyStream, facts: dict[str, str | bool]) -> None:
    truth = stream.model.truth_error
    facts["Error to truth"] = truth.mean is not None and (
        f"{truth.mean:.2f} pairs (lately {truth.recent:.2f})"
    )
    facts["Repeats dropped"] = stream.repeats > 0 and f"{stream.repeats:,}"
    for label, text in facts.items():
        if text:
            _print_line(out, "", f"  {label + ':':18}{text}")


def _one_line(stream: AnyStream) -> str:
    if isinstance(stream, BallotStream):
        return describe(stream.consensus())
    errors = (
        f"{stream.model.error.mean or 0:.1%}, constant {stream.model.constant_error.mean or 0:.1%}"
    )
    return f"examples {stream.name}: {stream.model.events:,} labelled" + (
        f", error {errors}" if stream.model.error.scored else ""
    )


def _share(tally: Tally, meaning: str, run: Replay) -> str | bool:
    if tally.mean is None:
        return False
    return f"{tally.mean:.1%} {meaning}" + f" (lately {tally.recent:.1%})" * run.ordered


def _print_line(out: Console, before: str, text: str, style: str = "") -> None:
    out.print(before, plain(text, style), sep="", soft_wrap=True)
