"""What must hold at every moment of a schedule's history, and what must be the same at its end."""

from collections import Counter, defaultdict

from tests.faults.witness import KINDS

STRANGER = "test.rayop.io/stranger"  # Labels a pod that is not the operator's to delete.
_RESULT = ("jobDeploymentStatus", "reason", "endTime", "succeeded", "failed", "jobId")
_OUTCOME = ("state", "readyWorkerReplicas", "desiredWorkerReplicas", "jobDeploymentStatus", "jobStatus", "succeeded")


def role(kind, body):
    """What an object is, without the random parts of its name."""
    labels = body["metadata"].get("labels", {})
    if kind == "Service" and labels.get("ray.io/originated-from-crd") == "RayJob":
        return "Service of a RayJob"
    return f"{kind} {labels.get('ray.io/group', '')}".strip()


def is_stranger(body):
    return STRANGER in body["metadata"].get("labels", {})


def end_state(witness, schedule, ignored):
    """A pod that is terminating counts as gone: finishing that is Kubernetes' work."""
    return Counter(
        (role(kind, body), *_summary(kind, body.get("status", {})))
        for kind in KINDS
        for body in witness.present(schedule, kind).values()
        if not (is_stranger(body) or role(kind, body) in ignored or (kind == "Pod" and _is_leaving(body)))
    )


def _is_leaving(body):
    return "deletionTimestamp" in body["metadata"]


def _summary(kind, status):
    if not kind.startswith("Ray"):
        return ()
    true = sorted(entry["type"] for entry in status.get("conditions", ()) if entry["status"] == "True")
    return *(f"{field}={status[field]}" for field in _OUTCOME if field in status), *true


class Replay:
    """Goes through a history, and gathers its violations and its counts of creates and deletes."""

    def __init__(self, history):
        self.violations = []
        self.counts = Counter()
        self._alive = defaultdict(dict)  # By kind, then by UID.
        self._ghosts = set()  # Made for an owner that was gone, and left to the garbage collector.
        self._specs = defaultdict(dict)  # By UID and generation: those that the operator may still be acting on.
        for kind, obj, gone in history:
            before = self._alive[kind].pop(obj.uid, None)
            if not gone:
                self._alive[kind][obj.uid] = obj
            leaves = (gone or obj.terminating) and not (before and before.terminating)
            self._count(kind, obj, new=before is None, gone=leaves)
            if check := getattr(self, f"_check_{kind.lower()}", None):
                self.violations += check(before, obj, gone)

    def _count(self, kind, obj, *, new, gone):
        owner = obj.controller
        if new and owner and (owner.uid in self._ghosts or owner.uid not in self._alive[owner.kind]):
            self._ghosts.add(obj.uid)
        if (new or gone) and obj.uid not in self._ghosts and not is_stranger(obj.body):
            self.counts["deleted" if gone else "created", role(kind, obj.body)] += 1

    def _pods(self, **labels):
        wanted = {f"ray.io/{key}": value for key, value in labels.items()}
        pods = self._alive["Pod"].values()
        return [pod for pod in pods if wanted.items() <= pod.metadata.labels.items() and not pod.terminating]

    def _check_pod(self, before, pod, gone):
        if is_stranger(pod.body) and (gone or pod.terminating):
            yield f"deleted what it does not own: {pod.key.name}"
        group = pod.metadata.labels.get("ray.io/group")
        if before or not group or not pod.controller:
            return
        peers = [peer.key.name for peer in self._pods(group=group) if peer.controller == pod.controller]
        if group == "headgroup":
            if len(peers) > 1:
                yield f"more than one head: {peers}"
        elif len(peers) > max(_wanted(spec, group) for spec in self._specs[pod.controller.uid].values()):
            yield f"more pods than wanted: {peers}"

    def _check_raycluster(self, before, cluster, gone):
        specs = self._specs[cluster.uid]
        specs[cluster.metadata.generation] = cluster.body["spec"]
        observed = cluster.body.get("status", {}).get("observedGeneration", 0)
        self._specs[cluster.uid] = {generation: spec for generation, spec in specs.items() if generation >= observed}
        services = [service for service in self._alive["RayService"].values() if not service.terminating]
        if gone and services and cluster.key.name in map(_selected, self._alive["Service"].values()):
            yield f"deleted the cluster that takes the requests: {cluster.key.name}"

    def _check_rayjob(self, before, job, gone):
        old, new = ([one.body.get("status", {}).get(field) for field in _RESULT] for one in (before or job, job))
        if old[0] in ("Complete", "Failed") and old != new:
            yield f"a finished result changed: {old} to {new}"

    def _check_service(self, before, service, gone):
        if before and (cluster := _selected(service)) != _selected(before):
            conditions = (pod.body["status"].get("conditions", ()) for pod in self._pods(cluster=cluster, serve="true"))
            if not any(entry["type"] == "Ready" and entry["status"] == "True" for one in conditions for entry in one):
                yield f"requests were sent to a cluster with no ready pod: {cluster}"


def _wanted(spec, name):
    groups = (group for group in spec.get("workerGroupSpecs", ()) if group["groupName"] == name)
    return 0 if spec.get("suspend") else sum(group["replicas"] * group["numOfHosts"] for group in groups)


def _selected(service):
    return service.body["spec"]["selector"]["ray.io/cluster"] if service.key.name.endswith("-serve-svc") else None
