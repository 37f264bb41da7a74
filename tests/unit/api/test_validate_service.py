import pytest

from rayop.api.rayservice import RayService
from rayop.api.validation.rayservice import problems, warnings
from rayop.settings.model import Gates, Settings
from tests.unit.api.manifests import assert_only, cluster_spec, decode, head, ports, table, workers

CONFIG = "spec.rayClusterConfig"
PORTS = f"{CONFIG}.headGroupSpec.template.spec.containers[0].ports"
OPTIONS = "spec.upgradeStrategy.clusterUpgradeOptions"

INCREMENTAL = "NewClusterWithIncrementalUpgrade"
AUTOSCALING = {"enableInTreeAutoscaling": True}
NO_SERVE_PORT = head(ports(gcs=6379, dashboard=8265))
OWN_PORTS = {"serveService": {"spec": {"ports": [{"port": 80}]}}}


def service(fields=None, **metadata):
    return decode(RayService, on() | (fields or {}), **metadata)


def on(fields=None):
    return {"rayClusterConfig": cluster_spec(fields)}


def incremental(**options):
    options = {"gatewayClassName": "istio", "stepSizePercent": 10, "intervalSeconds": 5} | options
    return on(AUTOSCALING) | {"upgradeStrategy": {"type": INCREMENTAL, "clusterUpgradeOptions": options}}


FINE = {
    "no ports": service(name="a" * 47),
    "a serve-* port": service(on(head(ports(gcs=6379, dashboard=8265, **{"serve-grpc": 9000})))),
    "ports from serveService": service(on(NO_SERVE_PORT) | OWN_PORTS),
    "incremental": service(incremental()),
    "timeouts": service(annotations={"ray.io/initializing-timeout": "600", "rayop.io/upgrade-timeout": "1h"}),
}


@pytest.mark.parametrize("obj", FINE.values(), ids=list(FINE))
def test_fine(obj):
    assert problems(obj, Settings()) + warnings(obj, Settings()) == []


PROBLEMS = {
    "a bad cluster": (on(workers(numOfHosts=-1)), f"{CONFIG}.workerGroupSpecs[0].numOfHosts", "at least 0"),
    "a cluster's own strategy": (on({"upgradeStrategy": {"type": "None"}}), f"{CONFIG}.upgradeStrategy.type", "unset"),
    "a named head Service": (
        on(head(headService={"metadata": {"name": "a"}})),
        f"{CONFIG}.headGroupSpec.headService.metadata.name",
        "unset",
    ),
    "a serve Service's name": (
        {"serveService": {"metadata": {"name": "a.b"}}},
        "spec.serveService.metadata.name",
        "63",
    ),
    "the GCS on Serve's port": (
        on(head(rayStartParams={"port": "8000"})),
        f"{CONFIG}.headGroupSpec.rayStartParams[port]",
        "Serve's port",
    ),
    "no serve port": (on(NO_SERVE_PORT), PORTS, "named serve"),
    "serveService is no help to a Gateway": (
        incremental() | on(AUTOSCALING | NO_SERVE_PORT) | OWN_PORTS,
        PORTS,
        "serve",
    ),
    "an unknown strategy": ({"upgradeStrategy": {"type": "Rolling"}}, "spec.upgradeStrategy.type", "NewCluster"),
    "a negative delay": ({"rayClusterDeletionDelaySeconds": -1}, "spec.rayClusterDeletionDelaySeconds", "at least 0"),
    "steps with no autoscaler": (incremental() | on(), f"{CONFIG}.enableInTreeAutoscaling", "must be true"),
    "steps with no options": (on(AUTOSCALING) | {"upgradeStrategy": {"type": INCREMENTAL}}, OPTIONS, "required"),
    "no surge": (incremental(maxSurgePercent=0, stepSizePercent=0), f"{OPTIONS}.maxSurgePercent", "1 to 100"),
    "too much surge": (incremental(maxSurgePercent=101), f"{OPTIONS}.maxSurgePercent", "1 to 100"),
    "no step": (incremental(stepSizePercent=0), f"{OPTIONS}.stepSizePercent", "from 1"),
    "a step past the surge": (incremental(maxSurgePercent=5), f"{OPTIONS}.stepSizePercent", "maxSurgePercent, 5"),
    "no interval": (incremental(intervalSeconds=0), f"{OPTIONS}.intervalSeconds", "at least 1"),
    "no gateway class": (incremental(gatewayClassName=""), f"{OPTIONS}.gatewayClassName", "empty"),
}


@pytest.mark.parametrize(**table("fields,path,words", PROBLEMS))
def test_problems(fields, path, words):
    assert_only(problems(service(fields), Settings()), path, words)


def test_a_long_name():
    assert_only(problems(service(name="a" * 48), Settings()), "metadata.name", "47")


@pytest.mark.parametrize("name", ["ray.io/initializing-timeout", "rayop.io/upgrade-timeout"])
def test_a_bad_timeout(name):
    assert_only(problems(service(annotations={name: "1d"}), Settings()), f"metadata.annotations[{name}]", "duration")


def test_an_ignored_serve_service_is_reported():
    assert_only(warnings(service(incremental() | OWN_PORTS), Settings()), "spec.serveService", "ignored")


def test_a_strategy_whose_gate_is_off_is_reported_and_not_judged():
    off = Settings(gates=Gates(ray_service_incremental_upgrade=False))
    assert_only(warnings(service(incremental(stepSizePercent=0)), off), "spec.upgradeStrategy.type", "acts as None")
