"""The chart, installed on the sandbox's node, and ways to end its leader."""

import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial

import anyio
import anyio.to_thread

from deploy.helm import CHART, helm
from rayop.controllers.manager import LEASE_NAME
from rayop.kube.client import Client
from rayop.kube.informer import Informer
from rayop.kube.kinds import LEASE, POD
from rayop.kube.meta import Json, Key, Resource
from rayop.kube.objects import Object
from rayop.kube.reflector import Source
from sandbox.state import Sandbox

NAMESPACE = Resource("v1", "Namespace", "namespaces")
RELEASE = "installed"
RESTRICTED = {"pod-security.kubernetes.io/enforce": "restricted"}


@dataclass(frozen=True)
class Installation:
    sandbox: Sandbox
    client: Client
    namespace: str
    watched: str

    async def apply(self, values: Json) -> None:
        """Install or upgrade, and wait for the rollout."""
        scope = {"singleNamespaceInstall": True, "watchNamespace": [self.watched]}
        where = (f"--kubeconfig={self.sandbox.kubeconfig}", f"--namespace={self.namespace}")
        upgrade = partial(
            helm, "upgrade", "--install", RELEASE, str(CHART), "--skip-crds", *where, values=scope | values
        )
        await anyio.to_thread.run_sync(upgrade)
        await self.settle()

    async def settle(self) -> None:
        rollout = ("rollout", "status", f"deployment/{RELEASE}", f"--namespace={self.namespace}", "--timeout=3m")
        await anyio.to_thread.run_sync(self.sandbox.kubectl, *rollout)

    async def leader(self) -> Json:
        """The pod that holds the Lease."""
        holder = (await self.client.get(LEASE, Key(self.namespace, LEASE_NAME)))["spec"]["holderIdentity"]
        return await self.client.get(POD, Key(self.namespace, holder.partition("_")[0]))

    async def delete(self, pod: Json) -> None:
        await self.client.delete(POD, Key(self.namespace, pod["metadata"]["name"]))

    async def kill(self, pod: Json) -> None:
        """Even a forced deletion would send SIGTERM first."""
        container = pod["status"]["containerStatuses"][0]["containerID"].removeprefix("containerd://")
        await anyio.to_thread.run_sync(self.sandbox.ctr, "tasks", "kill", "--signal=SIGKILL", container)

    @asynccontextmanager
    async def holders(self) -> AsyncIterator[list[str]]:
        """Each holder of the Lease in turn. A released Lease is held by ""."""
        seen: list[str] = []

        def note(_: Object | None, lease: Object | None) -> None:
            if lease and [holder := lease.body["spec"].get("holderIdentity", "")] != seen[-1:]:
                seen.append(holder)

        informer = Informer(self.client, Source(LEASE, Object.decode), [self.namespace])
        informer.subscribe(note)
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(informer.run)
            await informer.wait_synced()
            yield seen
            tasks.cancel_scope.cancel()


@asynccontextmanager
async def installed(sandbox: Sandbox, client: Client, watched: str, values: Json) -> AsyncIterator[Installation]:
    """In a new namespace that enforces restricted Pod Security, for `watched` alone. Load the image first."""
    installation = Installation(sandbox, client, f"rayop-{secrets.token_hex(4)}", watched)
    await client.create(NAMESPACE, None, {"metadata": {"name": installation.namespace, "labels": RESTRICTED}})
    try:
        await installation.apply(values)
        yield installation
    finally:
        await client.delete(NAMESPACE, Key("", installation.namespace))
