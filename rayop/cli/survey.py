"""Reads what `rayop status` shows. A read that fails is noted, and the rest go on."""

from collections.abc import Callable, Sequence
from http import HTTPStatus
from typing import Any

import anyio
import msgspec
from msgspec.structs import replace

from rayop.api import labels
from rayop.api.base import Custom
from rayop.api.crds import Kind
from rayop.api.raycluster import RayCluster
from rayop.api.raycronjob import RayCronJob
from rayop.api.rayjob import RayJob
from rayop.api.rayservice import ClusterServiceStatus, RayService
from rayop.cli import summary
from rayop.cli.summary import Entry, Report
from rayop.controllers.pod import Pod
from rayop.kube.client import Client, connect, path
from rayop.kube.errors import ApiError
from rayop.kube.kinds import POD
from rayop.kube.meta import Resource
from rayop.kube.objects import Object
from rayop.kube.reflector import Source, list_all
from rayop.kube.store import T

_JOB_NAME = "job-name"  # The label that Kubernetes gives a Job's pods.


async def survey(kubeconfig: str, kinds: Sequence[Kind], namespace: str | None, name: str) -> Report:
    """An empty `namespace` is the kubeconfig's, and None is all of them. Raises StartupError."""
    async with connect(kubeconfig) as client:
        reader = _Reader(client, client.namespace if namespace == "" else namespace)
        items = await (reader.one(kinds[0], name) if name else reader.fleet(kinds))
    return Report(reader.namespace, items, sorted(reader.errors))


class _Reader:
    def __init__(self, client: Client, namespace: str | None) -> None:
        self._client = client
        self.namespace = namespace
        self.errors: set[str] = set()

    async def fleet(self, kinds: Sequence[Kind]) -> list[Entry]:
        entries: list[Entry] = []

        async def gather(kind: Kind) -> None:
            # An older KubeRay's CRDs lack RayCronJob.
            source = Source(kind.resource, kind.decode, optional=kind is RayCronJob and len(kinds) > 1)
            entries.extend(map(summary.of_object, await self._list(source) or ()))

        async with anyio.create_task_group() as tasks:
            for kind in kinds:
                tasks.start_soon(gather, kind)
        return sorted(entries, key=summary.urgency)

    async def one(self, kind: Kind, name: str) -> list[Entry]:
        found = await self._named(kind.resource, kind.decode, name)
        if found == []:
            self.errors.add(f"there is no {kind.resource.kind} {name} in namespace {self.namespace}")
        return [await self._tree(obj) for obj in found or ()]

    async def _tree(self, obj: Custom[Any, Any]) -> Entry:
        children: list[Entry] = []
        match obj:
            case RayCluster():
                pods = await self._list(Source(POD, Pod.decode, f"{labels.CLUSTER}={obj.key.name}"))
                return summary.of_cluster(obj, pods)
            case RayJob():
                children = [*await self._cluster(obj.status.ray_cluster_name), *await self._submitters(obj)]
            case RayService():
                children = await self._role("active", obj.status.active_service_status)
                children += await self._role("pending", obj.status.pending_service_status)
            case RayCronJob():
                children = await self._runs(obj)
        return replace(summary.of_object(obj), children=children)

    async def _cluster(self, name: str) -> list[Entry]:
        found = await self._named(RayCluster.resource, RayCluster.decode, name) if name else None
        if found == []:
            return [Entry(kind=RayCluster.resource.kind, name=name, health="ok", state="Absent")]
        return [await self._tree(cluster) for cluster in found or ()]

    async def _role(self, role: str, status: ClusterServiceStatus) -> list[Entry]:
        applications = [summary.of_application(*pair) for pair in status.application_statuses.items()]
        if status.traffic_routed_percent is not None:
            role += f", {status.traffic_routed_percent}% of traffic"
        clusters = await self._cluster(status.ray_cluster_name)
        return [replace(entry, role=role, children=[*applications, *entry.children]) for entry in clusters]

    async def _submitters(self, job: RayJob) -> list[Entry]:
        if job.spec.mode != "K8sJobMode":
            return []
        pods = await self._list(Source(POD, Object.decode, f"{_JOB_NAME}={job.key.name}"))
        return [summary.of_submitter(pod.body) for pod in pods or ()]

    async def _runs(self, cron: RayCronJob) -> list[Entry]:
        """Newest first: their names end in the minute of their tick."""
        jobs = await self._list(Source(RayJob.resource, RayJob.decode, f"{labels.CRONJOB_NAME}={cron.key.name}"))
        return [summary.of_object(job) for job in reversed(jobs or ())]

    async def _named(self, resource: Resource, decode: Callable[[msgspec.Raw], T], name: str) -> list[T] | None:
        try:
            return [decode(msgspec.Raw(await self._client.request("GET", path(resource, self.namespace, name))))]
        except ApiError as error:
            if error.reason == "NotFound":  # A missing CRD gives a 404 with no reason.
                return []
            self._failed(resource, error)
        except msgspec.DecodeError:
            self._garbled()
        return None

    async def _list(self, source: Source[T]) -> list[T] | None:
        try:
            objects, _ = await list_all(self._client, source, self.namespace)
        except ApiError as error:
            if not (source.optional and error.code == HTTPStatus.NOT_FOUND):
                self._failed(source.resource, error)
        except msgspec.DecodeError:
            self._garbled()
        else:
            return objects
        return None

    def _failed(self, resource: Resource, error: ApiError) -> None:
        """Worded so that one cause gives one line, however many reads it fails."""
        match error.code:
            case 0 | HTTPStatus.FORBIDDEN:
                self.errors.add(error.message)
            case HTTPStatus.UNAUTHORIZED:
                self.errors.add("the API server refused your credentials: log in again, or check the kubeconfig")
            case HTTPStatus.NOT_FOUND:
                self.errors.add("Ray's CRDs are not all installed: run `rayop crds | kubectl apply -f -`")
            case _:
                self.errors.add(f"cannot read {resource.plural}: {error.message}")

    def _garbled(self) -> None:
        self.errors.add(f"{self._client.server} did not answer as Kubernetes does: check the kubeconfig")
