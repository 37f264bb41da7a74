"""The results as Markdown tables of medians."""

import statistics
from collections.abc import Iterator, Sequence

from benchmarks.catalog import EVERYONE, SCENARIOS
from benchmarks.contenders import KUBERAY, LIMIT, RAYOP, TUNED
from benchmarks.results import Results, Samples

TITLES = {name: name for name in EVERYONE} | {TUNED: "KubeRay tuned"}


def report(results: Results) -> Iterator[str]:
    order = list(SCENARIOS)
    samples = dict(sorted(results.samples().items(), key=lambda item: order.index(item[0][0])))
    compared = {row: runs for row, runs in samples.items() if len(SCENARIOS[row[0]].contenders) > 1}
    if compared:
        yield from _side_by_side(compared)
    if alone := {row: runs for row, runs in samples.items() if row not in compared}:
        yield from _alone(alone)
    for result in results.all:
        if result.error:
            yield f"Failed: `{result.scenario}`, {TITLES[result.contender]}: {result.error.splitlines()[0]}"


def _side_by_side(samples: Samples) -> Iterator[str]:
    """Runs are given for each contender, in the order of the columns."""
    yield from _header([*TITLES.values(), "Best KubeRay / rayop", "Default / rayop", "rayop / limit", "Runs"])
    for (scenario, figure), runs in samples.items():
        medians = {name: statistics.median(runs[name]) for name in TITLES if name in runs}
        cells = [number(medians[name]) if name in medians else "" for name in TITLES]
        ours = medians.get(RAYOP.name)
        best = min((medians[name] for name in (KUBERAY, TUNED) if name in medians), default=None)
        ratios = [_ratio(best, ours), _ratio(medians.get(KUBERAY), ours), _ratio(ours, medians.get(LIMIT.name))]
        yield _row([f"`{scenario}`", figure, *cells, *ratios, ", ".join(str(len(runs[name])) for name in medians)])
    yield ""


def _alone(samples: Samples) -> Iterator[str]:
    yield from _header([RAYOP.name, "Runs"])
    for (scenario, figure), runs in samples.items():
        values = runs[RAYOP.name]
        yield _row([f"`{scenario}`", figure, number(statistics.median(values)), str(len(values))])
    yield ""


def number(value: float) -> str:
    if value >= 100 or value == int(value):
        return f"{value:,.0f}"
    return f"{value:.1f}" if value >= 1 else f"{value:.2f}"


def _ratio(above: float | None, below: float | None) -> str:
    return f"{above / below:.2f}x" if above is not None and below else ""


def _header(columns: Sequence[str]) -> list[str]:
    return [_row(["Scenario", "Figure", *columns]), "|---|---|" + "--:|" * len(columns)]


def _row(cells: Sequence[str]) -> str:
    return f"| {' | '.join(cells)} |"
