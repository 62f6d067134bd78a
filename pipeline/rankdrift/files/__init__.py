"""Reads JSON Lines, `kcat -J` dumps, PrefLib and CSV files as the records a topic would hold."""

from rankdrift.files.events import FileEvent
from rankdrift.files.options import FileOptions
from rankdrift.files.reading import EventFile, read_events

__all__ = ["EventFile", "FileEvent", "FileOptions", "read_events"]
