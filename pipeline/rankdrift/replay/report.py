"""`--report`: the web page for a file, with its data inside."""

from datetime import UTC, datetime
from itertools import compress
from pathlib import Path

from msgspec.structs import astuple

from rankdrift.engine.ballots import BallotStream
from rankdrift.engine.mixtures.fitting import check_settings, fit_window
from rankdrift.engine.mixtures.windows import Window
from rankdrift.engine.standings import standings_pages
from rankdrift.errors import UsageError
from rankdrift.kafka.follower import Arrival
from rankdrift.messages.outputs import MAX_OUTPUT_BYTES, Output, Rejected, encode_output, fit_output
from rankdrift.messages.times import to_milliseconds
from rankdrift.models.mixture import MixtureError
from rankdrift.replay.run import Replay
from rankdrift.replay.sampling import MOST_STREAMS, Samplers
from rankdrift.settings.load import Settings
from rankdrift.web.board import Board, View
from rankdrift.web.item_history import FEWEST_POINTS, ItemPoint
from rankdrift.web.page import document
from rankdrift.web.parts import ChartPoint
from rankdrift.web.series import thinned
from rankdrift.web.streams import StreamResults

MOST_FITTED = 5
_HISTORY_BYTES = 128e6
_POINTS_IN_ALL, _ITEM_POINTS_IN_ALL = 4000, 40_000  # These keep the file small enough to mail.
_FEWEST_PERIODS = 5
_MOST_INACTIVE = 0.2
_TOO_SMALL = f"A report fits camps only for its {MOST_FITTED} largest streams."
_TOO_CHANGED = (
    f"None were looked for. Over {_MOST_INACTIVE:.0%} of the items are no longer active, so camps "
    "would only tell early ballots from late ones."
)


class Report:
    """Takes a replay's messages, as `serve` takes the topics', and fits camps as `refit` does."""

    def __init__(self, settings: Settings) -> None:
        check_settings(settings.mixtures)
        self._board, self._mixtures = Board(_HISTORY_BYTES), settings.mixtures

    def add(self, message: Output) -> None:
        self._board.add(Arrival(message, encode_output(message)))

    def write(self, path: Path, file: str, run: Replay, samplers: Samplers | None) -> None:
        board, streams = self._board, sorted(run.streams(), key=lambda s: -s.model.events)
        names = list(dict.fromkeys(stream.name for stream in streams))
        shown = names[:MOST_STREAMS]
        ballot_streams = [s for s in streams if isinstance(s, BallotStream) and s.name in shown]
        for stream in ballot_streams:
            consensus, _ = fit_output(stream.consensus(), MAX_OUTPUT_BYTES)
            self.add(consensus)
            for page in () if consensus.complete else standings_pages(stream, MAX_OUTPUT_BYTES):
                self.add(page)
        no_camps = {stream.name: _TOO_SMALL for stream in ballot_streams[MOST_FITTED:]}
        for stream in reversed(ballot_streams[:MOST_FITTED]):
            no_camps[stream.name] = self._fit(stream)
        found = [results for name in sorted(shown) if (results := board.find(name))]
        views = {results.name: board.view(results) for results in found}
        _choose_points(views, ballot_streams, samplers)
        # The list of rejections links to their streams, even those in which nothing has counted.
        rejected = board.rejections(None)
        for name in sorted({entry.stream for entry in rejected if entry.stream} - {*names}):
            views[name] = board.view(StreamResults(name))
        cited = {_place(entry) for view in views.values() for entry in view.rejected}
        cited.update(map(_place, rejected))
        data = {
            "file": file.encode(errors="replace").decode(),
            "streams": [results.listing() for results in found],
            "views": list(views.values()),
            "items": _items_of(found),
            "no_camps": no_camps,
            "rejected": rejected,
            "lines": {_place(e): line for e, line in run.rejected_lines if _place(e) in cited},
            "omitted": len(names) - len(shown),
        }
        try:
            path.write_text(document(data), encoding="utf-8", newline="")
        except OSError as error:
            raise UsageError(f"cannot write {path}: {error.strerror}") from None

    def _fit(self, stream: BallotStream) -> str:
        """Returns why it has no camps, or nothing if it has."""
        summary = stream.model.summary(1)
        if summary.inactive > _MOST_INACTIVE * summary.items:
            return _TOO_CHANGED
        window = Window.of(stream, self._mixtures.of(stream.name))
        try:
            self.add(fit_window(window, datetime.now(UTC)).message)
        except MixtureError as error:
            return f"None could be fitted: {error}."
        return ""


def _choose_points(
    views: dict[str, View], streams: list[BallotStream], samplers: Samplers | None
) -> None:
    """Where a stream has too few periods to show, its axis counts ballots.

    Rows that have no order have no `samplers`, and no past.
    """
    for stream in streams:
        view, sampler = views[stream.name], samplers and samplers.of.get(stream)
        if samplers is None:
            view.history = []
        elif sampler and len(view.history) < _FEWEST_PERIODS:
            view.history = [
                ChartPoint(None, sample.events, [*sample.scores], [*sample.scores.values()])
                for sample in sampler.samples()
            ]
    for view in views.values():
        kept = thinned([point.events for point in view.history], _POINTS_IN_ALL // len(views))
        view.history = list(compress(view.history, kept))


def _items_of(streams: list[StreamResults]) -> dict[str, object]:
    """What the routes under `/items` would answer, with shorter histories."""
    parts = {stream.name: part for stream in streams if (part := stream.shown())}
    boards = {name: found for name, part in parts.items() if (found := part.standings())}
    count = sum(len(found.items) for found in boards.values())
    most = max(_ITEM_POINTS_IN_ALL // max(count, 1), FEWEST_POINTS)

    def packed(points: list[ItemPoint]) -> list[tuple[int, float, int | None]]:
        every = [
            (to_milliseconds(ts), round(score, 3), rank) for ts, score, rank in map(astuple, points)
        ]
        return [*compress(every, thinned([point[0] for point in every], most))]

    items: dict[str, object] = {}
    for name, found in boards.items():
        rows = found.rows(positions := range(len(found.items)))
        histories = {item: packed(past) for item, past in parts[name].item_pasts(rows).items()}
        items[name] = {"rows": rows, "histories": histories, "csv": "".join(found.csv(positions))}
    return items


def _place(rejected: Rejected) -> str:
    return f"{rejected.topic} {rejected.partition} {rejected.offset}"
