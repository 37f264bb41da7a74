"""What users do: each kind's life cycle, a step at a time, and random edits that wait for nothing."""

from datetime import UTC, datetime, timedelta

from sandbox.pod_states import ended, exited, running
from tests.support.manifests import cluster_spec, raycluster, worker_group
from tests.support.rayjobs import rayjob
from tests.support.rayservices import active, pending, rayservice, serve_config, versions

RECREATE = {"type": "Recreate"}


def _groups(replicas, version="1", *others):
    group = worker_group(replicas=replicas)
    group["rayStartParams"] = {"num-cpus": version}
    return [group, *others]


async def _ready(user, workers):
    await user.until(lambda: len(user.pods("worker")) == workers and user.pods("head"), f"get {workers} workers")
    await user.until_true("Ready")


async def cluster(user):
    await user.create(raycluster(user.name, 2, upgradeStrategy=RECREATE))
    await _ready(user, 2)
    await user.delete("Pod", user.pods("worker")[0])
    await _ready(user, 2)
    await user.edit(workerGroupSpecs=_groups(2, "2"))
    await _ready(user, 2)
    await user.edit(workerGroupSpecs=_groups(1, "2"))
    await _ready(user, 1)
    await user.edit(suspend=True)
    await user.until_true("RayClusterSuspended")
    await user.edit(suspend=False)
    await _ready(user, 1)


async def cluster_reborn(user):
    """With a head of a random name, a token and a cleanup of Redis. Then again under the same name."""
    options = {"gcsFaultToleranceOptions": {"redisAddress": "redis:6379"}, "enableInTreeAutoscaling": True}
    await user.create(raycluster(user.name, 1, rayVersion="2.47.0", **options))
    await _ready(user, 1)
    await user.delete("Pod", user.pods("head")[0])
    await _ready(user, 1)
    await user.world.kube.delete("RayCluster", user.name)
    await user.put(await _job_pod(user), ended(0))
    await user.until(lambda: not user.all("RayCluster"), "go")
    await user.create(raycluster(user.name, 1, authOptions={"mode": "token"}))
    await _ready(user, 1)


async def _job_pod(user):
    def started():
        pods = user.all("Pod").items()
        return [name for name, pod in pods if "job-name" in pod["metadata"]["labels"] and pod["status"].get("podIP")]

    return (await user.until(started, "start a Job's pod"))[0]


async def _job_has(user, **fields):
    """Its status, once that has these fields."""

    def found():
        return next(
            (job["status"] for job in user.all("RayJob").values() if fields.items() <= job["status"].items()), 0
        )

    return await user.until(found, f"reach {fields}")


def _ray_says(user, status, word):
    user.dashboard(status["rayClusterName"]).set_job(status["jobId"], word)


async def _succeed(user, **fields):
    _ray_says(user, await _job_has(user, jobDeploymentStatus="Running", jobStatus="RUNNING", **fields), "SUCCEEDED")
    await _job_has(user, jobDeploymentStatus="Complete")


async def _cleaned_up(user):
    await user.until(lambda: not user.all("RayCluster"), "delete its cluster")


async def job_retried(user):
    """The operator submits. The first attempt loses its head, perhaps before the status knows of the job."""
    await user.create(rayjob(user.name, backoffLimit=1, shutdownAfterJobFinishes=True))
    await user.until(lambda: any(head.submissions for head in user.dashboards().values()), "submit")
    await user.delete("Pod", user.pods("head")[0])
    await _succeed(user, failed=1)
    await _cleaned_up(user)


async def job_with_submitter(user):
    await user.create(rayjob(user.name, "K8sJobMode", shutdownAfterJobFinishes=True))
    submitter = await _job_pod(user)
    _ray_says(user, user.obj["status"], "SUCCEEDED")
    await user.put(submitter, ended(0))
    await _job_has(user, jobDeploymentStatus="Complete")
    await _cleaned_up(user)


async def job_with_sidecar(user):
    await user.create(rayjob(user.name, "SidecarMode", shutdownAfterJobFinishes=True))
    _ray_says(user, await _job_has(user, jobDeploymentStatus="Running"), "FAILED")
    await user.put(user.pods("head")[0], running(**{"ray-job-submitter": exited(1)}))
    await _job_has(user, jobDeploymentStatus="Failed", reason="AppFailed")
    await _cleaned_up(user)


async def cron_job(user):
    spec = {"schedule": "@every 100h", "suspend": True, "jobTemplate": rayjob(user.name)["spec"]}
    await user.create({"apiVersion": "ray.io/v1", "kind": "RayCronJob", "metadata": {"name": user.name}, "spec": spec})
    await user.set_status(lastScheduleTime=f"{datetime.now(UTC) - timedelta(hours=101):%Y-%m-%dT%H:%M:%SZ}")
    await user.edit(suspend=False)
    await _succeed(user)


