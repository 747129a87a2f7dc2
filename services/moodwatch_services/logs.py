"""A server's log. It shows where an error came from, but not its message, which may quote a record."""

import logging
import sys
import traceback
from types import TracebackType

from moodwatch.errors import MoodwatchError

log = logging.getLogger(__name__)

_MOST_CAUSES = 5


class _DiscreetFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        error = record.exc_info[1] if record.exc_info else None
        if error and not record.name.startswith("moodwatch"):
            record.msg, record.args = "an unforeseen error", None  # libraries repeat the message here
        return super().format(record)

    def formatException(self, exc_info: "logging._SysExcInfoType") -> str:
        parts, error = list[str](), exc_info[1]
        while error is not None and len(parts) < _MOST_CAUSES:
            name = (
                f"{type(error).__name__}: {error}"
                if isinstance(error, MoodwatchError)
                else type(error).__name__
            )
            parts.append("".join(traceback.format_tb(error.__traceback__)) + name)
            error = error.__cause__
        return "\nwhich came from\n".join(parts)


def start_logging() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_DiscreetFormatter("%(asctime)s %(levelname)s %(name)s: %(message)s"))
    # Libraries stay at errors only, since below that they may quote a record.
    logging.basicConfig(level=logging.ERROR, handlers=[handler], force=True)
    for package in ("moodwatch", "moodwatch_services", "moodwatch_streams"):
        logging.getLogger(package).setLevel(logging.INFO)
    sys.excepthook = _log_last_error


def _log_last_error(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
    log.critical("stopped by an unforeseen error", exc_info=(kind, error, trace))
