"""`--report`: the web page for a file, with its data inside."""

from contextlib import suppress
from datetime import UTC, datetime
from itertools import compress
from pathlib import Path

from rankdrift.engine.ballots import BallotStream
from rankdrift.engine.mixtures.fitting import check_settings, fit_window
from rankdrift.engine.mixtures.windows import Window
from rankdrift.errors import UsageError
from rankdrift.kafka.follower import Arrival
from rankdrift.messages.outputs import Output, encode_output
from rankdrift.models.mixture import MixtureError
from rankdrift.replay.run import Replay
from rankdrift.replay.sampling import MOST_STREAMS, Samplers
from rankdrift.settings.load import Settings
from rankdrift.web.board import Board
from rankdrift.web.page import document
from rankdrift.web.parts import DRAWN_POINTS, ChartPoint
from rankdrift.web.series import thinned

MOST_FITTED = 5
_HISTORY_BYTES = 128e6
_POINTS_IN_ALL = 4000  # This keeps the file small enough to mail.
_FEWEST_PERIODS = 5
_MOST_INACTIVE = 0.2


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
            self.add(stream.consensus())
        for stream in reversed(ballot_streams[:MOST_FITTED]):
            self._fit(stream)
        found = [results for name in sorted(shown) if (results := board.find(name))]
        views = {results.name: board.view(results) for results in found}
        for stream in ballot_streams:
            view, sampler = views[stream.name], samplers and samplers.of.get(stream)
            # Without periods to show, the axis counts ballots.
            if sampler and len(view.history) < _FEWEST_PERIODS:
                view.history = [
                    ChartPoint(None, sample.events, [*sample.scores], [*sample.scores.values()])
                    for sample in sampler.samples()
                ]
        for view in views.values():
            most = min(DRAWN_POINTS, _POINTS_IN_ALL // len(views))
            kept = thinned([point.events for point in view.history], most)
            view.history = list(compress(view.history, kept))
        data = {
            "file": file.encode(errors="replace").decode(),
            "streams": [results.listing() for results in found],
            "views": list(views.values()),
            "remarks": {},
            "rejected": board.rejections(None),
            "omitted": len(names) - len(shown),
        }
        try:
            path.write_text(document(data), encoding="utf-8", newline="")
        except OSError as error:
            raise UsageError(f"cannot write {path}: {error.strerror}") from None

    def _fit(self, stream: BallotStream) -> None:
        summary = stream.model.summary(1)
        if summary.inactive > _MOST_INACTIVE * summary.items:
            return  # Its camps would only tell early ballots from late ones.
        window = Window.of(stream, self._mixtures.of(stream.name))
        with suppress(MixtureError):  # It may have too few ballots.
            self.add(fit_window(window, datetime.now(UTC)).message)
