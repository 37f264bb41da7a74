"""What people wait for, on 1 object and on 5,000: the commands, each timed as a whole process, and a scrape."""

import sys

import anyio
import yaml

from benchmarks import workloads
from benchmarks.bench import Bench, Figures, WrongResult
from benchmarks.scenarios.versus import scrape
from rayop.kube.meta import Json

_MANY = 5000


async def check(bench: Bench) -> Figures:
    """`rayop check` on 1 manifest, and on 5,000: clusters, jobs and services in turn."""
    return await _on_files(bench, "check", "{:,} Ray object")


async def render(bench: Bench) -> Figures:
    """`rayop render` on the same."""
    return await _on_files(bench, "render", "name: object-{}\n")


async def scrape_many(bench: Bench) -> Figures:
    """/metrics, 10 times in turn, with 5,000 objects: those that exist, and new clusters."""
    await _fill_up(bench)
    return await scrape(bench)


async def status(bench: Bench) -> Figures:
    """`rayop status` on 1 cluster, and on the same 5,000 objects."""
    total = await _fill_up(bench)
    await bench.operators[-1].stop()
    command = ("status", f"--kubeconfig={bench.sandbox.kubeconfig}")
    return {
        "s for 1": await _seconds("raycluster/warm-up", *command, "raycluster/warm-up"),
        f"s for {total:,}": await _seconds(f"{total:,} objects", *command),
    }


def manifests(count: int) -> str:
    """Their names count from 1."""

    def one(number: int) -> Json:
        name = f"object-{number}"
        return (workloads.service(name), workloads.cluster(name, 2), workloads.job(name, mode="K8sJobMode"))[number % 3]

    return yaml.dump_all(map(one, range(1, count + 1)), Dumper=_Plain)


class _Plain(yaml.CSafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True


async def _fill_up(bench: Bench) -> int:
    """Returns how many objects there are then."""
    present = sum(len(informer.store.all()) for informer in (bench.clusters, bench.jobs, bench.services))
    bodies = [workloads.cluster(f"more-{number}", 1) for number in range(present, bench.sized(_MANY))]
    await bench.build(bodies)
    await bench.audit.settled()
    return present + len(bodies)


async def _on_files(bench: Bench, command: str, proof: str) -> Figures:
    figures = {}
    for count in (1, bench.sized(_MANY)):
        file = anyio.Path(bench.sandbox.folder, f"manifests-{count}.yaml")
        if not await file.exists():
            await file.write_text(manifests(count))
        figures[f"s for {count:,}"] = await _seconds(proof.format(count), command, f"--filename={file}")
    return figures


async def _seconds(proof: str, *args: str) -> float:
    """The command must succeed, and its output must hold `proof`."""
    began = anyio.current_time()
    done = await anyio.run_process([sys.executable, "-m", "rayop", *args], check=False)
    seconds = anyio.current_time() - began
    if done.returncode or proof.encode() not in done.stdout:
        raise WrongResult(f"`rayop {args[0]}` did not print {proof!r}:\n{(done.stdout + done.stderr)[-1000:].decode()}")
    return seconds
