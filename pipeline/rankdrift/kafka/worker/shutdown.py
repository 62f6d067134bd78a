"""Whether the worker is to stop, and why."""

from collections.abc import Iterator
from contextlib import contextmanager


class Shutdown:
    def __init__(self) -> None:
        self.requested = False
        self.failure: Exception | None = None
        """The first one. After it, state may be half changed and must not be saved."""

    def request(self) -> None:
        self.requested = True

    @contextmanager
    def on_error(self) -> Iterator[None]:
        """Stop on any error. Faust would log it and go on, without the record or the state."""
        try:
            yield
        except Exception as error:
            self.failure = self.failure or error
            self.request()
