"""KubeRay and rayop, each installed in a namespace of its own, taking turns on KubeRay's Lease."""

import json
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass

from deploy.helm import render
from rayop.api.crds import crds
from sandbox.operator_process import OperatorProcess
from tests.support.identities import account_token, cluster_of, write_kubeconfig
from tests.support.kube import Kube, new_namespace
from tests.support.operator_identity import ACCOUNT
from tests.support.waiting import eventually
from tests.support.world import OPERATORS, World

LEASE = "ray-operator-leader"
RECONCILES = "controller_runtime_reconcile_total"
REQUESTS = "rest_client_requests_total"


@dataclass
class Operators:
    world: World
    kuberay_home: Kube
    kuberay: OperatorProcess
    rayop_kubeconfig: str
    env: dict[str, str]
    rayop: OperatorProcess | None = None

    async def take_over(self):
        """Start rayop, see that it stands by while KubeRay leads, and stop KubeRay."""
        flags = _sharing_the_lease(self.kuberay_home)
        self.rayop = await self.world.start_operator(
            *flags, env=self.env, kubeconfig=self.rayop_kubeconfig, until="starting"
        )
        await self._renewals(2)
        assert not self.rayop.logs("became_leader")
        await self.kuberay.stop()
        await eventually(lambda: self.rayop.logs("reconciling"))

    async def hand_back(self):
        """The same the other way round."""
        self.kuberay.log.unlink()
        await self.kuberay.start(until=None)
        await eventually(lambda: "Serving metrics server" in self.kuberay.log.read_text())
        await self._renewals(2)
        assert await self.kuberay.metric("leader_election_master_status") == 0
        assert await self.rayop.stop() == 0
        await eventually(lambda: self.kuberay.metric("leader_election_master_status"))

    async def kuberay_has_seen_everything(self):
        """It visits each RayService every 2 s, so a few more visits outlast whatever its start set off."""
        visits = await self.kuberay.metric(RECONCILES, controller="rayservice")

        async def has():
            passed = await self.kuberay.metric(RECONCILES, controller="rayservice") >= visits + 6
            return passed and not await self.kuberay.metric("workqueue_depth", name="raycluster")

        await eventually(has)

    async def rayop_falls_silent(self):
        """Wait for three renewals of the Lease between which it neither reconciles nor writes anything else."""

        async def activity():
            writes = {
                method: await self.rayop.metric(REQUESTS, method=method) for method in ("POST", "PATCH", "DELETE")
            }
            return writes | {"reconciles": await self.rayop.metric(RECONCILES)}

        async def silent():
            before = await activity()
            await self._renewals(3)
            assert await activity() == before
            return before["reconciles"]

        await eventually(silent)

    async def _renewals(self, count):
        times = set()

        def enough(lease):
            times.add(lease["spec"]["renewTime"])
            return len(times) > count

        await self.kuberay_home.wait("Lease", LEASE, enough)


@asynccontextmanager
async def installed(world, binary):
    """Both, of which KubeRay has been started."""
    kube = world.kube
    env = {"ENABLE_INIT_CONTAINER_INJECTION": "false"}  # Workers that only sleep have no GCS to wait for.
    async with AsyncExitStack() as stack:
        theirs, ours = [await stack.enter_async_context(new_namespace(kube.client, kube.kubeconfig, {})) for _ in "ab"]
        kuberay = OperatorProcess(
            await _install_kuberay(world, theirs),
            world.folder / "kuberay.log",
            [f"--watch-namespace={kube.namespace}", *_sharing_the_lease(theirs)],
            env | (world.ray.env if world.ray else {}),
            program=[binary],
        )
        operators = Operators(world, theirs, kuberay, await _install_rayop(world, ours, theirs), env)
        await kuberay.start(until=None)
        OPERATORS.append(kuberay)
        stack.callback(OPERATORS.remove, kuberay)
        stack.push_async_callback(kuberay.kill)
        yield operators


async def apply_rayops_crds(kube):
    await kube.kubectl("apply", "--filename=-", stdin="".join(map(json.dumps, crds())))


def _sharing_the_lease(kuberay_home):
    return ["--enable-leader-election=true", f"--leader-election-namespace={kuberay_home.namespace}"]


async def _install_kuberay(world, home):
    token = await account_token(home, "kuberay")
    for kube in (home, world.kube):
        account = f"--serviceaccount={home.namespace}:kuberay"
        await kube.kubectl("create", "rolebinding", "kuberay", "--clusterrole=cluster-admin", account)
    return _kubeconfig(world, "kuberay", token)


async def _install_rayop(world, home, kuberay_home):
    """With the rights that the chart grants for a migration."""
    token = await account_token(home, ACCOUNT)
    values = {
        "fullnameOverride": "migration",
        "singleNamespaceInstall": True,
        "watchNamespace": [world.kube.namespace],
        "leaderElectionNamespace": kuberay_home.namespace,
        "serviceAccount": {"name": ACCOUNT},
    }
    for grant in render(home.namespace, values):
        if grant["kind"] in ("Role", "RoleBinding"):
            await Kube(home.client, grant["metadata"]["namespace"], home.kubeconfig).create(grant)
    return _kubeconfig(world, ACCOUNT, token)


def _kubeconfig(world, user, token):
    file = world.folder / f"{user}.kubeconfig"
    return write_kubeconfig(file, cluster_of(world.kube.kubeconfig), **{user: {"token": token}})
