"""Log set-up: rayop's lines and its libraries' go through one pipeline to stderr and an optional file."""

import logging
import sys
from logging.handlers import RotatingFileHandler
from pathlib import Path
from typing import Any

import msgspec
import structlog
from structlog.typing import EventDict, Processor, WrappedLogger

from rayop.errors import StartupError
from rayop.metrics.tracing import current_trace_id
from rayop.settings.model import LogEncoder, Settings

FILE_BYTES = 500 * 2**20
FILE_BACKUPS = 10


def configure_logging(settings: Settings) -> None:
    level = logging.getLevelNamesMapping()[settings.log_level.upper()]
    handlers = [_formatted(logging.StreamHandler(sys.stderr), settings.log_stdout_encoder)]
    if settings.log_file:
        handlers.append(_formatted(_open_log_file(Path(settings.log_file)), settings.log_file_encoder))
    # Libraries stay above debug level, where they print headers and bodies that may hold credentials.
    logging.basicConfig(handlers=handlers, level=max(level, logging.INFO), force=True)
    logging.captureWarnings(True)
    logger = logging.getLogger("rayop")
    logger.setLevel(level)
    structlog.configure(
        processors=[*_ENRICH, structlog.stdlib.ProcessorFormatter.wrap_for_formatter],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=lambda *_: logger,
        cache_logger_on_first_use=True,
    )


def _open_log_file(path: Path) -> logging.Handler:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        return RotatingFileHandler(path, maxBytes=FILE_BYTES, backupCount=FILE_BACKUPS, encoding="utf-8")
    except OSError as error:
        raise StartupError(f"cannot write the log to {path} ({error.strerror}): change --log-file-path") from error


def _formatted(handler: logging.Handler, encoder: LogEncoder) -> logging.Handler:
    formatter = structlog.stdlib.ProcessorFormatter(
        foreign_pre_chain=[*_ENRICH, structlog.stdlib.add_logger_name],
        processors=[structlog.stdlib.ProcessorFormatter.remove_processors_meta, _renderer(encoder)],
    )
    handler.setFormatter(formatter)
    return handler


def _renderer(encoder: LogEncoder) -> Processor:
    if encoder == "console":
        return structlog.dev.ConsoleRenderer(colors=False, exception_formatter=structlog.dev.plain_traceback)
    return structlog.processors.JSONRenderer(_to_json)


def _to_json(event: EventDict, **_: Any) -> str:
    return msgspec.json.encode(event, enc_hook=str).decode()


def _add_trace_id(_logger: WrappedLogger, _method: str, event: EventDict) -> EventDict:
    if trace_id := current_trace_id():
        event["trace_id"] = trace_id
    return event


_ENRICH: list[Processor] = [
    structlog.contextvars.merge_contextvars,
    structlog.processors.add_log_level,
    structlog.processors.TimeStamper(fmt="iso"),
    _add_trace_id,
    structlog.processors.format_exc_info,  # Plain text with no local variables, which may hold secrets.
]
