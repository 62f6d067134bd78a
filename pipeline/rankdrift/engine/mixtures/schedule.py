"""What the refit worker knows of one partition: which streams are due a fit, and their last one.

`now` is always a reading of the caller's monotonic clock, in seconds.
"""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from rankdrift.engine.mixtures.fitting import Fitted
from rankdrift.engine.mixtures.windows import Snapshot, Windows
from rankdrift.messages.outputs import Expired, Mixture, Moved
from rankdrift.messages.records import Record


@dataclass
class StreamFits:
    """One stream's last good mixture, and the state of its refits."""

    message: Mixture | None = None
    held_out_log_likelihood: float | None = None
    fit_seconds: float | None = None
    next_id: int = 1
    """Above every id used so far, so that a new camp does not inherit a vanished one's."""
    tried_offset: int = -1
    tried_at: float = -math.inf
    failed: bool = False
    due_since: float | None = None
    """When a newer mixture fell, or will fall, due. None while the last one is current."""

    def overdue_seconds(self, now: float) -> float:
        due_since = self.due_since
        return 0.0 if due_since is None else max(now - due_since, 0.0)

    def keep(self, message: Mixture) -> None:
        self.message = message
        self.next_id = max([self.next_id, *(camp.id + 1 for camp in message.components)])


class Schedule:
    """Nothing is due until the windows have reached `end` and earlier mixtures are recalled."""

    def __init__(self, windows: Windows, start: int, end: int, same_settings: bool) -> None:
        self.windows = windows
        self.position = self._start = start
        self.end = self.newest_end = end
        self.recalled = False
        self.fits: dict[str, StreamFits] = {}
        self._same_settings = same_settings
        self._changed: dict[str, None] = {}
        self._ended: dict[str, Expired] = {}

    @property
    def ready(self) -> bool:
        return self.recalled and self.position >= self.end

    def add(self, records: Iterable[Record]) -> None:
        windows = self.windows
        for output in windows.apply(records):  # the worker alone publishes rejections
            if isinstance(output, Expired):
                self._ended[output.stream] = output
        self.position = max(self.position, windows.position)
        self._changed |= dict.fromkeys(sorted(window.name for window in windows.touched))
        windows.touched.clear()

    def recall(self, published: Mapping[str, Mixture]) -> None:
        """Resume from the mixtures published earlier. Under other settings, none is current."""
        for stream, message in published.items():
            fits = self.fits[stream] = StreamFits()
            fits.keep(message)
            fits.tried_offset = message.offset if self._same_settings else -1
        self.recalled = True

    def due(self, now: float) -> list[str]:
        """The streams that changed since their last fit, and whose period has passed."""
        due = []
        for stream in list(self._changed):
            window = self.windows.streams.get(stream)
            if window is None:
                del self._changed[stream]
                continue
            fits = self.fits.setdefault(stream, StreamFits())
            if window.offset == fits.tried_offset:
                del self._changed[stream]
                continue
            due_at = max(fits.tried_at + window.mixture.refit_seconds, now)
            fits.due_since = due_at if fits.due_since is None else fits.due_since
            if due_at <= now:
                due.append(stream)
        return due

    def begin(self, stream: str, now: float) -> Snapshot:
        snapshot, fits = self.windows.snapshot(stream), self.fits[stream]
        fits.tried_offset, fits.tried_at = snapshot.offset, now
        return snapshot

    def is_current(self, stream: str, fits: StreamFits) -> bool:
        """False if the stream has ended since these fits began, though it may be back."""
        return stream not in self._ended and self.fits.get(stream) is fits

    def finish(self, stream: str, fitted: Fitted | None, seconds: float) -> None:
        """Note a fit that needs no repeating. None says that there were too few ballots."""
        fits = self.fits[stream]
        fits.failed, fits.due_since = False, None
        if fitted is not None:
            fits.keep(fitted.message)
            fits.held_out_log_likelihood, fits.fit_seconds = fitted.held_out_log_likelihood, seconds

    def redo(self, stream: str) -> None:
        if stream in self.fits:
            self.fits[stream].tried_offset = -1
            self._changed[stream] = None

    def expire(self) -> list[str]:
        """Forget the streams that have ended. Returns those whose mixture is to be withdrawn."""
        withdrawn, ended, self._ended = [], self._ended, {}
        for stream, end in ended.items():
            fits = self.fits.get(stream)
            if fits and fits.message and fits.message.offset > end.offset:
                continue  # it has since begun again
            self.fits.pop(stream, None)
            self._changed[stream] = None
            # Its mixture may be one from before it moved here.
            withdrawn += [] if isinstance(end, Moved) else [stream]
        for stream in self.fits.keys() - self.windows.streams.keys():
            message = self.fits[stream].message
            # Lacking a window is not enough: retention may have deleted a live stream's ballots.
            if message is None or message.offset < self.windows.floor_of(stream):
                del self.fits[stream]
                withdrawn += [stream] if message else []
        return withdrawn

    def rebuild_from(self) -> int:
        """Where a successor must start reading to hold the same windows."""
        # From later on, a refused stream could take another's place, or an ending be missed.
        if self.windows.overflowed or self._ended:
            return self._start
        windows = self.windows.streams.values()
        return min((window.rebuild_from() for window in windows), default=self.position)
