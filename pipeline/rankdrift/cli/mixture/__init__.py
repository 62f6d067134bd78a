"""`rankdrift mixture`: one mixture fit for each stream of a file."""

from rankdrift.cli.mixture.command import mixture

__all__ = ["mixture"]
