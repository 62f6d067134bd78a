"""What the refit worker knows of one partition: which streams are due a fit, and their last one.

`now` is always a reading of the caller's monotonic clock, in seconds.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from rankdrift.engine.ballots import BallotStream
from rankdrift.engine.mixtures.fitting import Fitted
from rankdrift.engine.mixtures.windows import Window
from rankdrift.engine.partition import Partition
from rankdrift.messages.outputs import Expired, Mixture, Moved
from rankdrift.messages.records import Record, count_before
from rankdrift.settings.load import Settings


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
    lost_ballots: bool = False
    """Whether retention deleted ballots of the stream that no checkpoint holds."""

    def overdue_seconds(self, now: float) -> float:
        due_since = self.due_since
        return 0.0 if due_since is None else max(now - due_since, 0.0)

    def keep(self, message: Mixture) -> None:
        self.message = message
        self.next_id = max([self.next_id, *(camp.id + 1 for camp in message.components)])


class Schedule:
    """Follows a partition as a worker does. Nothing is due until it has been read up to `end`."""

    def __init__(self, engine: Partition, settings: Settings, end: int = 0) -> None:
        self.engine = engine
        self.position = engine.position
        """How far the partition has been read. Of those records, the `waiting` are not applied."""
        self.waiting: list[Record] = []
        self.end = self.newest_end = end
        self.fits: dict[str, StreamFits] = {}
        self._settings = settings.mixtures
        self._changed = dict.fromkeys(engine.streams)
        self._ended: dict[str, Expired] = {}
        self._elsewhere: dict[str, Mixture] = {}

    @property
    def ready(self) -> bool:
        return (self.waiting[0].offset if self.waiting else self.position) >= self.end

    @property
    def busy(self) -> bool:
        return bool(self.waiting or self.engine.rewinding)

    def step(self) -> None:
        """Apply the waiting records that need no rewind, and take a short step in any rewind."""
        engine = self.engine
        for output in engine.apply(self.waiting, until_rewind=True):  # The workers publish these.
            if isinstance(output, Expired):
                self._ended[output.stream] = output
        del self.waiting[: count_before(self.waiting, engine.position)]
        engine.catch_up()
        self._changed |= dict.fromkeys(sorted(stream.name for stream in engine.touched))
        engine.touched.clear()

    def recall(self, published: Iterable[Mixture], *, same_settings: bool) -> None:
        """Resume from the mixtures published earlier. Under other settings, none is current."""
        for message in published:
            if message.partition != self.engine.number:
                self._elsewhere[message.stream] = message
                continue
            tried = message.offset if same_settings else -1
            fits = self.fits[message.stream] = StreamFits(tried_offset=tried)
            fits.keep(message)

    def note_loss(self, start: int) -> None:
        """Retention has deleted some unread records, from this offset on."""
        for fits in self.fits.values():
            fits.lost_ballots |= fits.message is not None and fits.message.offset >= start

    def due(self, now: float) -> list[str]:
        """The streams that changed since their last fit, and whose period has passed."""
        due = []
        for name in list(self._changed):
            stream = self.engine.streams.get(name)
            if stream is None:
                del self._changed[name]
                continue
            fits = self.fits.setdefault(name, StreamFits())
            if stream.moved_from and not fits.message and name in self._elsewhere:
                fits.keep(self._elsewhere[name])  # Its camps keep their ids.
            if stream.last_offset == fits.tried_offset:
                del self._changed[name]
                continue
            due_at = max(fits.tried_at + self._settings.of(name).refit_seconds, now)
            fits.due_since = due_at if fits.due_since is None else fits.due_since
            if due_at <= now:
                due.append(name)
        self._elsewhere.clear()
        return due

    def can_fit(self, name: str) -> bool:
        return name in self.engine.streams and not self.engine.streams[name].rewinding

    def begin(self, name: str, now: float) -> Window:
        window, fits = Window.of(self._stream(name), self._settings.of(name)), self.fits[name]
        window.incomplete |= fits.lost_ballots
        fits.tried_offset, fits.tried_at = window.offset, now
        return window

    def awaits_ballots(self, window: Window) -> bool:
        """Whether the last mixture should stay, as the journal is still filling up after a loss.

        It stays until the window has half as many ballots, so intervals widen by 41% at most.
        A journal that has been cut may never grow that far, so it is not waited for.
        """
        stream, fits = self._stream(window.stream), self.fits[window.stream]
        if fits.message is None or stream.journaled.ballots.dropped:
            return False
        replaced = fits.message.offset < stream.epoch and not stream.moved_from
        if replaced and not fits.lost_ballots:
            return False
        wanted = min(fits.message.rankings, window.settings.window_ballots) / 2
        return window.held < min(wanted, stream.journaled.most_ballots) and window.short

    def is_current(self, name: str, fits: StreamFits) -> bool:
        """False if the stream has ended since these fits began, though it may be back."""
        return name not in self._ended and self.fits.get(name) is fits

    def finish(self, name: str, fitted: Fitted | None, seconds: float) -> None:
        """Note a fit that needs no repeating. None says that there were too few ballots."""
        fits = self.fits[name]
        fits.failed, fits.due_since = False, None
        if fitted is not None:
            fits.keep(fitted.message)
            fits.held_out_log_likelihood, fits.fit_seconds = fitted.held_out_log_likelihood, seconds

    def redo(self, name: str) -> None:
        if name in self.fits:
            self.fits[name].tried_offset = -1
            self._changed[name] = None

    def note_end(self, end: Expired) -> None:
        self._ended[end.stream] = end

    def expire(self) -> list[str]:
        """Forget the streams that have ended. Returns those whose mixture is to be withdrawn."""
        withdrawn, ended, self._ended = [], self._ended, {}
        for name, end in ended.items():
            fits = self.fits.get(name)
            if fits and fits.message and fits.message.offset > end.offset:
                continue  # It has since begun again.
            self.fits.pop(name, None)
            self._changed[name] = None
            # Its mixture may be one from before it moved here.
            withdrawn += [] if isinstance(end, Moved) else [name]
        for name in self.fits.keys() - self.engine.streams.keys():
            message = self.fits[name].message
            # Its absence is not enough: retention may have deleted a live stream's ballots.
            if message is None or message.offset < self.engine.floor_of(name):
                del self.fits[name]
                withdrawn += [name] if message else []
        return withdrawn

    def window_ballots(self) -> int:
        """About how many ballots the windows hold, before `window_age`. Any thread may ask."""
        return sum(
            min(stream.journaled.ballots.held, self._settings.of(stream.name).window_ballots)
            for stream in list(self.engine.streams.values())
            if isinstance(stream, BallotStream)
        )

    def _stream(self, name: str) -> BallotStream:
        stream = self.engine.streams[name]
        assert isinstance(stream, BallotStream)
        return stream
