"""Shows rayop at work. `python -m sandbox demo` runs this inside a sandbox."""

import secrets
import shlex
import sys
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from textwrap import indent

import anyio

from rayop.kube.client import connect
from sandbox import state
from sandbox.lifecycle import PROJECT
from sandbox.operator_process import OperatorProcess
from sandbox.shell import SandboxError
from sandbox.simulated_kubelet import simulated_kubelet

TASK = """
import ray, socket
ray.init(logging_level="error")

@ray.remote(scheduling_strategy="SPREAD")
def square(n):
    return n * n, socket.gethostname()

for n, (result, pod) in enumerate(ray.get([square.remote(n) for n in range(1, 5)]), start=1):
    print(f"square({n}) = {result} on {pod}")
"""


@dataclass(frozen=True)
class Stage:
    """A namespace that rayop serves."""

    namespace: str
    no_node: str

    async def kubectl(self, *args: str) -> str:
        done = await anyio.run_process(["kubectl", f"--namespace={self.namespace}", *args], check=False, cwd=PROJECT)
        if done.returncode:
            raise SandboxError(f"kubectl {args[0]} failed: {done.stderr.decode().strip()}")
        return done.stdout.decode()

    async def show(self, command: str) -> None:
        print(f"  $ kubectl {command}", flush=True)
        print(indent(await self.kubectl(*shlex.split(command)), "  ").rstrip(), end="\n\n", flush=True)


def announce(text: str) -> None:
    print(f"== {text}\n", flush=True)


async def run_a_job(stage: Stage) -> None:
    if stage.no_node:
        announce(f"The main act, a RayJob on real Ray, needs a real node: {stage.no_node}")
        return
    announce("A RayJob whose head Service has a custom name, my-ray-head")
    await stage.show("apply -f examples/rayjob.yaml")
    await stage.show("wait rayjob/squares --for=jsonpath={.status.jobDeploymentStatus}=Running --timeout=5m")
    await stage.show("get pods,services")
    announce("The worker, the submitter and the status all use that name")
    for command in (
        """get pods -l ray.io/node-type=worker -o jsonpath='{..containers[0].env[?(@.name=="RAY_ADDRESS")].value}'""",
        """get job squares -o jsonpath='{..env[?(@.name=="RAY_DASHBOARD_ADDRESS")].value}'""",
        "get rayjob squares -o jsonpath={.status.dashboardURL}",
    ):
        await stage.show(command)
    announce("Ray runs the job, and its cluster is removed")
    await stage.show("wait rayjob/squares --for=condition=Complete --timeout=5m")
    await stage.show("logs job/squares --tail=4")
    await stage.show("get rayjobs")
    await stage.kubectl("delete", "rayjob", "squares", "--cascade=foreground")


async def build_a_cluster(stage: Stage) -> None:
    announce("rayop builds a RayCluster")
    await stage.show("apply -f examples/raycluster.yaml")
    await stage.show("wait raycluster/demo --for=condition=Ready --timeout=5m")
    await stage.show("get rayclusters,pods,services")


async def run_a_task(stage: Stage) -> None:
    if stage.no_node:
        announce(f"Those pods are simulated, so no Ray runs and there is no task to show: {stage.no_node}")
        return
    announce("A Ray task runs on its workers")
    print(indent(await stage.kubectl("exec", "demo-head", "--", "python", "-c", TASK), "  "), flush=True)


ACTS = (run_a_job, build_a_cluster, run_a_task)


@asynccontextmanager
async def _set_stage(sandbox: state.Sandbox) -> AsyncIterator[Stage]:
    stage = Stage(f"demo-{secrets.token_hex(2)}", sandbox.options.no_node)
    async with AsyncExitStack() as stack:
        sandbox.kubectl("create", "namespace", stage.namespace)
        stack.callback(sandbox.kubectl, "delete", "namespace", stage.namespace, "--wait=false")
        if stage.no_node:
            client = await stack.enter_async_context(connect(str(sandbox.kubeconfig)))
            await stack.enter_async_context(simulated_kubelet(client, [stage.namespace]))
        log = sandbox.logs / f"{stage.namespace}.log"
        operator = OperatorProcess(sandbox.kubeconfig, log, [f"--watch-namespace={stage.namespace}"])
        stack.push_async_callback(operator.kill)
        await operator.start()
        # While the operator still runs to remove their finalizers.
        stack.callback(sandbox.kubectl, "delete", "rayjobs", "--all", f"--namespace={stage.namespace}", "--timeout=30s")
        try:
            yield stage
        except SandboxError as error:
            found = sandbox.kubectl("describe", "rayjobs,rayclusters", f"--namespace={stage.namespace}")
            raise SandboxError(f"{error}\n\n{found}\nrayop's log:\n{operator.tail()}") from None


async def main() -> None:
    if (sandbox := state.running()) is None:
        raise SandboxError("no sandbox is running; use `python -m sandbox demo`")
    async with _set_stage(sandbox) as stage:
        for act in ACTS:
            await act(stage)


if __name__ == "__main__":
    try:
        anyio.run(main)
    except SandboxError as error:
        sys.exit(f"demo: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
