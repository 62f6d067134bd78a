"""`rankdrift streams`."""

from rankdrift.cli.streams.commands import app

__all__ = ["app"]
