"""What a scenario works with: the API server, a simulated kubelet, a stand-in for Ray, and the contender."""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Sequence
from contextlib import asynccontextmanager
from typing import Any, TypeVar

import anyio

from benchmarks import meter, workloads
from benchmarks.contenders import Contender
from rayop.api.base import Custom
from rayop.api.raycluster import RayCluster
from rayop.api.rayjob import RayJob
from rayop.api.rayservice import RayService
from rayop.kube.client import Client
from rayop.kube.informer import Informer
from rayop.kube.kinds import POD, SECRET
from rayop.kube.meta import Json, Key
from rayop.kube.reflector import Source
from sandbox.operator_process import OperatorProcess
from sandbox.simulated_kubelet import SimulatedKubelet
from sandbox.standin_ray import StandinRay
from sandbox.state import Sandbox

CLIENTS = 16
STALL_SECONDS = 60

Obj = TypeVar("Obj", bound=Custom[Any, Any])
T = TypeVar("T")
Figures = dict[str, float]

_RESOURCES = {one.kind: one for one in (RayCluster.resource, RayJob.resource, RayService.resource, POD, SECRET)}


class WrongResult(Exception):
    """The contender did the wrong thing, or nothing, so its figures count for nothing."""


class Bench:
    def __init__(
        self,
        sandbox: Sandbox,
        client: Client,
        kubelet: SimulatedKubelet,
        ray: StandinRay,
        contender: Contender,
        scale: float,
    ) -> None:
        self.sandbox, self.client, self.kubelet, self.ray = sandbox, client, kubelet, ray
        self.audit = meter.AuditLog(sandbox.audit_log)
        self.operators: list[OperatorProcess] = []
        self._contender, self._scale = contender, scale
        self._wanted_created = self._wanted_removed = self._changes = 0
        self._awaited: dict[tuple[str, str], tuple[Callable[[Any], bool], anyio.Event]] = {}
        self.clusters = self._informer(RayCluster)
        self.jobs = self._informer(RayJob)
        self.services = self._informer(RayService)

    def sized(self, full: int) -> int:
        return max(1, round(full * self._scale))

    def names(self, prefix: str, full: int) -> list[str]:
        return [f"{prefix}-{number}" for number in range(self.sized(full))]

    def key(self, name: str) -> Key:
        return Key(self.client.namespace, name)

    @property
    def pid(self) -> int:
        return self.operators[-1].process.pid

    async def start_operator(self) -> None:
        flags = ["--enable-leader-election=true", f"--leader-election-namespace={self.client.namespace}"]
        log = self.sandbox.logs / f"operator-{len(self.operators)}.log"
        operator = OperatorProcess(self.sandbox.audited_kubeconfig, log, flags, self.ray.env, self._contender.command)
        await operator.start(until=None)
        self.operators.append(operator)

    def expect_pods(self, *, created: int = 0, removed: int = 0) -> None:
        self._wanted_created += created
        self._wanted_removed += removed

    async def create(self, bodies: Sequence[Json]) -> None:
        self.expect_pods(created=sum(map(workloads.pods_of, bodies)))
        await each(bodies, lambda body: self.client.create(_RESOURCES[body["kind"]], self.client.namespace, body))

    async def edit(self, informer: Informer[Obj], name: str, field: str, value: object) -> None:
        """Set a field of the spec, given as a JSON pointer."""
        patch = [{"op": "add", "path": f"/spec/{field}", "value": value}]
        await self.client.patch(informer.resource, self.key(name), patch, "", "application/json-patch+json")

    async def build(self, bodies: Sequence[Json]) -> float:
        """Create clusters, and return the seconds until all are ready."""
        began = anyio.current_time()
        await self.create(bodies)
        await self.until_all(self.clusters, [body["metadata"]["name"] for body in bodies], is_ready)
        return anyio.current_time() - began

    async def until(self, informer: Informer[Obj], name: str, holds: Callable[[Obj], bool]) -> Obj:
        """Woken by the watch, so that a short time is measured exactly."""
        kind, key = informer.resource.kind, self.key(name)
        guard = self._guard(lambda: f"{kind} {name}: {getattr(informer.store.get(key), 'status', 'absent')}")
        while not ((obj := informer.store.get(key)) and holds(obj)):
            self._awaited[kind, name] = holds, (reached := anyio.Event())
            with anyio.move_on_after(1):
                await reached.wait()
            guard()
        self._awaited.pop((kind, name), None)
        return obj

    async def until_all(self, informer: Informer[Obj], names: Iterable[str], holds: Callable[[Obj], bool]) -> list[Obj]:
        return [await self.until(informer, name, holds) for name in names]

    async def poll(self, holds: Callable[[], bool], what: str) -> None:
        guard = self._guard(lambda: what)
        while not holds():
            await anyio.sleep(0.01)
            guard()

    async def pods_as_wanted(self) -> None:
        await self.poll(
            lambda: len(self.kubelet.seen) >= self._wanted_created and self._removed >= self._wanted_removed,
            f"{self._wanted_created} pods to have been created and {self._wanted_removed} removed",
        )

    @asynccontextmanager
    async def metered(self, time_as: str = "") -> AsyncIterator[Figures]:
        """Figures that gain the block's costs when it ends, and its seconds too if they are given a name."""
        figures: Figures = {}
        written, before, began = await self.audit.settled(), meter.usage(self.pid), anyio.current_time()
        yield figures
        if time_as:
            figures[time_as] = anyio.current_time() - began
        writes, after = await self.audit.settled() - written, meter.usage(self.pid)
        figures |= {"CPU s": after.cpu - before.cpu, "API writes": writes, "RSS MiB": after.rss, "peak MiB": after.peak}

    async def check(self) -> None:
        await self.pods_as_wanted()
        await self.audit.settled(patience=5)  # Time for a pod too many to appear.
        found, wanted = (len(self.kubelet.seen), self._removed), (self._wanted_created, self._wanted_removed)
        if found != wanted:
            raise WrongResult(f"the pods created and removed were {found}, and {wanted} were wanted")
        if twice := [host for host, head in self.ray.heads.items() if len(head.submissions) > 1]:
            raise WrongResult(f"a job was submitted twice to {twice[0]}")

    @property
    def _removed(self) -> int:
        return len(self.kubelet.seen) - len(self.kubelet.pods)

    def _guard(self, awaited: Callable[[], str]) -> Callable[[], None]:
        """A check to repeat during a wait. It raises once the operator has ended, or nothing moves any more."""
        last, since = None, 0.0

        def check() -> None:
            nonlocal last, since
            if (code := self.operators[-1].process.poll()) is not None:
                raise WrongResult(f"the operator exited with {code}:\n{self.operators[-1].tail(10)}")
            if last != (last := (self._changes, len(self.kubelet.seen), self._removed)):
                since = anyio.current_time()
            if anyio.current_time() - since > STALL_SECONDS:
                stalled = f"nothing changed in {STALL_SECONDS} s of waiting for {awaited()}"
                raise WrongResult(f"{stalled}\n{self.operators[-1].tail(10)}")

        return check

    def _informer(self, kind: type[Obj]) -> Informer[Obj]:
        informer = Informer(self.client, Source(kind.resource, kind.decode), [self.client.namespace])
        informer.subscribe(self._changed)
        return informer

    def _changed(self, _: Custom[Any, Any] | None, new: Custom[Any, Any] | None) -> None:
        self._changes += 1
        if new and (awaited := self._awaited.get((new.resource.kind, new.key.name))) and awaited[0](new):
            awaited[1].set()


async def each(items: Sequence[T], act: Callable[[T], Awaitable[object]]) -> None:
    """In order, as many at a time as there are clients."""
    waiting = iter(items)

    async def work() -> None:
        for item in waiting:
            await act(item)

    async with anyio.create_task_group() as tasks:
        for _ in range(min(CLIENTS, len(items))):
            tasks.start_soon(work)


def is_ready(cluster: RayCluster) -> bool:
    return cluster.status.state == "ready"


def has_ready_workers(count: int) -> Callable[[RayCluster], bool]:
    return lambda cluster: cluster.status.ready_worker_replicas == count


def is_running(job: RayJob) -> bool:
    return job.status.job_status == "RUNNING"


def is_complete(job: RayJob) -> bool:
    return job.status.job_deployment_status == "Complete"


def is_serving(service: RayService) -> bool:
    return service.status.service_status == "Running"
