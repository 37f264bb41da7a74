"""python -m benchmarks [SCENARIO...] [--kuberay BINARY]: contenders take turns, each on a fresh API server."""

import argparse
import itertools
import sys
from pathlib import Path

import anyio

from benchmarks import contenders, report
from benchmarks.bench import Figures, open_bench
from benchmarks.contenders import LIMIT, RAYOP, Contender
from benchmarks.scenarios import SCENARIOS, Scenario


async def _measure(scenario: Scenario, contender: Contender, round_trip: float) -> Figures:
    async with open_bench(contender, round_trip) as bench:
        before = await bench.costs()
        figures = await scenario.run(bench)
        after = await bench.costs()
        bench.check()
    spent = {name: after[name] - before[name] for name in ("CPU s", "API writes")}
    return figures | (after | spent if scenario.has_costs else {})


def _arguments() -> argparse.Namespace:
    listed = "\n".join(f"  {name:10}{scenario.run.__doc__}" for name, scenario in SCENARIOS.items())
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks",
        epilog=f"scenarios:\n{listed}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("scenarios", nargs="*", metavar="SCENARIO", help="default: all of them")
    parser.add_argument("--kuberay", type=Path, metavar="BINARY", help="KubeRay's operator, to run default and tuned")
    parser.add_argument("--runs", type=int, default=3, help="of each contender in each scenario (default: 3)")
    parser.add_argument("--no-limit", action="store_true", help="leave out the minimal-writes reference")
    args = parser.parse_args()
    if unknown := set(args.scenarios) - SCENARIOS.keys():
        parser.error(f"no scenario {unknown.pop()}: choose from {', '.join(SCENARIOS)}")
    return args


def main() -> None:
    args = _arguments()
    field = [RAYOP, *(contenders.kuberay(args.kuberay) if args.kuberay else []), *([] if args.no_limit else [LIMIT])]
    turns = [
        (name, round_trip, contender)
        for name in args.scenarios or SCENARIOS
        for round_trip, _, contender in itertools.product(SCENARIOS[name].round_trips, range(args.runs), field)
        if contender is not LIMIT or SCENARIOS[name].has_limit
    ]
    results: report.Results = {}
    for turn, (name, round_trip, contender) in enumerate(turns, start=1):
        title = f"`{name}`" + (f", +{round_trip * 1000:.0f} ms" if round_trip else "")
        print(f"[{turn}/{len(turns)}] {title}, {contender.name}: ", end="", file=sys.stderr, flush=True)
        figures = anyio.run(_measure, SCENARIOS[name], contender, round_trip, backend_options={"use_uvloop": True})
        print(", ".join(f"{report.number(value)} {figure}" for figure, value in figures.items()), file=sys.stderr)
        for figure, value in figures.items():
            results.setdefault((title, figure), {}).setdefault(contender.name, []).append(value)
    print(*report.table(results, [contender.name for contender in field]), sep="\n")


if __name__ == "__main__":
    main()
