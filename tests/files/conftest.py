import json
from types import SimpleNamespace

import pytest

from rankdrift.errors import UsageError
from rankdrift.files import FileOptions, read_events


@pytest.fixture
def read(tmp_path):
    """Read text or bytes as a file; give its events, their messages and rankings, and warnings."""

    def read(content, name="input", mapped_by=None, **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        warnings = []
        file = read_events(path, FileOptions(**options), warnings.append, mapped_by)
        events = list(file) if file.ordered else sorted(file, key=lambda event: event.line)
        messages = [_message(event.record.value) for event in events]
        return SimpleNamespace(
            file=file,
            events=events,
            values=[event.record.value for event in events],
            keys=[event.record.key for event in events],
            lines=[event.line for event in events],
            messages=messages,
            rankings=[message.get("ranking") for message in messages],
            warnings=[warning.removeprefix(str(path)).lstrip(",: ") for warning in warnings],
        )

    return read


@pytest.fixture
def refusal(read):
    """The message with which a file is refused."""

    def refusal(content, name="input", **options):
        with pytest.raises(UsageError) as caught:
            read(content, name, **options)
        return str(caught.value)

    return refusal


def _message(value):
    try:
        return dict(json.loads(value))
    except (TypeError, ValueError, RecursionError):
        return {}
