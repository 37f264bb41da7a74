"""The dashboard and the alert rules, judged by Prometheus itself."""

import json
import shutil
from string import Template

import pytest

from deploy.generate import DASHBOARD
from deploy.helm import CHART
from sandbox import tools
from sandbox.prometheus import PROMTOOL, prometheus
from sandbox.proxy import open_proxy
from sandbox.shell import call
from tests.support.manifests import cluster_spec, raycluster
from tests.support.waiting import eventually

pytestmark = pytest.mark.skipif(not shutil.which("apt-get"), reason="Prometheus comes from Debian or Ubuntu")

ALERTS = CHART / "files/alerts.yaml"
VARIABLES = {"job": "rayop", "namespace": ".*", "__rate_interval": "5m"}


async def populate(kube):
    """One object of each kind, and a cluster with a second head."""
    ray = {"apiVersion": "ray.io/v1", "metadata": {"name": "other"}}
    await kube.create({**ray, "kind": "RayJob", "spec": {"entrypoint": "true", "rayClusterSpec": cluster_spec()}})
    await kube.create({**ray, "kind": "RayService", "spec": {"rayClusterConfig": cluster_spec()}})
    await kube.create(raycluster("twins", 1))
    await kube.wait_condition("RayCluster", "twins")
    head = await kube.get("Pod", "twins-head")
    metadata = {"name": "second-head", "labels": head["metadata"]["labels"]}
    await kube.create({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": head["spec"]})


async def test_every_panel_has_data_and_a_duplicate_head_fires_its_alert(world, tmp_path):
    kube = world.kube
    async with open_proxy(world.operator_kubeconfig) as proxy:
        elect = ("--enable-leader-election", f"--leader-election-namespace={kube.namespace}")
        operator = await world.start_operator(*elect, kubeconfig=proxy.kubeconfig)
        with prometheus(tmp_path, "rayop", [operator.metrics_url.removeprefix("http://")], ALERTS) as server:
            await eventually(lambda: server.query("up == 1"))
            await populate(kube)
            await eventually(lambda: proxy.watching("pods"))
            proxy.cut_watches("pods")

            [alert] = await eventually(lambda: server.query('ALERTS{alertstate="firing"}'))
            fired = {"alertname": "RayopDuplicateHead", "namespace": kube.namespace, "name": "twins"}
            assert fired.items() <= alert["metric"].items()

            async def all_panels_have_data():
                for panel in json.loads(DASHBOARD.read_text())["panels"]:
                    for target in panel["targets"]:
                        samples = await server.query(Template(target["expr"]).substitute(VARIABLES))
                        assert any(sample["value"][1] != "NaN" for sample in samples), panel["title"]
                return True

            await eventually(all_panels_have_data)

            await kube.delete("Pod", "second-head")
            await eventually(lambda: server.query('absent(ALERTS{alertstate="firing"})'))


LEADING = {'leader_election_master_status{job="rayop", pod="a"}': "1x20"}


def cluster(reason):
    return f'rayop_cluster_ready{{job="rayop", name="c", reason="{reason}"}}'


def errors(reason):
    return f'rayop_reconcile_errors_total{{job="rayop", reason="{reason}"}}'


# Series with a sample each minute, and the alert that fires after 20 minutes.
HISTORIES = {
    "a ready cluster": (LEADING | {cluster("PodsReady"): "1x20"}, None),
    "a suspended cluster": (LEADING | {cluster("Suspended"): "0x20"}, None),
    "a cluster that has just turned unready": (LEADING | {cluster("PodsStarting"): "_x15 0x5"}, None),
    "a cluster stuck for changing reasons": (
        LEADING | {cluster("PodsStarting"): "0x9 stale", cluster("QuotaExceeded"): "_x10 0x10"},
        "RayopClusterStuck",
    ),
    "a duplicate head alerts once": (
        LEADING | {cluster("DuplicateHeadPods"): "0x20", errors("DuplicateHeadPods"): "0+60x20"},
        "RayopDuplicateHead",
    ),
    "only standbys": ({'leader_election_master_status{job="rayop"}': "0x20"}, "RayopNoLeader"),
    "only another program leads": ({'leader_election_master_status{job="other"}': "1x20"}, "RayopNoLeader"),
    "a queue that drains": (LEADING | {'workqueue_depth{job="rayop"}': "2000-100x20"}, None),
    "a queue that stays long": (LEADING | {'workqueue_depth{job="rayop"}': "200x20"}, "RayopQueueBacklog"),
    "an error now and then": (LEADING | {errors("ApiError"): "0+2x20"}, None),
    "steady errors": (LEADING | {errors("ApiError"): "0+60x20"}, "RayopErrorRate"),
}


def test_each_alert_fires_for_its_trouble_only(tmp_path):
    tools.fetch_prometheus()
    tests = [
        {
            "name": name,
            "interval": "1m",
            "input_series": [{"series": series, "values": values} for series, values in history.items()],
            "promql_expr_test": [
                {
                    "expr": 'count by (alertname) (ALERTS{alertstate="firing"})',
                    "eval_time": "20m",
                    "exp_samples": [{"labels": f'{{alertname="{alert}"}}', "value": 1}] if alert else [],
                }
            ],
        }
        for name, (history, alert) in HISTORIES.items()
    ]
    (file := tmp_path / "tests.json").write_text(json.dumps({"rule_files": [str(ALERTS)], "tests": tests}))
    assert "SUCCESS" in call(PROMTOOL, "test", "rules", file)
