"""Links between the traces of a RayJob or RayService and those of its clusters."""

from collections.abc import Iterator
from typing import Any

from opentelemetry.trace import Link, SpanContext

from rayop.api.base import Custom
from rayop.api.raycluster import RayCluster
from rayop.api.rayjob import RayJob
from rayop.api.rayservice import RayService
from rayop.kube.meta import Key


class SpanLinks:
    """The latest sampled reconcile of each living object. All controllers share one."""

    def __init__(self) -> None:
        self._latest: dict[tuple[str, Key], SpanContext] = {}

    def note(self, obj: Custom[Any, Any], span: SpanContext) -> None:
        if span.trace_flags.sampled:
            self._latest[obj.resource.kind, obj.key] = span

    def forget(self, kind: str, key: Key) -> None:
        self._latest.pop((kind, key), None)

    def of(self, obj: Custom[Any, Any]) -> list[Link]:
        return [
            Link(span, {"kind": kind, "name": name})
            for kind, name in _related(obj)
            if (span := self._latest.get((kind, Key(obj.key.namespace, name))))
        ]


def _related(obj: Custom[Any, Any]) -> Iterator[tuple[str, str]]:
    """The kinds and names of its owner and its clusters."""
    if owner := obj.controller:
        yield owner.kind, owner.name
    if isinstance(obj, RayJob):
        yield RayCluster.resource.kind, obj.status.ray_cluster_name
    if isinstance(obj, RayService):
        for role in (obj.status.active_service_status, obj.status.pending_service_status):
            yield RayCluster.resource.kind, role.ray_cluster_name
