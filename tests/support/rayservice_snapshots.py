"""Snapshots for the RayService planner's tables. The service is `app`, and its clusters `app-old` and `app-new`."""

import json
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from rayop.api.raycluster import RayCluster
from rayop.api.rayservice import RayService
from rayop.api.validation.raycluster import is_buildable
from rayop.controllers.plan import Context
from rayop.controllers.pod import Pod
from rayop.controllers.rayservice.blueprint import draw
from rayop.controllers.rayservice.member import Member
from rayop.controllers.rayservice.plan import plan
from rayop.controllers.rayservice.snapshot import Snapshot
from rayop.kube import kinds
from rayop.kube.meta import Key, Target
from rayop.kube.objects import Object
from rayop.ray.calls import Reading
from rayop.resources.service_cluster import service_cluster
from tests.support.rayservices import rayservice

NOW = datetime(2026, 1, 1, 12, tzinfo=UTC)
OLD, NEW = "app-old", "app-new"


def ago(seconds):
    return NOW - timedelta(seconds=seconds)


def stored(type_, status, reason, since=0, generation=2):
    times = {"lastTransitionTime": ago(since).isoformat(), "observedGeneration": generation}
    return {"type": type_, "status": status, "reason": reason, "message": "", **times}


def version(number, build=rayservice, **fields):
    """A manifest. Those of two numbers need different clusters."""
    manifest = build("app", **fields)
    manifest["spec"]["rayClusterConfig"]["rayVersion"] = f"2.6{number}.0"
    return manifest


def service(manifest, **status):
    metadata = {**manifest["metadata"], "namespace": "ns", "uid": "service-uid", "generation": 2}
    return RayService.decode(json.dumps({**manifest, "metadata": metadata, "status": status}).encode())


def cluster(name, manifest, annotations=None):
    """As it is built for the manifest. An annotation of None is taken away."""
    body = service_cluster(service(manifest), name, start_empty=False)
    body["metadata"] |= {"uid": f"{name}-uid", "resourceVersion": "1"}
    body["metadata"]["annotations"] |= annotations or {}
    return RayCluster.decode(json.dumps(body).encode())


def head(of, **fields):
    healthy = {"ip": "10.0.0.1", "running": True, "ready": True, "serve": "true"}
    return Pod(key=Key("ns", f"{of}-head"), uid=f"{of}-head", created=NOW, node_type="head", **healthy | fields)


def child(built):
    resource = {"Service": kinds.SERVICE, "Secret": kinds.SECRET}[built["kind"]]
    found = Object.of({**built, "metadata": {**built["metadata"], "uid": "child-uid", "resourceVersion": "1"}})
    return {Target(resource, found.key): found}


def snapshot(manifest, active=None, pending=None, *, status=None, pods=None, retired=(), context=None, **fields):
    """`active` and `pending` are clusters, or only the names of missing ones. Each has a head, unless given `pods`."""
    context, status, members = context or Context(NOW), dict(status or {}), []
    for key, one in ("activeServiceStatus", active), ("pendingServiceStatus", pending):
        name = one.key.name if isinstance(one, RayCluster) else one or ""
        status[key] = {"rayClusterName": name, **status.get(key, {})}
    subject = service(manifest, **status)
    blueprint = draw(subject, context.settings)
    for one in (active, pending):
        exists = isinstance(one, RayCluster)
        its_pods = exists and (pods or {}).get(one.key.name, [head(one.key.name)])
        members.append(
            Member.of(one, its_pods, subject, blueprint, context.settings, usable=is_buildable(one)) if exists else None
        )
    clusters = [*(member.cluster for member in members if member), *retired]
    return Snapshot(subject, context, blueprint, clusters, *members, **fields)


def answered(seen, answers):
    """The next snapshot, once Ray has answered the calls whose names end as the keys do. A dict is a whole reading."""
    planned = plan(seen)
    readings = dict(seen.context.readings)
    for name, call in planned.calls.items():
        for ending in filter(name.endswith, answers):
            answer = answers[ending]
            readings[name] = Reading(
                call, **{"began": NOW} | (answer if isinstance(answer, dict) else {"value": answer})
            )
    return replace(seen, context=replace(seen.context, readings=readings), exchanges=planned.memo.exchanges)


def steps(planned, kind):
    return [step for batch in planned.batches for step in batch.steps if step.target.resource.kind == kind]
