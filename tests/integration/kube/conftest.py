import pytest

from rayop.kube.client import connect
from sandbox import simulation
from sandbox.proxy import open_proxy
from tests.support.kube import new_namespace


@pytest.fixture(scope="module")
async def kube(client, kubeconfig):
    """A namespace that no operator serves."""
    async with new_namespace(client, kubeconfig, simulation.NAMESPACE_LABELS) as opened:
        yield opened


@pytest.fixture
async def proxy(kubeconfig):
    async with open_proxy(kubeconfig) as opened:
        yield opened


@pytest.fixture
async def proxied(proxy):
    async with connect(str(proxy.kubeconfig)) as connected:
        yield connected
