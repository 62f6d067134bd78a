"""How the long-running commands are told to stop."""

import signal
from collections.abc import Callable


def on_stop_signals(action: Callable[[], None]) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: action())
