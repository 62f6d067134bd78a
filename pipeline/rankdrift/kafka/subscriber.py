"""Follows rankdrift's outputs as typed messages, without repeats or stale ones."""

from collections.abc import Iterator
from pathlib import Path
from typing import Generic, Literal, Self, TypeVar

from rankdrift.kafka.follower import Follower
from rankdrift.kafka.topics import OUTPUTS
from rankdrift.messages.outputs import Expired, Output
from rankdrift.settings.load import load_settings

M = TypeVar("M", bound=Output)


class Subscriber(Generic[M]):
    """Yields messages of the given types, each once and never an older one after a newer.

        with Subscriber(Consensus, Drift, brokers="127.0.0.1:9092") as messages:
            for message in messages:
                ...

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
        tags = {"consensus" if t is Expired else str(t.__struct_config__.tag) for t in types}
        shorts = [OUTPUTS[tag] for tag in tags]
        tails = dict.fromkeys(shorts, 0) if start == "latest" else {}
        self._follower = Follower(connection, shorts, tails, stream)

    def poll(self, timeout: float = 1.0) -> list[M]:
        """A list of the new messages, which may be empty. Waits up to `timeout` seconds."""
        arrivals = filter(None, map(self._follower.read, self._follower.fetch(timeout)))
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
