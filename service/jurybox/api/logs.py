"""Logs as one JSON object a line. They never hold the user's rows."""

import logging
import traceback
from datetime import UTC, datetime
from typing import Any, override

import orjson

from jurybox.processes.warm import Crash

logger = logging.getLogger("jurybox")


class JsonLines(logging.Formatter):
    """A record's `fields` become keys of its line."""

    @override
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC),
            "level": record.levelname.lower(),
            "message": record.getMessage(),
            **getattr(record, "fields", {}),
        }
        if record.exc_info and (error := record.exc_info[1]):
            # Most errors' messages quote a value.
            line["error"] = str(error) if isinstance(error, Crash) else type(error).__name__
            line["trace"] = "".join(traceback.format_tb(error.__traceback__))
        return orjson.dumps(line, default=str).decode()


CONFIGURATION: dict[str, Any] = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"json": {"()": JsonLines}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "json"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {"jurybox": {"level": "INFO"}, "uvicorn.error": {"level": "INFO"}},
}
