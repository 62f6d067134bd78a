"""Logging for the long-running processes, as text or as JSON Lines, on stderr."""

import json
import logging
from datetime import UTC, datetime

from rankdrift.settings.service import ServiceSettings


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


def configure_logging(settings: ServiceSettings) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonFormatter() if settings.log_format == "json" else _TextFormatter())
    level = logging.getLevelNamesMapping()[settings.log_level.upper()]
    # Libraries never go below INFO: aiokafka's debug lines hold SASL exchanges.
    libraries = logging.INFO if level == logging.DEBUG else max(level, logging.WARNING)
    logging.basicConfig(handlers=[handler], level=libraries, force=True)
    logging.getLogger("rankdrift").setLevel(level)
    logging.captureWarnings(True)
