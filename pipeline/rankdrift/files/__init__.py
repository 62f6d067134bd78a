"""Reads tables, JSON, `kcat -J` dumps and PrefLib files as the records that a topic would hold."""

from rankdrift.files.events import FileEvent
from rankdrift.files.options import FileOptions
from rankdrift.files.reading import EventFile, read_events

__all__ = ["EventFile", "FileEvent", "FileOptions", "read_events"]
