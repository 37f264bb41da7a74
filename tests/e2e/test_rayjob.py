"""RayJob with real Ray. Starting a cluster is the slow part, so each one serves several checks."""

import json
from pathlib import Path
from urllib.parse import quote

import anyio
import pytest
import yaml

from sandbox.images import RAY_IMAGE
from sandbox.standin_ray import standin_ray
from tests.support.manifests import cluster_spec, raycluster
from tests.support.rayjob_objects import AWKWARD
from tests.support.rayjobs import rayjob, reaches
from tests.support.waiting import eventually

SLOW = 240
TOKEN_AUTH = {"authOptions": {"mode": "token"}}

PASSWORD = """pa$sword `id` $(X) "it's" naïve"""
TEXT = {
    "entrypoint": (
        """echo "home=$HOME" 'kept=$HOME' && echo "ran=$(echo it)" `echo too`\n"""
        """printf '%s\\n' "$PASSWORD" '日本語 $(X)'; # A comment.\n"""
    ),
    "runtimeEnvYAML": yaml.safe_dump({"env_vars": {"PASSWORD": PASSWORD}}, allow_unicode=True),
    "metadata": {"note": AWKWARD},
}
PRINTED = {"home=/home/ray kept=$HOME", "ran=it too", PASSWORD, "日本語 $(X)"}

ASK_RAY = """
import json, os, urllib.request
headers = {{"Authorization": "Bearer " + os.environ.get("RAY_AUTH_TOKEN", "")}}
request = urllib.request.Request("http://127.0.0.1:8265/api/jobs/{path}", {body!r}, headers)
print(urllib.request.urlopen(request).read().decode())
"""


async def ask_ray(kube, cluster, path, body=None):
    code = ASK_RAY.format(path=path, body=body and json.dumps(body).encode())
    return json.loads(await kube.python(f"{cluster}-head", code))


async def assert_text_arrived(kube, status):
    job = await ask_ray(kube, status["rayClusterName"], status["jobId"])
    assert (job["entrypoint"], job["metadata"]) == (TEXT["entrypoint"], TEXT["metadata"])
    assert job["runtime_env"]["env_vars"] == {"PASSWORD": PASSWORD}
    assert_printed((await ask_ray(kube, status["rayClusterName"], f"{status['jobId']}/logs"))["logs"])


def assert_printed(log):
    assert PRINTED.issubset(log.splitlines()), log


async def test_the_example_succeeds_on_a_head_service_with_a_custom_name(kube):
    example = yaml.safe_load(await anyio.Path(Path(__file__).parents[2], "examples/rayjob.yaml").read_text())
    await kube.create(example)
    status = await reaches(kube, "squares", "Running", timeout=SLOW)
    host = f"my-ray-head.{kube.namespace}.svc.cluster.local"
    [worker] = await kube.pods(status["rayClusterName"], "worker")
    assert status["dashboardURL"] == f"{host}:8265"
    assert f"--address={host}:6379" in worker["spec"]["containers"][0]["args"][0]
    assert await kube.get("Service", f"{status['rayClusterName']}-head-svc") is None

    await reaches(kube, "squares", "Complete", jobStatus="SUCCEEDED", timeout=SLOW)
    log, ours = await kube.kubectl("logs", "job/squares"), ["The squares add up to 285", "done"]
    # Until it has exited, a driver prints the notices of Ray's autoscaler among the job's own lines.
    assert [line for line in log.splitlines() if line in ours] == ours, log
    await kube.wait_gone("RayCluster", status["rayClusterName"])


async def test_a_sidecar_job_fails_and_its_retry_succeeds(kube):
    spec = cluster_spec(real=True, **TOKEN_AUTH)
    await kube.create(rayjob("sidecar", "SidecarMode", entrypoint="exit 3", backoffLimit=1, rayClusterSpec=spec))
    first = await reaches(kube, "sidecar", "Initializing")
    await kube.wait("RayCluster", first["rayClusterName"])
    await kube.patch("RayJob", "sidecar", {"spec": TEXT})  # This reaches only the next attempt.

    status = await reaches(kube, "sidecar", "Complete", jobStatus="SUCCEEDED", failed=1, timeout=SLOW)
    [retry] = await kube.events("sidecar", "Retrying")
    assert "AppFailed" in retry["note"]
    assert "exit code 3" in retry["note"]
    await assert_text_arrived(kube, status)
    assert_printed(await kube.kubectl("logs", f"{status['rayClusterName']}-head", "-c", "ray-job-submitter"))
    await kube.delete("RayJob", "sidecar")


async def test_a_job_is_suspended_resumed_and_loses_its_head(kube):
    fields = {"entrypoint": "sleep 600", "shutdownAfterJobFinishes": True, "ttlSecondsAfterFinished": 600}
    await kube.create(rayjob("long", "K8sJobMode", real=True, **fields))
    first = await reaches(kube, "long", jobStatus="RUNNING", timeout=SLOW)
    await kube.patch("RayJob", "long", {"spec": {"suspend": True}})
    await kube.wait_condition("RayJob", "long", "Suspended", timeout=SLOW)
    assert await kube.pods(first["rayClusterName"]) + await kube.list("Pod", {"job-name": "long"}) == []

    await kube.patch("RayJob", "long", {"spec": {"suspend": False}})
    second = await reaches(kube, "long", jobStatus="RUNNING", timeout=SLOW)
    await kube.delete("Pod", f"{second['rayClusterName']}-head")
    await reaches(kube, "long", "Failed", reason="AppFailed", failed=1, timeout=SLOW)

    async def submitter_is_gone():
        return not await kube.list("Pod", {"job-name": "long"})

    await eventually(submitter_is_gone)
    await kube.delete("RayJob", "long")


