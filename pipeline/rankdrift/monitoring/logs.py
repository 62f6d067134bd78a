"""Logging for the long-running processes, as text or as JSON Lines, on stderr."""

import json
import logging
import re
from datetime import UTC, datetime

from rankdrift.settings.service import ServiceSettings

_REPEAT_SECONDS = 30


def _time(record: logging.LogRecord) -> str:
    time = datetime.fromtimestamp(record.created, UTC)
    return time.isoformat(timespec="milliseconds").replace("+00:00", "Z")


class _TextFormatter(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        # Escaped, so that a stream's name cannot forge a line or drive a terminal.
        message = "".join(c if c.isprintable() else repr(c)[1:-1] for c in record.message)
        return f"{_time(record)} {record.levelname} {record.name}: {message}"


class _JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": _time(record),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
        }
        if record.exc_info:
            entry["exception"] = self.formatException(record.exc_info)
        return json.dumps(entry)


class _DropRepeats(logging.Filter):
    """Drops repeated lines from the Kafka clients, which log an outage many times a second."""

    def __init__(self) -> None:
        super().__init__()
        self._seen: set[str] = set()
        self._since = 0.0

    def filter(self, record: logging.LogRecord) -> bool:
        if not record.name.startswith(("librdkafka", "aiokafka")):
            return True
        if record.created - self._since > _REPEAT_SECONDS:
            self._seen, self._since = set(), record.created
        text = re.sub(r"\d+ ?ms", "", record.getMessage())
        is_new = text not in self._seen
        self._seen.add(text)
        return is_new


def configure_logging(settings: ServiceSettings) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonFormatter() if settings.log_format == "json" else _TextFormatter())
    handler.addFilter(_DropRepeats())
    level = logging.getLevelNamesMapping()[settings.log_level.upper()]
    # Libraries never go below INFO: aiokafka's debug lines hold SASL exchanges.
    libraries = logging.INFO if level == logging.DEBUG else max(level, logging.WARNING)
    logging.basicConfig(handlers=[handler], level=libraries, force=True)
    logging.getLogger("rankdrift").setLevel(level)
    logging.captureWarnings(True)
