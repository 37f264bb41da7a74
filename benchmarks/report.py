"""The results as a Markdown table of medians."""

import statistics
from collections.abc import Iterator, Sequence

from benchmarks.contenders import RAYOP

Results = dict[tuple[str, str], dict[str, list[float]]]  # By scenario and figure, then by contender.


def table(results: Results, contenders: Sequence[str]) -> Iterator[str]:
    rivals = [name for name in contenders if name.startswith("KubeRay")]
    columns = [*contenders, *(["Best KubeRay / rayop"] if rivals else [])]
    yield _row(["Scenario", "Figure", *columns])
    yield "|---|---|" + "--:|" * len(columns)
    for (scenario, figure), runs in results.items():
        medians = {name: statistics.median(values) for name, values in runs.items()}
        cells = [number(medians[name]) if name in medians else "" for name in contenders]
        ratio = [f"{min(medians[name] for name in rivals) / medians[RAYOP.name]:.1f}x"] if rivals else []
        yield _row([scenario, figure, *cells, *ratio])


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.1f}" if value >= 1 else f"{value:.2f}"


def _row(cells: Sequence[str]) -> str:
    return f"| {' | '.join(cells)} |"
