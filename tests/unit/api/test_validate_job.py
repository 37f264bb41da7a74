import pytest

from rayop.api.raycronjob import RayCronJob
from rayop.api.rayjob import RayJob
from rayop.api.validation import raycronjob
from rayop.api.validation.rayjob import problems, warnings
from rayop.settings.model import Gates, Settings
from tests.unit.api.manifests import assert_only, cluster_spec, decode, env, head, table, template, workers

CLUSTER = "spec.rayClusterSpec"
STRATEGY = "spec.deletionStrategy"
RULES = f"{STRATEGY}.deletionRules"

SELECTOR = {"rayClusterSpec": None, "clusterSelector": {"ray.io/cluster": "shared"}}
SHUTDOWN = {"shutdownAfterJobFinishes": True}
SIDECAR, HTTP, INTERACTIVE = ({"submissionMode": f"{mode}Mode"} for mode in ("Sidecar", "HTTP", "Interactive"))
ESCAPED = {"entrypoint": r"echo 'a' \&\& echo b"}


def job(fields=None, **metadata):
    return decode(RayJob, on() | (fields or {}), **metadata)


def on(fields=None):
    return {"rayClusterSpec": cluster_spec(fields)}


def rule(policy, ttl=0, **condition):
    return {"policy": policy, "condition": {"ttlSeconds": ttl, **(condition or {"jobStatus": "FAILED"})}}


def rules(*each):
    return {"deletionStrategy": {"deletionRules": each}}


def legacy(success, failure):
    return {"deletionStrategy": {"onSuccess": {"policy": success}, "onFailure": {"policy": failure}}}


FINE = {
    "no entrypoint": {},
    "a selected cluster": SELECTOR | rules(rule("DeleteSelf")),
    "suspended": SHUTDOWN | {"suspend": True, "ttlSecondsAfterFinished": 5},
    "metadata on nightly Ray": on({"rayVersion": "nightly"}) | {"metadata": {"a": "b"}},
    "retries of a sidecar": SIDECAR | {"submitterConfig": {"backoffLimit": 3}},
    "a plain &&": {"entrypoint": "a && b"},
    "the escape inside quotes": {"entrypoint": r"""sed 's/a/\&\&/' "\"\&\&" """},
    "the escape where no shell came first": HTTP | ESCAPED,
    "fields that an own command ignores": ESCAPED
    | {"entrypointResources": "?", "submitterPodTemplate": template({"command": ["submit"]})},
    "entrypoint resources": {"entrypointResources": '{"TPU": 4, "a": 0.5}'},
    "legacy policies": SHUTDOWN | legacy("DeleteCluster", "DeleteWorkers"),
    "rules in order for each outcome": rules(
        rule("DeleteSelf", 9), rule("DeleteWorkers", 9), rule("DeleteSelf", 1, jobDeploymentStatus="Failed")
    ),
}


@pytest.mark.parametrize("fields", FINE.values(), ids=list(FINE))
def test_fine(fields):
    assert problems(job(fields), Settings()) + warnings(job(fields), Settings()) == []


