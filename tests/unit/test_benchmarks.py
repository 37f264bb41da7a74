"""The benchmark's bookkeeping: which runs are due, and what is reported of those that were made."""

from pathlib import Path

import pytest

from benchmarks import contenders
from benchmarks.report import report
from benchmarks.results import Result, Results
from benchmarks.turns import schedule

FIELD = [contenders.RAYOP, *contenders.kuberay(Path("kuberay")), contenders.LIMIT]


def stored(file, *results):
    for result in results:
        Results(file, result.scale).add(result)
    return Results(file, 1)


def wide(contender, seconds=1.0, scale=1):
    return Result("wide", contender, scale, {"s": seconds})


DUE = {
    "contenders alternate": ([], 2, ["rayop", "limit", "rayop", "limit"]),
    "a stored run is not made again": ([wide("rayop")], 2, ["limit", "rayop", "limit"]),
    "a failed run is": ([Result("wide", "rayop", 1, error="stalled"), wide("limit")], 1, ["rayop"]),
    "a smoke run does not count": ([wide("rayop", scale=0.01), wide("limit")], 1, ["rayop"]),
}


@pytest.mark.parametrize(("results", "runs", "expected"), DUE.values(), ids=list(DUE))
def test_the_runs_that_are_due(tmp_path, results, runs, expected):
    turns = schedule(["wide"], [contenders.RAYOP, contenders.LIMIT], runs, stored(tmp_path / "results", *results))
    assert [turn.contender.name for turn in turns] == expected


def test_a_scenario_brings_the_one_whose_objects_it_uses(tmp_path):
    [turn] = schedule(["restart"], FIELD, 1, stored(tmp_path / "results"))
    assert [scenario.name for scenario in turn.stage.with_needs(turn.names)] == ["per-pod", "restart"]


def test_the_report_has_medians_and_compares_with_kuberays_better_setting(tmp_path):
    ours = [wide("rayop", seconds) for seconds in (2, 90, 1)]
    results = stored(tmp_path / "results", *ours, wide("KubeRay", 8), wide("tuned", 6), wide("limit", 1.6))
    assert "| `wide` | s | 2 | 8 | 6 | 1.6 | 3.00x | 4.00x | 1.25x | 3, 1, 1, 1 |" in report(results)