def _finish_deploying(user, first_seen):
    """Only once the operator has seen that they are not running, so that it had the chance to switch too early."""
    for host, head in user.dashboards().items():
        deploying = head.applications.get("app", {}).get("status") == "DEPLOYING"
        if deploying and head.requests > first_seen.setdefault(host, head.requests):
            selector = user.all("Service").get(f"{user.name}-serve-svc", {}).get("spec", {}).get("selector", {})
            if host.startswith(f"{selector.get('ray.io/cluster')}-head-svc."):
                user.complaints.append(f"requests were sent to a cluster that was still deploying: {host}")
            head.set_application("app", "RUNNING")


async def _serves(user, version, ray_version):
    first_seen = {}

    def serving():
        _finish_deploying(user, first_seen)
        name = active(user.obj)
        current = user.all("RayCluster")[name]["spec"]["rayVersion"] == ray_version and not pending(user.obj)
        return current and versions(user.dashboard(name))[-1] == version and len(user.all("RayCluster")) == 1

    await user.until(serving, f"serve version {version} on one cluster of Ray {ray_version}")
    await user.until_true("Ready")


async def _new_service(user):
    await user.create(rayservice(user.name, 0, cluster={"rayVersion": "2.60.0"}, rayClusterDeletionDelaySeconds=0))


async def service(user):
    await _new_service(user)
    await _serves(user, "1", "2.60.0")
    await user.edit(serveConfigV2=serve_config("2"))
    await _serves(user, "2", "2.60.0")
    await user.edit(rayClusterConfig={"rayVersion": "2.61.0"})
    await _serves(user, "2", "2.61.0")


async def cluster_edits(user):
    pick = user.random.choice
    await user.create(raycluster(user.name, 1, upgradeStrategy=RECREATE))
    for _ in range(6):
        await user.dawdle()
        pods = user.pods("head") + user.pods("worker")
        match pick(["scale", "scale", "suspend", "delete", "crash"]):
            case "scale":
                pair = pick([[], [worker_group("pair", numOfHosts=2)]])
                await user.edit(workerGroupSpecs=_groups(pick([0, 1, 3]), pick("112"), *pair))
            case "suspend":
                await user.edit(suspend=not user.obj["spec"].get("suspend"))
            case "delete" if pods:
                await user.delete("Pod", pick(pods))
            case "crash" if pods:
                await user.put(pick(pods), ended())
    await user.edit(suspend=False, workerGroupSpecs=_groups(1, "1", worker_group("pair", numOfHosts=2)))
    await _ready(user, 3)


async def job_edits(user):
    manifest = rayjob(user.name, backoffLimit=20, shutdownAfterJobFinishes=True, rayClusterSpec=cluster_spec(1))
    await user.create(manifest)
    for _ in range(4):
        await user.dawdle()
        match user.random.choice(["suspend", "suspend", "behead", "again"]):
            case "suspend":
                await user.edit(suspend=not user.obj["spec"].get("suspend"))
            case "behead" if heads := user.pods("head"):
                await user.delete("Pod", heads[0])
            case "again":
                await user.delete("RayJob", user.name)
                await user.create(manifest)
    await user.edit(suspend=False)

    def completes():
        for head in user.dashboards().values():
            for job_id in [job_id for job_id, job in head.jobs.items() if job.ended is None]:
                head.set_job(job_id, "SUCCEEDED")
        return user.obj["status"]["jobDeploymentStatus"] == "Complete"

    await user.until(completes, "complete")
    await _cleaned_up(user)


async def service_edits(user):
    pick = user.random.choice
    await _new_service(user)
    await _serves(user, "1", "2.60.0")
    for _ in range(3):
        config = {"rayVersion": pick(["2.60.0", "2.61.0", "2.62.0"])}
        await user.edit(rayClusterConfig=config, serveConfigV2=serve_config(pick("12")))
        await user.dawdle()
    await user.edit(rayClusterConfig={"rayVersion": "2.60.0"}, serveConfigV2=serve_config("1"))
    await _serves(user, "1", "2.60.0")


LIFE_CYCLES = (cluster, cluster_reborn, job_retried, job_with_submitter, job_with_sidecar, cron_job, service)
# What a RayJob's cluster may or may not get before it is deleted: a second head, and the RayJob's Service.
UNCOMPARED = {story: {"Service of a RayJob"} for story in (job_with_submitter, job_with_sidecar, job_edits)}
UNCOMPARED[job_retried] = {"Service of a RayJob", "Pod headgroup"}
# How much of these the operator sees depends on its pace, so their counts have no one right value.
RANDOM_EDITS = (cluster_edits, job_edits, service_edits)