PROBLEMS = {
    "no cluster": ({"rayClusterSpec": None}, CLUSTER, "required"),
    "a bad cluster": (on(workers(minReplicas=2, maxReplicas=1)), f"{CLUSTER}.workerGroupSpecs[0].minReplicas", "above"),
    "a cluster's own strategy": (
        on({"upgradeStrategy": {"type": "Recreate"}}),
        f"{CLUSTER}.upgradeStrategy.type",
        "unset",
    ),
    "service account auth": (
        on({"rayVersion": "2.55.0", "authOptions": {"enableK8sTokenAuth": True}}),
        f"{CLUSTER}.authOptions.enableK8sTokenAuth",
        "RayJob",
    ),
    "a misspelt mode": ({"submissionMode": "HttpMode"}, "spec.submissionMode", "'HttpMode' is not one of HTTPMode, "),
    "suspend without shutdown": ({"suspend": True}, "spec.suspend", "shutdownAfterJobFinishes"),
    "a TTL without shutdown": ({"ttlSecondsAfterFinished": 1}, "spec.ttlSecondsAfterFinished", "shutdown"),
    "a negative TTL": (SHUTDOWN | {"ttlSecondsAfterFinished": -1}, "spec.ttlSecondsAfterFinished", "at least 0"),
    "no time at all": ({"activeDeadlineSeconds": 0}, "spec.activeDeadlineSeconds", "at least 1"),
    "no time to start": ({"preRunningDeadlineSeconds": 0}, "spec.preRunningDeadlineSeconds", "at least 1"),
    "negative retries": ({"backoffLimit": -1}, "spec.backoffLimit", "at least 0"),
    "negative submitter retries": ({"submitterConfig": {"backoffLimit": -1}}, "spec.submitterConfig.backoffLimit", "0"),
    "a selector with no name": ({"clusterSelector": {"team": "a"}}, "spec.clusterSelector", "ray.io/cluster"),
    "a selector, suspended": (SELECTOR | SHUTDOWN | {"suspend": True}, "spec.suspend", "clusterSelector"),
    "a selector with retries": (SELECTOR | {"backoffLimit": 1}, "spec.backoffLimit", "clusterSelector"),
    "a selector with a sidecar": (SELECTOR | SIDECAR, "spec.submissionMode", "clusterSelector"),
    "interactive retries": (INTERACTIVE | {"backoffLimit": 1}, "spec.backoffLimit", "InteractiveMode"),
    "a sidecar with a template": (SIDECAR | {"submitterPodTemplate": {}}, "spec.submitterPodTemplate", "SidecarMode"),
    "a sidecar that would restart": (
        SIDECAR | on(head(pod={"restartPolicy": "Always"})),
        f"{CLUSTER}.headGroupSpec.template.spec.restartPolicy",
        "Never",
    ),
    "an empty submitter": ({"submitterPodTemplate": {}}, "spec.submitterPodTemplate.spec.containers", "at least one"),
    "junk in the submitter": (
        {"submitterPodTemplate": template({"command": "run"})},
        "spec.submitterPodTemplate.spec.containers[0].command",
        "a list",
    ),
    "bad YAML": ({"runtimeEnvYAML": "a: 1\n b: 2"}, "spec.runtimeEnvYAML", "line 2"),
    "YAML that is no mapping": ({"runtimeEnvYAML": "pip"}, "spec.runtimeEnvYAML", "mapping"),
    "resources that are not JSON": (HTTP | {"entrypointResources": "TPU=4"}, "spec.entrypointResources", "JSON"),
    "resources that are not numbers": ({"entrypointResources": '{"a": "4"}'}, "spec.entrypointResources", "numbers"),
    "the escaped &&": (ESCAPED, "spec.entrypoint", "write &&"),
    "an empty strategy": ({"deletionStrategy": {}}, STRATEGY, "either"),
    "a mixed strategy": (
        {"deletionStrategy": {"deletionRules": [rule("DeleteSelf")], "onSuccess": {}}},
        STRATEGY,
        "either",
    ),
    "a block with no policy": (legacy("DeleteSelf", None), f"{STRATEGY}.onFailure.policy", "required"),
    "keep and shut down": (SHUTDOWN | legacy("DeleteNone", "DeleteSelf"), f"{STRATEGY}.onSuccess.policy", "shutdown"),
    "deleting a shared cluster": (
        SELECTOR | legacy("DeleteCluster", "DeleteNone"),
        f"{STRATEGY}.onSuccess.policy",
        "not this",
    ),
    "rules and shutdown": (SHUTDOWN | rules(rule("DeleteSelf")), RULES, "shutdown"),
    "deleting autoscaled workers": (
        on({"enableInTreeAutoscaling": True}) | rules(rule("DeleteWorkers")),
        f"{RULES}[0].policy",
        "Autoscaling",
    ),
    "a rule with no outcome": (rules(rule("DeleteSelf", jobStatus=None)), f"{RULES}[0].condition", "exactly one"),
    "a repeated rule": (rules(rule("DeleteSelf"), rule("DeleteSelf", 5)), f"{RULES}[1]", "rule 0"),
    "rules out of order": (
        rules(rule("DeleteSelf", 1), rule("DeleteWorkers", 2)),
        f"{RULES}[0].condition.ttlSeconds",
        "DeleteSelf cannot come before DeleteWorkers",
    ),
}


@pytest.mark.parametrize(**table("fields,path,words", PROBLEMS))
def test_problems(fields, path, words):
    assert_only(problems(job(fields), Settings()), path, words)


WARNINGS = {
    "an unused cluster spec": (SELECTOR | on(workers(replicas=10**6)), CLUSTER, "ignored"),
    "an unused submitter": (HTTP | {"submitterPodTemplate": {}}, "spec.submitterPodTemplate", "HTTPMode"),
    "the cluster's own": (on(workers(numOfHosts=0)), f"{CLUSTER}.workerGroupSpecs[0].numOfHosts", "no pods"),
}


@pytest.mark.parametrize(**table("fields,path,words", WARNINGS))
def test_warnings(fields, path, words):
    assert_only(warnings(job(fields), Settings()), path, words)


def test_name_length():
    assert problems(job(name="a" * 47), Settings()) == []
    assert_only(problems(job(name="a" * 48), Settings()), "metadata.name", "47")


def test_the_cluster_is_judged_with_the_jobs_annotations():
    redis = on(head(env("RAY_REDIS_ADDRESS")))
    assert problems(job(redis), Settings())
    assert not problems(job(redis, annotations={"ray.io/ft-enabled": "true"}), Settings())


def test_a_strategy_needs_its_gate():
    off = Settings(gates=Gates(ray_job_deletion_policy=False))
    assert_only(problems(job(rules(rule("DeleteSelf"))), off), STRATEGY, "RayJobDeletionPolicy")


def cron(name="a" * 36, **fields):
    return decode(
        RayCronJob, {"schedule": "@daily", "timeZone": "Asia/Tokyo", "jobTemplate": on(), **fields}, name=name
    )


CRON = {
    "a long name": (cron("a" * 37), "metadata.name", "36"),
    "a date that never comes": (cron(schedule="0 0 30 2 *"), "spec.schedule", "never fires"),
    "an unknown zone": (cron(timeZone="Tokyo"), "spec.timeZone", "'Tokyo'"),
    "a bad template": (cron(jobTemplate={}), "spec.jobTemplate.rayClusterSpec", "required"),
}


@pytest.mark.parametrize(**table("obj,path,words", CRON))
def test_cron_problems(obj, path, words):
    assert_only(raycronjob.problems(obj, Settings()), path, words)


def test_cron_warnings_are_its_templates():
    found = raycronjob.warnings(cron(jobTemplate=SELECTOR | on()), Settings())
    assert_only(found, "spec.jobTemplate.rayClusterSpec", "ignored")
