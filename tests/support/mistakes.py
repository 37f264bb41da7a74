"""Manifests that the API server refuses, with what `rayop check` says of each."""

from functools import reduce
from operator import getitem

from tests.support.manifests import raycluster
from tests.support.rayjobs import rayjob

HEAD = "spec.headGroupSpec"
RAY = f"{HEAD}.template.spec.containers.0"


def custom(kind, name="demo", **spec):
    return {"apiVersion": "ray.io/v1", "kind": kind, "metadata": {"name": name}, "spec": spec}


def edited(manifest, path, value):
    *parents, last = (int(step) if step.isdecimal() else step for step in path.split("."))
    reduce(getitem, parents, manifest)[last] = value
    return manifest


def cluster_with(path, value):
    return edited(raycluster("demo", 1), path, value)


REFUSED = {
    "a misspelt field": (
        cluster_with("spec.workerGroupSpecs.0.maxReplica", 3),
        "spec.workerGroupSpecs[0].maxReplica: is not a known field (did you mean maxReplicas?)",
    ),
    "a field indented too little": (cluster_with("rayVersion", "2"), "(did you mean spec.rayVersion?)"),
    "a misspelt field of a probe": (cluster_with(f"{RAY}.livenessProbe", {"exce": {}}), "livenessProbe.exce: is not"),
    "a misspelt field of the metadata": (cluster_with("metadata.lables", {}), "(did you mean labels?)"),
    "a value outside an enum": (
        cluster_with("spec.upgradeStrategy", {"type": "recreate"}),
        "spec.upgradeStrategy.type: 'recreate' is not one of None, Recreate (did you mean Recreate?)",
    ),
    "a value below its minimum": (cluster_with("spec.workerGroupSpecs.0.numOfHosts", -1), "must be at least 0"),
    "a missing field": (cluster_with(f"{RAY}.name", None), "containers[0].name: is required"),
    "a number for text": (cluster_with(f"{HEAD}.rayStartParams", {"num-cpus": 1}), "[num-cpus]: must be text"),
    "a fraction for a quantity": (cluster_with(f"{RAY}.resources", {"limits": {"cpu": 0.5}}), "put it in quotes"),
    "a bad quantity": (cluster_with(f"{RAY}.resources", {"limits": {"memory": "1GB"}}), "limits[memory]: "),
    "a null in a list": (cluster_with(f"{RAY}.env", [None]), "env[0]: must be a mapping"),
    "a repeated variable": (
        cluster_with(f"{RAY}.env", [{"name": "A"}, {"name": "A"}]),
        "env[1]: has the same name as item 0",
    ),
    "a port repeated by default": (
        cluster_with(f"{RAY}.ports", [{"containerPort": 6379}, {"containerPort": 6379, "protocol": "TCP"}]),
        "ports[1]: has the same containerPort and protocol as item 0",
    ),
    "no name": (cluster_with("metadata", {}), "metadata.name: is required"),
    "a bad label": (cluster_with("metadata.labels", {"team": "a b"}), "metadata.labels[team]: "),
    "a bad annotation key": (cluster_with("metadata.annotations", {"a/b/c": ""}), "metadata.annotations[a/b/c]: "),
    "an unknown manager": (cluster_with("spec.managedBy", "me"), "spec.managedBy: must be ray.io/kuberay-operator"),
    "bounds the wrong way round": (
        edited(cluster_with("spec.workerGroupSpecs.0.minReplicas", 2), "spec.workerGroupSpecs.0.maxReplicas", 1),
        "minReplicas: 2 is above maxReplicas, 1",
    ),
    "an empty time zone": (
        custom("RayCronJob", schedule="@daily", timeZone="", jobTemplate=rayjob("demo")["spec"]),
        "spec.timeZone: must not be empty",
    ),
    "half a deletion strategy": (
        rayjob("demo", deletionStrategy={"onSuccess": {"policy": "DeleteSelf"}}),
        "spec.deletionStrategy: set either",
    ),
}

ACCEPTED = {
    "a null": cluster_with(f"{HEAD}.template.metadata", {"labels": None}),
    "a generated name": cluster_with("metadata", {"generateName": "demo-"}),
    "quantities of both types": cluster_with(f"{RAY}.resources", {"limits": {"cpu": 1, "memory": "1.5Gi"}}),
    "one port on two protocols": cluster_with(
        f"{RAY}.ports", [{"containerPort": 6379}, {"containerPort": 6379, "protocol": "UDP"}]
    ),
    "a pod field that may be new": cluster_with(f"{HEAD}.template.spec.quantumLink", True),
    "the old version": cluster_with("apiVersion", "ray.io/v1alpha1"),
}