@pytest.fixture(scope="module")
async def shared(kube):
    await kube.create(raycluster("shared", real=True, **TOKEN_AUTH))
    await kube.wait_condition("RayCluster", "shared", timeout=SLOW)
    return "shared"


@pytest.fixture
async def decoy():
    async with standin_ray() as ray:
        yield ray


async def test_text_reaches_ray_whole_in_the_other_modes(kube, shared):
    await kube.create(rayjob("by-job", "K8sJobMode", on=shared, jobId="it's $(an) id", **TEXT))
    await kube.create(rayjob("by-http", "HTTPMode", on=shared, **TEXT))
    await kube.create(rayjob("by-hand", "InteractiveMode", on=shared))
    await reaches(kube, "by-hand", "Waiting")
    submitted = await ask_ray(kube, shared, "", {"entrypoint": "true"})
    await kube.patch("RayJob", "by-hand", {"spec": {"jobId": submitted["submission_id"]}})

    await reaches(kube, "by-hand", "Complete", jobStatus="SUCCEEDED", timeout=SLOW)
    await assert_text_arrived(kube, await reaches(kube, "by-http", "Complete", jobStatus="SUCCEEDED", timeout=SLOW))
    status = await reaches(kube, "by-job", "Complete", jobStatus="SUCCEEDED", timeout=SLOW)
    await assert_text_arrived(kube, status | {"jobId": quote(status["jobId"])})
    assert_printed(await kube.kubectl("logs", "job/by-job"))


async def test_failures_and_a_deadline(kube, shared):
    submitter = {"name": "mine", "image": RAY_IMAGE, "env": [{"name": "WORD", "value": "oops"}]}
    fields = {"entrypoint": "echo $WORD; exit 3", "submitterPodTemplate": {"spec": {"containers": [submitter]}}}
    await kube.create(rayjob("broken", "K8sJobMode", on=shared, **fields))
    await kube.create(rayjob("bad-env", on=shared, runtimeEnvYAML="env_vars: [1]"))
    await kube.create(rayjob("late", on=shared, entrypoint="sleep 600"))
    await reaches(kube, "late", jobStatus="RUNNING", timeout=SLOW)
    await kube.patch("RayJob", "late", {"spec": {"activeDeadlineSeconds": 1}})

    late = await reaches(kube, "late", "Failed", reason="DeadlineExceeded", jobStatus="STOPPED", timeout=SLOW)
    assert (await ask_ray(kube, shared, late["jobId"]))["status"] == "STOPPED"
    await reaches(kube, "bad-env", "Failed", says="env_vars", timeout=SLOW)
    await reaches(kube, "broken", "Failed", reason="AppFailed", jobStatus="FAILED", says="oops", timeout=SLOW)
    assert (await kube.get("Job", "broken"))["status"]["succeeded"] == 1


async def test_a_job_outlives_submitter_and_operator_and_is_followed_by_proxy(shared_world, kube, shared, decoy):
    entrypoint = "echo started | tee -a /tmp/runs; until [ -e /tmp/go ]; do sleep 0.2; done"
    await kube.create(rayjob("survivor", "K8sJobMode", on=shared, entrypoint=entrypoint))
    await reaches(kube, "survivor", jobStatus="RUNNING", timeout=SLOW)
    await shared_world.operators[0].kill()
    [first] = await kube.list("Pod", {"job-name": "survivor"})
    await kube.kubectl("delete", "pod", first["metadata"]["name"])

    async def a_new_submitter_follows_the_log():
        return "started" in (await kube.kubectl("logs", "--selector=job-name=survivor")).splitlines()

    await eventually(a_new_submitter_follows_the_log, SLOW)
    await kube.delete("Job", "survivor")
    await kube.kubectl("exec", f"{shared}-head", "--", "touch", "/tmp/go")

    # Any direct call would show at the stand-in.
    successor = await shared_world.start_operator("--use-kubernetes-proxy", env=decoy.env)
    await kube.create(rayjob("proxied", on=shared, entrypoint="sleep 600"))
    await reaches(kube, "survivor", "Complete", jobStatus="SUCCEEDED", timeout=SLOW)
    assert await kube.kubectl("exec", f"{shared}-head", "--", "cat", "/tmp/runs") == "started\n"

    proxied = await reaches(kube, "proxied", jobStatus="RUNNING", timeout=SLOW)
    await kube.delete("RayJob", "proxied")
    await kube.wait_gone("RayJob", "proxied")

    async def is_stopped():
        return (await ask_ray(kube, shared, proxied["jobId"]))["status"] == "STOPPED"

    await eventually(is_stopped)
    assert not decoy.heads
    await successor.stop()
    await shared_world.operators[0].start()
