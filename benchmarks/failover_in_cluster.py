"""Takeover times and memory of the installed chart. Run it in a sandbox with a node:

python -m sandbox run -- .venv/bin/python -m benchmarks.failover_in_cluster
"""

import argparse
import json
import secrets
import time
from datetime import datetime

import aiohttp
import anyio
from prometheus_client.parser import text_string_to_metric_families

from rayop.api.raycluster import RayCluster
from rayop.kube.client import connect, path
from rayop.kube.informer import Informer
from rayop.kube.kinds import POD
from rayop.kube.meta import Json, Key
from rayop.kube.objects import Object
from rayop.kube.reflector import Source
from sandbox import operator_image, simulation, state
from sandbox.installation import NAMESPACE, Installation, installed
from sandbox.shell import SandboxError
from sandbox.simulated_kubelet import simulated_kubelet


def _cluster(name: str, workers: int) -> Json:
    group = {"template": {"spec": {"containers": [{"name": "ray", "image": "ray"}]}}}
    spec = {"headGroupSpec": group, "workerGroupSpecs": [{"groupName": "workers", "replicas": workers, **group}]}
    return {"apiVersion": "ray.io/v1", "kind": "RayCluster", "metadata": {"name": name}, "spec": spec}


async def _memory(rayop: Installation, pods: int) -> None:
    address = (await rayop.leader())["status"]["podIP"]
    async with aiohttp.request("GET", f"http://{address}:8080/metrics") as response:
        families = {family.name: family for family in text_string_to_metric_families(await response.text())}
    print(
        f"leader's RSS with {pods} pods: {families['process_resident_memory_bytes'].samples[0].value / 2**20:.0f} MiB"
    )


async def _takeover(rayop: Installation, arrivals: list[float], ending: str, workers: int) -> None:
    """The successor is acting once a pod appears after it has logged that it reconciles."""
    await rayop.settle()
    leader, before, name = await rayop.leader(), len(arrivals), f"{ending}-{secrets.token_hex(2)}"
    await rayop.client.create(RayCluster.resource, rayop.watched, _cluster(name, workers))
    with anyio.fail_after(300):
        while len(arrivals) - before < workers // 10:  # noqa: ASYNC110
            await anyio.sleep(0.01)
        ended = time.time()
        await getattr(rayop, ending)(leader)
        while not await _is_ready(rayop, name):  # noqa: ASYNC110
            await anyio.sleep(0.5)
    logged = await _log_times(rayop)
    own = [arrival for arrival in arrivals if arrival > logged["reconciling"] > ended]
    if not own:
        raise SandboxError("the scale-up was over before its leader ended: raise --workers")
    print(
        f"{ending}: leading after {logged['became_leader'] - ended:.2f} s, "
        f"reconciling after {logged['reconciling'] - ended:.2f} s, first pod after {own[0] - ended:.2f} s; "
        f"{len(arrivals) - before} pods made of {workers + 1} wanted, {len(own)} by the successor"
    )


async def _log_times(rayop: Installation) -> dict[str, float]:
    """When the leader last logged each event. The node has our clock."""
    log = await rayop.client.request(
        "GET", path(POD, rayop.namespace, (await rayop.leader())["metadata"]["name"], "log")
    )
    lines = map(json.loads, log.splitlines())
    return {line["event"]: datetime.fromisoformat(line["timestamp"]).timestamp() for line in lines}


async def _is_ready(rayop: Installation, name: str) -> bool:
    cluster = await rayop.client.get(RayCluster.resource, Key(rayop.watched, name))
    return bool(cluster.get("status", {}).get("state") == "ready")


async def _measure(rayop: Installation, runs: int, workers: int) -> None:
    arrivals: list[float] = []
    pods = Informer(rayop.client, Source(POD, Object.decode, metadata_only=True), [rayop.watched])
    pods.subscribe(lambda old, _: None if old else arrivals.append(time.time()))
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(pods.run)
        await _memory(rayop, 0)
        for ending in ("delete", "kill") * runs:
            await _takeover(rayop, arrivals, ending, workers)
            await _memory(rayop, len(arrivals))
        tasks.cancel_scope.cancel()


async def main(sandbox: state.Sandbox, runs: int, workers: int) -> None:
    watched = f"failover-{secrets.token_hex(4)}"
    async with connect(str(sandbox.kubeconfig)) as client:
        await client.create(NAMESPACE, None, {"metadata": {"name": watched, "labels": simulation.NAMESPACE_LABELS}})
        try:
            async with simulated_kubelet(client, [watched]), installed(sandbox, client, watched, {}) as rayop:
                await _measure(rayop, runs, workers)
        finally:
            await client.delete(NAMESPACE, Key("", watched))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3, help="of each ending; the pods of earlier runs stay")
    parser.add_argument("--workers", type=int, default=400, help="in each scale-up")
    args = parser.parse_args()
    if (running := state.running()) is None or running.options.no_node:
        parser.error("this needs a sandbox with a node")
    operator_image.load(running)
    anyio.run(main, running, args.runs, args.workers)
