"""`rankdrift replay`: the worker's own logic over a file, with no broker."""

from rankdrift.cli.replay.command import replay

__all__ = ["replay"]
