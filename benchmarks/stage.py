"""Setting up a bench: a fresh control plane, what stands around it, and the contender."""

import json
import sys
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

import anyio
from yarl import URL

from benchmarks import workloads
from benchmarks.bench import Bench
from benchmarks.catalog import Stage
from benchmarks.contenders import Contender
from rayop.api.crds import crds
from rayop.kube.client import connect
from sandbox import lifecycle
from sandbox.operator_process import OperatorProcess
from sandbox.shell import free_ports
from sandbox.simulated_kubelet import simulated_kubelet
from sandbox.standin_ray import standin_ray


@asynccontextmanager
async def open_bench(contender: Contender, stage: Stage, scale: float) -> AsyncIterator[Bench]:
    """The contender has started and built one small cluster, so that no scenario times its start."""
    async with AsyncExitStack() as stack:
        control_plane = lifecycle.start(node=False, audit=True, manifests=crds(), controllers=stage.controllers)
        sandbox = stack.enter_context(control_plane)
        if stage.round_trip:
            await stack.enter_async_context(_delayed(sandbox.audited_kubeconfig, stage.round_trip))
        client = await stack.enter_async_context(connect(str(sandbox.kubeconfig)))
        kubelet = await stack.enter_async_context(simulated_kubelet(client, [client.namespace]))
        bench = Bench(sandbox, client, kubelet, await stack.enter_async_context(standin_ray()), contender, scale)
        stack.push_async_callback(_kill, bench.operators)
        tasks = await stack.enter_async_context(anyio.create_task_group())
        stack.callback(tasks.cancel_scope.cancel)
        for informer in (bench.clusters, bench.jobs, bench.services):
            tasks.start_soon(informer.run)
        await bench.start_operator()
        await bench.build([workloads.cluster("warm-up", 1)])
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
