"""Fixtures for the tests that need a cluster. sandbox/README.md describes them."""

import os
from pathlib import Path

import pytest

from rayop.api.crds import crds
from rayop.kube.client import connect
from sandbox import lifecycle, state
from tests.support.world import OPERATORS, open_world


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """With `--dist=loadgroup`, a module stays on one worker, and real Ray runs one test at a time."""
    for item in items:
        module = item.nodeid.partition("::")[0]
        item.add_marker(pytest.mark.xdist_group("e2e" if module.startswith("tests/e2e/") else item.path.stem))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"in CI a skip is a failure: {report.longrepr[-1]}"
    if report.failed:
        report.sections += [(str(operator.log), operator.tail()) for operator in OPERATORS if operator.log.exists()]
    return report


@pytest.fixture(scope="session")
def sandbox():
    """The one that pytest was started in, else a control plane for this run."""
    if state.VARIABLE in os.environ:
        yield state.running()
        return
    with lifecycle.start(node=False, manifests=crds()) as started, pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", started.environment()["PATH"])
        yield started


@pytest.fixture(scope="session")
def kubeconfig(sandbox) -> Path:
    return sandbox.kubeconfig


@pytest.fixture(scope="module")
async def client(kubeconfig):
    async with connect(str(kubeconfig)) as connected:
        yield connected


@pytest.fixture(scope="module")
async def shared_world(client, kubeconfig, simulated, tmp_path_factory):
    async with open_world(client, kubeconfig, tmp_path_factory.mktemp("world"), simulated=simulated) as world:
        await world.start_operator()
        yield world


@pytest.fixture
async def world(client, kubeconfig, simulated, tmp_path):
    """A namespace of the test's own, with no operator yet."""
    async with open_world(client, kubeconfig, tmp_path, simulated=simulated) as opened:
        yield opened


@pytest.fixture(scope="module")
def kube(shared_world):
    return shared_world.kube


@pytest.fixture(scope="module")
def operator(shared_world):
    return shared_world.operators[0]


@pytest.fixture(scope="module")
def kubelet(shared_world):
    return shared_world.kubelet


@pytest.fixture(scope="module")
def ray(shared_world):
    return shared_world.ray
