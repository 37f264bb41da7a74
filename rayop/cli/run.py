"""`rayop run`: the operator."""

import os
import resource
import sys
from collections.abc import Sequence
from contextlib import suppress

import anyio
import structlog

from rayop.cli.collector import calm_the_collector
from rayop.errors import StartupError
from rayop.metrics.logs import configure_logging
from rayop.metrics.tracing import configure_tracing
from rayop.settings.load import load_settings
from rayop.settings.model import Settings
from rayop.settings.usage import usage

log = structlog.get_logger()


def run(args: Sequence[str]) -> int:
    """Run until a signal or a fatal error, and return the exit status."""
    if {"-h", "-help", "--help"}.intersection(args):
        print(usage())
        return 0
    try:
        settings, warnings = load_settings(args, os.environ)
        configure_logging(settings)
        for warning in warnings:
            log.warning("setting_ignored", problem=warning)
        with configure_tracing():
            return _operate(settings)
    except StartupError as error:
        print(f"rayop: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:  # Before the manager has taken over the signals.
        return 130


def _operate(settings: Settings) -> int:
    # The Kubernetes client is slow to import, and --help or a mistyped flag should not wait for it.
    from rayop.controllers import manager
    from rayop.kube.leader import LeadershipLost

    _raise_file_limit()
    calm_the_collector()
    try:
        anyio.run(manager.run, settings, backend_options={"use_uvloop": True})
    except Exception as error:
        match _first_cause(error):
            case StartupError() as cause:
                raise cause from None
            case LeadershipLost() as cause:
                log.error("leadership_lost", problem=str(cause))
            case _:
                log.exception("operator_crashed")
        return 1
    return 0


def _raise_file_limit() -> None:
    """Each polled head holds a socket, and a container's soft limit may be as low as 1,024."""
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError):  # macOS reports an unlimited hard limit, and refuses it as a soft one.
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))


def _first_cause(error: BaseException) -> BaseException:
    """Task groups wrap what their tasks raise. The first failure is the one that cancelled the rest."""
    return _first_cause(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error
