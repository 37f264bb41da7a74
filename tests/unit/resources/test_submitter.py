"""The submitter's builders, and its script run by real bash against a scripted copy of Ray's client."""

import json
import os
import sys
from pathlib import Path

import anyio
import pytest

from rayop.resources.job_cluster import job_cluster
from rayop.resources.services import stable_head_service
from rayop.resources.submitter import submitter_job
from rayop.settings.model import Gates, Settings
from sandbox.standin_ray import standin_ray
from tests.support.rayjob_objects import AWKWARD, cluster_spec, ray_cluster, ray_job

CLIENT = """
import json, os

script = json.loads(os.environ["SCRIPT"])

class Status(str):
    def is_terminal(self):
        return self in ("SUCCEEDED", "FAILED", "STOPPED")

class JobSubmissionClient:
    def __init__(self, address, headers):
        pass

    def submit_job(self, **job):
        with open(os.environ["SUBMITTED"], "a") as record:
            print(json.dumps(job), file=record)

    def get_job_status(self, job_id):
        status = script["statuses"].pop(0)
        if status is None:
            raise RuntimeError("Request failed with status code 404: Job does not exist.")
        return Status(status)

    async def tail_job_logs(self, job_id):
        for text in script["streams"].pop(0):
            if text is None:
                raise RuntimeError("WebSocket connection closed unexpectedly")
            yield text
"""


@pytest.fixture
async def run(tmp_path):
    (tmp_path / "ray").mkdir()
    (tmp_path / "ray" / "job_submission.py").write_text(CLIENT)
    (record := tmp_path / "submitted").touch()

    async def run(spec, statuses=(None, "RUNNING", "SUCCEEDED"), streams=([],), env=None, cluster=None):
        job, address = ray_job(spec, {"jobId": "the id"}), ray.url.removeprefix("http://")
        pod = submitter_job(job, cluster or ray_cluster(), address, Settings())["spec"]["template"]["spec"]
        container = pod["containers"][0]
        assert "$" not in container["args"][0], "Kubernetes would expand it"
        environment = {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.defpath}",
            "PYTHONPATH": str(tmp_path),
            "HOME": "/submitter",
            "SCRIPT": json.dumps({"statuses": statuses, "streams": streams}),
            "SUBMITTED": str(record),
            **{entry["name"]: entry["value"] for entry in container["env"] if "value" in entry},
            **(env or {}),
        }
        done = await anyio.run_process([*container["command"], *container["args"]], env=environment, check=False)
        return done, [json.loads(line) for line in record.read_text().splitlines()]

    async with standin_ray() as ray:
        yield run


async def test_everything_reaches_ray_byte_for_byte(run):
    entrypoint = f"  python prepare.py && python train.py {AWKWARD} ; # done\n"
    runtime_env = {"env_vars": {"PASSWORD": "pa$sword", "TEXT": AWKWARD}, "pip": ["${RAY_RUNTIME_ENV_DIR}/a"]}
    spec = {
        "entrypoint": entrypoint,
        "runtimeEnvYAML": json.dumps(runtime_env, ensure_ascii=False),
        "metadata": {"note": AWKWARD},
        "entrypointNumCpus": 0.5,
        "entrypointResources": '{"R1": 2}',
    }
    done, submitted = await run(spec)
    assert done.returncode == 0, done.stderr
    assert submitted == [
        {
            "entrypoint": entrypoint,
            "submission_id": "the id",
            "runtime_env": runtime_env,
            "metadata": {"note": AWKWARD},
            "entrypoint_num_cpus": 0.5,
            "entrypoint_resources": {"R1": 2},
        }
    ]


async def test_a_restarted_submitter_only_follows_the_log(run):
    done, submitted = await run({}, statuses=["RUNNING", "RUNNING", "SUCCEEDED"], streams=[["all of it\n"]])
    assert (done.returncode, submitted) == (0, [])
    assert done.stdout.startswith(b"all of it\n")


async def test_a_dropped_log_stream_is_resumed_without_repeats(run):
    statuses = [None, "RUNNING", "FAILED", "FAILED"]
    done, submitted = await run({}, statuses, streams=[["one\ntw", None], ["one\n", "two\nthree\n"]])
    assert (done.returncode, len(submitted)) == (0, 1)
    assert b"\none\ntwo\nthree\nThe job ended as FAILED" in done.stdout


async def test_a_stream_that_closes_quietly_while_the_job_runs_is_resumed_too(run):
    statuses = [None, "RUNNING", "RUNNING", "SUCCEEDED"]
    done, _ = await run({}, statuses, streams=[["one\n"], ["one\ntwo\n"]])
    assert done.stdout.endswith(b"\none\ntwo\nThe job ended as SUCCEEDED\n")


