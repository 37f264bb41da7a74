"""These tests run a real KubeRay operator, so they exist only when given one. docs/kuberay.md has the commands."""

import os

import pytest

from sandbox import state
from tests.support.kube import Kube
from tests.takeover.operators import apply_rayops_crds, installed
from tests.takeover.workloads import RealRay, SimulatedRay

BINARY = os.environ.get("KUBERAY_BINARY")
CRDS = os.environ.get("KUBERAY_CRDS")

collect_ignore_glob = [] if BINARY else ["test_*.py"]


@pytest.fixture(params=["simulated", "real"])
def simulated(request, sandbox):
    if request.param == "real" and sandbox.options.no_node:
        pytest.skip("real Ray needs the sandbox's node: use `python -m sandbox run`")
    return request.param == "simulated"


@pytest.fixture(params=["rayop-crds", *(["kuberay-crds"] if CRDS else [])])
async def on_kuberays_crds(request, sandbox, client, kubeconfig):
    if request.param == "rayop-crds":
        yield False
        return
    if sandbox.folder == state.KEPT or "PYTEST_XDIST_WORKER" in os.environ:
        pytest.fail("KUBERAY_CRDS replaces the cluster's CRDs: use `python -m sandbox run`, and no parallel workers")
    kube = Kube(client, "default", kubeconfig)
    try:
        await kube.kubectl("replace", f"--filename={CRDS}")
        yield True
    finally:
        await apply_rayops_crds(kube)


@pytest.fixture
async def operators(on_kuberays_crds, world):
    async with installed(world, BINARY) as both:
        yield both


@pytest.fixture
def workloads(world, simulated):
    return SimulatedRay(world) if simulated else RealRay(world)
