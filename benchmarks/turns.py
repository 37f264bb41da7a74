"""Taking turns: one contender runs the scenarios of one stage, and a failure costs only its own scenario."""

import sys
import time
import traceback
from collections.abc import Collection, Sequence
from typing import NamedTuple

import anyio

from benchmarks.bench import WrongResult
from benchmarks.catalog import STAGES, Scenario, Stage
from benchmarks.contenders import Contender
from benchmarks.report import number
from benchmarks.results import Result, Results
from benchmarks.stage import open_bench

PATIENCE = 420  # Seconds for a scenario that keeps moving. One that stalls is ended sooner.


class Turn(NamedTuple):
    stage: Stage
    contender: Contender
    names: list[str]


def schedule(names: Collection[str], contenders: Sequence[Contender], runs: int, results: Results) -> list[Turn]:
    """The turns that the results still lack. Everything runs once before anything runs twice."""
    done, turns = results.runs(), []
    for run in range(runs):
        for stage in STAGES:
            for contender in contenders:
                entered = (one.name for one in stage.scenarios if contender.name in one.contenders)
                if due := [name for name in entered if name in names and done[name, contender.name] <= run]:
                    turns.append(Turn(stage, contender, due))
    return turns


def take(turn: Turn, results: Results) -> None:
    """After a failure, the scenarios that are left get a fresh control plane."""
    waiting = turn.stage.with_needs(turn.names)
    while waiting:
        try:
            anyio.run(_run, turn, waiting, results, backend_options={"use_uvloop": True})
        except Exception as error:
            say(f"  FAILED: {_explained(error)}")
            if waiting:
                failed = waiting.pop(0)
                results.add(Result(failed.name, turn.contender.name, results.scale, error=_explained(error)))
                waiting = [] if failed == turn.stage.first else turn.stage.with_needs([one.name for one in waiting])


async def _run(turn: Turn, waiting: list[Scenario], results: Results) -> None:
    """Each scenario leaves `waiting` once its result is stored."""
    async with open_bench(turn.contender, turn.stage, results.scale) as bench:
        while waiting:
            scenario, began = waiting[0], time.monotonic()
            say(f"  {scenario.name} (pid {bench.pid}): ", end="")
            with anyio.fail_after(PATIENCE):
                figures = await scenario.run(bench)
                await bench.check()
            results.add(Result(scenario.name, turn.contender.name, results.scale, figures))
            waiting.pop(0)
            shown = "; ".join(f"{number(value)} {figure}" for figure, value in figures.items())
            say(f"{shown} [{time.monotonic() - began:.0f} s]")


def _explained(error: BaseException) -> str:
    if isinstance(error, BaseExceptionGroup):
        return _explained(error.exceptions[0])
    return str(error) if isinstance(error, WrongResult) else "".join(traceback.format_exception(error, limit=-6))


def say(text: str, end: str = "\n") -> None:
    print(text, end=end, file=sys.stderr, flush=True)
