"""The simulated kubelet, which other tests take on trust."""

import pytest

from sandbox import pod_states
from tests.support.kube import condition
from tests.support.waiting import eventually


def pod(name):
    metadata = {"name": name, "labels": {"app": name}}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": metadata,
        "spec": {"containers": [{"name": "c", "image": "x"}]},
    }


def is_ready(found):
    return condition(found, "Ready")["status"] == "True"


async def test_a_held_pod_waits_until_it_is_let_go(world):
    world.kubelet.steer({"app": "held"}, None)
    for name in ("held", "free"):
        await world.kube.create(pod(name))
    await world.kube.wait("Pod", "free", is_ready)
    held = await world.kube.get("Pod", "held")
    assert held["status"]["phase"] == "Pending"
    assert "nodeName" not in held["spec"]  # No real scheduler took it.

    world.kubelet.steer({"app": "held"}, pod_states.ended(137, "OOMKilled"))
    held = await world.kube.wait("Pod", "held", lambda found: found["status"]["phase"] == "Failed")
    assert held["status"]["containerStatuses"][0]["state"]["terminated"]["reason"] == "OOMKilled"


@pytest.mark.parametrize("bind", [False, True])
async def test_a_deleted_pod_goes(world, bind):
    world.kubelet.bind = bind
    await world.kube.create(pod("brief"))
    await world.kube.wait("Pod", "brief", is_ready)
    await world.kube.delete("Pod", "brief")
    await world.kube.wait_gone("Pod", "brief")


async def test_a_bound_pod_is_an_endpoint(world):
    world.kubelet.bind = True
    spec = {"selector": {"app": "served"}, "ports": [{"port": 80}]}
    await world.kube.create({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "served"}, "spec": spec})
    await world.kube.create(pod("served"))
    address = (await world.kube.wait("Pod", "served", is_ready))["status"]["podIP"]

    async def ready_addresses():
        endpoints = [entry for found in await world.kube.list("EndpointSlice") for entry in found["endpoints"] or ()]
        return [entry["addresses"] for entry in endpoints if entry["conditions"]["ready"]]

    assert await eventually(ready_addresses) == [[address]]
