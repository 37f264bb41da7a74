"""One run's stage: a fresh API server, a simulated kubelet, a stand-in for Ray, and the contender."""

import json
import sys
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from typing import Any, TypeVar

import anyio
import psutil
from yarl import URL

from benchmarks import workloads
from benchmarks.contenders import Contender
from rayop.api.base import Custom
from rayop.api.crds import crds
from rayop.api.raycluster import RayCluster
from rayop.api.rayjob import RayJob
from rayop.kube.client import Client, connect
from rayop.kube.informer import Informer
from rayop.kube.meta import Json, Key
from rayop.kube.reflector import Source
from sandbox import lifecycle
from sandbox.operator_process import OperatorProcess
from sandbox.shell import free_ports
from sandbox.simulated_kubelet import SimulatedKubelet, simulated_kubelet
from sandbox.standin_ray import StandinRay, standin_ray
from sandbox.state import Sandbox

NAMESPACE = "default"
PATIENCE = 900
CLIENTS = 16

Obj = TypeVar("Obj", bound=Custom[Any, Any])
Figures = dict[str, float]


class WrongResult(Exception):
    """The contender was quick to do the wrong thing, so its figures count for nothing."""


class Bench:
    def __init__(
        self, sandbox: Sandbox, client: Client, kubelet: SimulatedKubelet, ray: StandinRay, contender: Contender
    ) -> None:
        self.ray = ray
        self.clusters = Informer(client, Source(RayCluster.resource, RayCluster.decode))
        self.jobs = Informer(client, Source(RayJob.resource, RayJob.decode))
        self.operators: list[OperatorProcess] = []
        self._sandbox, self._client, self._kubelet, self._contender = sandbox, client, kubelet, contender
        self._wanted_pods = 0
        self._awaited: dict[tuple[str, str], tuple[Callable[[Any], bool], anyio.Event]] = {}
        self.clusters.subscribe(self._changed)
        self.jobs.subscribe(self._changed)

    async def start_operator(self) -> OperatorProcess:
        flags = ["--enable-leader-election=true", f"--leader-election-namespace={NAMESPACE}"]
        log = self._sandbox.logs / f"operator-{len(self.operators)}.log"
        operator = OperatorProcess(self._sandbox.audited_kubeconfig, log, flags, self.ray.env, self._contender.command)
        self.operators.append(operator)
        await operator.start(until=None)
        return operator

    async def create(self, bodies: Sequence[Json]) -> None:
        waiting = list(reversed(bodies))

        async def send() -> None:
            while waiting:
                body = waiting.pop()
                resource = (RayJob if body["kind"] == "RayJob" else RayCluster).resource
                self._wanted_pods += (
                    1 + body["spec"].get("rayClusterSpec", body["spec"])["workerGroupSpecs"][0]["replicas"]
                )
                await self._client.create(resource, NAMESPACE, body)

        async with anyio.create_task_group() as tasks:
            for _ in range(min(CLIENTS, len(bodies))):
                tasks.start_soon(send)

    async def until(self, informer: Informer[Obj], name: str, holds: Callable[[Obj], bool]) -> Obj:
        key = Key(NAMESPACE, name)
        while not ((obj := informer.store.get(key)) and holds(obj)):
            self._awaited[informer.resource.kind, name] = holds, (reached := anyio.Event())
            await reached.wait()
        return obj

    async def build(self, sizes: dict[str, int]) -> float:
        """Create clusters with these names and numbers of workers, and return the seconds until all are ready."""
        began = anyio.current_time()
        await self.create([workloads.cluster(name, workers) for name, workers in sizes.items()])
        for name in sizes:
            await self.until(self.clusters, name, lambda cluster: cluster.status.state == "ready")
        return anyio.current_time() - began

    async def pods_seen(self, count: int) -> None:
        while len(self._kubelet.seen) < count:  # noqa: ASYNC110
            await anyio.sleep(0.01)

    async def costs(self) -> Figures:
        """The last operator's totals, once its late writes, such as events, have gone out."""
        written = -1
        while written != (written := self._writes()):  # noqa: ASYNC110
            await anyio.sleep(2)
        process = psutil.Process(self.operators[-1].process.pid)
        cpu = process.cpu_times()
        return {"CPU s": cpu.user + cpu.system, "API writes": written, "RSS MiB": process.memory_info().rss / 2**20}

    def check(self) -> None:
        if len(self._kubelet.seen) != self._wanted_pods:
            raise WrongResult(f"{len(self._kubelet.seen)} pods were created, and {self._wanted_pods} were wanted")
        if twice := [host for host, head in self.ray.heads.items() if len(head.submissions) > 1]:
            raise WrongResult(f"a job was submitted twice to {twice[0]}")

    def _changed(self, _: Custom[Any, Any] | None, new: Custom[Any, Any] | None) -> None:
        if new and (awaited := self._awaited.get((new.resource.kind, new.key.name))) and awaited[0](new):
            awaited[1].set()

    def _writes(self) -> int:
        entries = map(json.loads, self._sandbox.audit_log.read_text().split("\n")[:-1])
        writes = (entry for entry in entries if entry["verb"] not in ("get", "list", "watch"))
        return sum(entry["objectRef"]["resource"] != "leases" for entry in writes)


@asynccontextmanager
async def open_bench(contender: Contender, round_trip: float) -> AsyncIterator[Bench]:
    """The contender has started and built one small cluster, so that no scenario times its start."""
    async with AsyncExitStack() as stack:
        sandbox = stack.enter_context(lifecycle.start(node=False, audit=True, manifests=crds()))
        if round_trip:
            await stack.enter_async_context(_delayed(sandbox.audited_kubeconfig, round_trip))
        client = await stack.enter_async_context(connect(str(sandbox.kubeconfig)))
        kubelet = await stack.enter_async_context(simulated_kubelet(client))
        bench = Bench(sandbox, client, kubelet, await stack.enter_async_context(standin_ray()), contender)
        stack.push_async_callback(_kill, bench.operators)
        tasks = await stack.enter_async_context(anyio.create_task_group())
        stack.callback(tasks.cancel_scope.cancel)
        tasks.start_soon(bench.clusters.run)
        tasks.start_soon(bench.jobs.run)
        with anyio.fail_after(PATIENCE):
            await bench.start_operator()
            await bench.build({"warm-up": 1})
            yield bench


async def _kill(operators: list[OperatorProcess]) -> None:
    with anyio.CancelScope(shield=True):
        for operator in operators:
            await operator.kill()


@asynccontextmanager
async def _delayed(kubeconfig: Path, round_trip: float) -> AsyncIterator[None]:
    """Point the kubeconfig at a relay. It has a process of its own, so that our load does not add to the delay."""
    config = json.loads(await anyio.Path(kubeconfig).read_text())
    cluster, [port] = config["clusters"][0]["cluster"], free_ports(1)
    server = URL(cluster["server"])
    cluster["server"] = str(server.with_port(port))
    await anyio.Path(kubeconfig).write_text(json.dumps(config))
    command = [sys.executable, "-m", "benchmarks.delay", str(port), str(server.port), str(round_trip)]
    async with await anyio.open_process(command, stderr=None) as relay:
        try:
            assert relay.stdout is not None
            await relay.stdout.receive()
            yield
        finally:
            relay.kill()
