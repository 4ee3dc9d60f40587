"""A service's log: one JSON object a line, with no credentials in it."""

import json
import logging
import re
import time
from datetime import UTC, datetime

_CREDENTIALS = re.compile(r"(?<=://)[^\s\"/]*:[^\s\"]*(?=@)|(?<=://)[^\s\"/]+(?=@)|(?<=trk_)[\w-]+")
_FORGET_S = 90


def masked(text: str) -> str:
    """Without tokens, and without what URLs have before their host."""
    return _CREDENTIALS.sub("***", text)


class JsonLines(logging.Formatter):
    def __init__(self, service: str) -> None:
        super().__init__()
        self._service = service

    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "service": self._service,
            "logger": record.name,
            "message": masked(record.getMessage()),
        }
        if record.exc_info:
            entry["traceback"] = masked(self.formatException(record.exc_info))
        return json.dumps(entry)


class SaidOnce(logging.Filter):
    """Drops a warning or an error for as long as it keeps coming."""

    def __init__(self) -> None:
        super().__init__()
        self._last_at: dict[str, float] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        if record.levelno < logging.WARNING:
            return True
        now, message = time.monotonic(), record.getMessage()
        recent = {each: at for each, at in self._last_at.items() if now - at < _FORGET_S}
        self._last_at = recent | {message: now}
        return message not in recent


def log_as_json(service: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonLines(service))
    handler.addFilter(SaidOnce())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    logging.getLogger("testrack").setLevel(logging.INFO)
