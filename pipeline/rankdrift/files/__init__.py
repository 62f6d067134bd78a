"""Reads tables, JSON, `kcat -J` dumps, PGN, BLT and PrefLib as the records of a topic."""

from rankdrift.files.events import FileEvent
from rankdrift.files.options import FileOptions
from rankdrift.files.reading import EventFile, read_events

__all__ = ["EventFile", "FileEvent", "FileOptions", "read_events"]
