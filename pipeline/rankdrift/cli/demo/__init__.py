"""`rankdrift demo`: the whole pipeline and its producers, as real processes."""

from rankdrift.cli.demo.command import demo

__all__ = ["demo"]
