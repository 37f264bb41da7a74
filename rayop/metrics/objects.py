"""Gauges with a series for each object in a cache, worked out when they are scraped."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

from prometheus_client import Histogram, Metric
from prometheus_client.samples import Sample

TIME_TO_READY = Histogram(
    "rayop_cluster_time_to_ready_seconds",
    "From a RayCluster's creation or resumption until all of its pods were first ready.",
    buckets=(1, 2, 5, 10, 15, 20, 30, 45, 60, 90, 120, 180, 300, 600, 900, 1800, 3600),
)

Reading = tuple[Mapping[str, str], float]
"""The labels beyond those that name the object, and the value."""


class _Meta(Protocol):
    @property
    def name(self) -> str: ...
    @property
    def namespace(self) -> str: ...
    @property
    def uid(self) -> str: ...


class Named(Protocol):
    @property
    def metadata(self) -> _Meta: ...


T = TypeVar("T", bound=Named)


@dataclass(frozen=True)
class ObjectGauge(Generic[T]):
    name: str
    help: str
    read: Callable[[T], Iterable[Reading]]

    def over(self, objects: Sequence[T]) -> Metric:
        """The objects must be immutable: they are read later, by the thread that encodes the scrape."""
        family = Metric(self.name, self.help, "gauge")
        # Made one by one as they are encoded. A list of them all would stop the event loop for the collector of cycles.
        family.samples = self._samples(objects)  # type: ignore[assignment]
        return family

    def _samples(self, objects: Sequence[T]) -> Iterator[Sample]:
        for obj in objects:
            meta = obj.metadata
            for labels, value in self.read(obj):
                yield Sample(
                    self.name, {"name": meta.name, "namespace": meta.namespace, "uid": meta.uid, **labels}, value
                )
