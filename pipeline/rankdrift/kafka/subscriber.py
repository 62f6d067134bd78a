"""Follows rankdrift's outputs as typed messages, without repeats or stale ones."""

from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Generic, Literal, Self, TypeVar

from rankdrift.kafka.follower import Arrival, Follower, Withdrawn
from rankdrift.kafka.topics import OUTPUTS
from rankdrift.messages.outputs import RESET_OFFSET, Consensus, Expired, Output, Standings
from rankdrift.messages.standings import PageCollector, joined, standings_in
from rankdrift.settings.load import load_settings

M = TypeVar("M", bound=Output)


def topics_of(tags: Collection[str]) -> set[str]:
    """The short names of the topics that must be read for messages of these types."""
    also = ["consensus"] if "standings" in tags else []
    return {OUTPUTS["consensus" if tag == "expired" else tag] for tag in [*tags, *also]}


class WholeStandings:
    """Gives every stream's standings as one message, from its consensus or from its pages."""

    def __init__(self) -> None:
        self._collectors: dict[tuple[object, ...], PageCollector[Standings]] = {}

    def among(self, arrivals: Iterable[Arrival]) -> Iterator[Arrival]:
        """The same arrivals, but with whole standings in place of pages."""
        for arrival in arrivals:
            message, _, source = arrival
            key = message.stream, message.partition, source
            if not isinstance(message, Standings):
                yield arrival
            match message:
                case Consensus(complete=True) | Standings():
                    page = standings_in(message) if isinstance(message, Consensus) else message
                    if pages := self._collectors.setdefault(key, PageCollector()).add(page, page):
                        yield Arrival(joined(pages), b"", source)
                case Withdrawn(of="standings"):
                    self._collectors.pop(key, None)
                case Expired():
                    # Two topics are read side by side, so its pages may be older or newer.
                    collector = self._collectors.setdefault(key, PageCollector())
                    reset = message.offset == RESET_OFFSET
                    collector.offset = -1 if reset else max(collector.offset, message.offset)


class Subscriber(Generic[M]):
    """Yields messages of the given types, each once and never an older one after a newer.

        with Subscriber(Consensus, Drift, brokers="127.0.0.1:9092") as messages:
            for message in messages:
                ...

    `Standings` come whole, for streams of every size, and never as pages.
    Ask for `Expired` as well to learn when a stream is deleted or expires. `start` is "earliest"
    for all that the topics hold, or "latest" for what comes from now on. Connection settings
    that are not given come from `RANKDRIFT_*` variables and the `config` file. It joins no
    group and stores no position.
    """

    def __init__(
        self,
        *types: type[M],
        stream: str | None = None,
        start: Literal["earliest", "latest"] = "earliest",
        brokers: str | None = None,
        prefix: str | None = None,
        config: str | Path | None = None,
    ) -> None:
        if not types or not all(isinstance(t, type) and issubclass(t, Output) for t in types):
            raise TypeError("name the message types to follow, as in Subscriber(Consensus, Drift)")
        if start not in ("earliest", "latest"):
            raise ValueError(f"start is 'earliest' or 'latest', not {start!r}")
        path = None if config is None else Path(config)
        connection = load_settings(path, brokers=brokers, prefix=prefix).connection
        self._types = types
        self._whole = WholeStandings() if Standings in types else None
        shorts = topics_of([str(kind.__struct_config__.tag) for kind in types])
        tails = dict.fromkeys(shorts, 0) if start == "latest" else {}
        self._follower = Follower(connection, shorts, tails, stream)

    def poll(self, timeout: float = 1.0) -> list[M]:
        """A list of the new messages, which may be empty. Waits up to `timeout` seconds."""
        read = filter(None, map(self._follower.read, self._follower.fetch(timeout)))
        arrivals = self._whole.among(read) if self._whole else read
        return [message for message, _, _ in arrivals if isinstance(message, self._types)]

    def close(self) -> None:
        """Disconnect. A `with` block does so too."""
        self._follower.close()

    def __iter__(self) -> Iterator[M]:
        while True:
            yield from self.poll(0.25)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
