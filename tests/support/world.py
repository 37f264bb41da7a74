"""A namespace with the operators, and perhaps the simulated kubelet, that serve it."""

from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path

from sandbox import simulation
from sandbox.operator_process import RAYOP, OperatorProcess
from sandbox.simulated_kubelet import SimulatedKubelet, simulated_kubelet
from sandbox.standin_ray import StandinRay, standin_ray
from tests.support.kube import Kube, new_namespace
from tests.support.operator_identity import ACCOUNT, operator_kubeconfig

OPERATORS = []  # Those that are running, for the report of a failed test.


@dataclass
class World:
    kube: Kube
    folder: Path
    operator_kubeconfig: Path
    kubelet: SimulatedKubelet | None = None  # These two are None on a real node.
    ray: StandinRay | None = None
    operators: list[OperatorProcess] = field(default_factory=list)

    async def start_operator(self, *flags, env=None, kubeconfig=None, until="reconciling", constants=None):
        """Start one that watches this namespace only, and wait for it to log `until`."""
        operator = OperatorProcess(
            kubeconfig or self.operator_kubeconfig,
            self.folder / f"{self.kube.namespace}-{len(self.operators)}.log",
            [f"--watch-namespace={self.kube.namespace}", *flags],
            {"USE_INGRESS_ON_OPENSHIFT": "true", **(self.ray.env if self.ray else {}), **(env or {})},
            _program(constants) if constants else RAYOP,
        )
        self.operators.append(operator)
        OPERATORS.append(operator)
        await operator.start(until)
        return operator

    async def stop_operators(self):
        for operator in self.operators:
            await operator.kill()
            OPERATORS.remove(operator)
        bugs = [line for operator in self.operators for line in operator.logs(reason="InternalError")]
        assert not bugs, bugs[0]
        lines = (line for operator in self.operators for line in operator.logs())
        refused = [line for line in lines if f':{ACCOUNT}" ' in str(line.get("error"))]
        assert not refused, f"the chart's RBAC lacks something: {refused[0]}"


def _program(constants):
    """`rayop run` with other values for constants that are no settings, such as {"kube.reflector.PAGE_SIZE": 1}."""
    lines = [f"import rayop.{name.rpartition('.')[0]}; rayop.{name} = {value!r}" for name, value in constants.items()]
    return RAYOP[0], "-c", "\n".join([*lines, "import runpy; runpy.run_module('rayop', run_name='__main__')"]), "run"


@asynccontextmanager
async def open_world(client, kubeconfig, folder, *, simulated):
    async with AsyncExitStack() as stack:
        labels = simulation.NAMESPACE_LABELS if simulated else {}
        kube = await stack.enter_async_context(new_namespace(client, kubeconfig, labels))
        world = World(kube, folder, await operator_kubeconfig(kube, folder / f"{kube.namespace}.kubeconfig"))
        if simulated:
            world.kubelet = await stack.enter_async_context(simulated_kubelet(client, [world.kube.namespace]))
            world.ray = await stack.enter_async_context(standin_ray())
        stack.push_async_callback(world.stop_operators)
        yield world