async def test_a_job_that_ray_loses_is_not_submitted_again(run):
    done, submitted = await run({}, statuses=[None, "RUNNING", None])
    assert (done.returncode, len(submitted)) == (0, 1)


def template(**container):
    return {"submitterPodTemplate": {"spec": {"containers": [{"name": "mine", "image": "mine", **container}]}}}


OWN = template(env=[{"name": "A", "value": "it's"}, {"name": "UNUSED", "value": "x"}])
SECRET = template(env=[{"name": "KEY", "valueFrom": {"secretKeyRef": {"name": "s", "key": "k"}}}])
LENDING = {
    "a shell variable is lent": (OWN, "run $A ${A} $HOME", "run $A ${A} $HOME", {"A": "it's"}),
    "a Kubernetes reference is filled in": (OWN, "run $(A) $(date)", "run it's $(date)", {"A": "it's"}),
    "a secret stays out of the entrypoint": (SECRET, "run $(KEY)", "run ${KEY}", {"KEY": "hush"}),
    "the runtime environment wins": (OWN | {"runtimeEnvYAML": "env_vars: {A: b}"}, "run $A", "run $A", {"A": "b"}),
    "the head's own variable wins": (template(env=[{"name": "ON_HEAD", "value": "x"}]), "$ON_HEAD", "$ON_HEAD", None),
    "envFrom counts too": (template(envFrom=[{"secretRef": {}}]), "$KEY $HOME $NO", "$KEY $HOME $NO", {"KEY": "hush"}),
    "an undeclared variable is Ray's": ({}, "run $KEY $(KEY)", "run $KEY $(KEY)", None),
}


@pytest.mark.parametrize(("spec", "written", "entrypoint", "env_vars"), LENDING.values(), ids=list(LENDING))
async def test_variables_of_the_submitter(run, spec, written, entrypoint, env_vars):
    cluster = ray_cluster(cluster_spec(env=[{"name": "ON_HEAD", "value": "head"}]))
    _, [job] = await run(spec | {"entrypoint": written}, env={"KEY": "hush"}, cluster=cluster)
    assert (job["entrypoint"], job.get("runtime_env", {}).get("env_vars")) == (entrypoint, env_vars)


def test_a_custom_command_is_untouched_and_gets_the_address_and_token():
    job = ray_job(template(command=["/submitter"], args=["$(X)"]), {"jobId": "a$(b)"})
    cluster = ray_cluster(cluster_spec() | {"authOptions": {"mode": "token", "secretName": "s"}})
    [container] = submitter_job(job, cluster, "head:8265", Settings())["spec"]["template"]["spec"]["containers"]
    assert (container["command"], container["args"]) == (["/submitter"], ["$(X)"])
    assert {entry["name"]: entry.get("value") or entry["valueFrom"] for entry in container["env"]} == {
        "PYTHONUNBUFFERED": "1",
        "RAY_DASHBOARD_ADDRESS": "head:8265",
        "RAY_JOB_SUBMISSION_ID": "a$$(b)",
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": {"secretKeyRef": {"name": "s", "key": "auth_token"}},
    }


@pytest.mark.parametrize(("gate", "restart_policy"), [(False, None), (True, "OnFailure")])
def test_a_sidecar_joins_a_head_that_is_never_restarted(gate, restart_policy):
    job = ray_job({"submissionMode": "SidecarMode"}, {"jobId": "a", "rayClusterName": "c"})
    built = job_cluster(job, Settings(gates=Gates(sidecar_submitter_restart=gate)))
    pod = built["spec"]["headGroupSpec"]["template"]["spec"]
    assert built["metadata"]["annotations"] == {"ray.io/disable-provisioned-head-restart": "true"}
    assert (pod["restartPolicy"], pod["containers"][1].get("restartPolicy")) == ("Never", restart_policy)
    assert "http://127.0.0.1:8265" in pod["containers"][1]["args"][0]
    assert len(job.spec.ray_cluster_spec.head_group_spec.template["spec"]["containers"]) == 1


def test_the_stable_service_drops_what_only_one_service_can_hold():
    custom = {"type": "NodePort", "clusterIP": "10.0.0.9", "ports": [{"name": "ui", "port": 80, "nodePort": 30080}]}
    spec = stable_head_service(ray_job(), ray_cluster(cluster_spec(headService={"spec": custom})), Settings())["spec"]
    assert (spec["type"], spec["ports"][0]["port"]) == ("NodePort", 80)
    assert "clusterIP" not in spec
    assert "nodePort" not in spec["ports"][0]
