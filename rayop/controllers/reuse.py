"""Work that costs more than the rest of a pass, done once for each edit of the cluster that it follows from."""

from collections.abc import Callable
from typing import Generic, TypeVar

from rayop.api.raycluster import RayCluster

T = TypeVar("T")


class Reuse(Generic[T]):
    """Keeps the last result. What else it follows from must be in `also`, or stay the same while this is kept."""

    __slots__ = ("_last",)

    def __init__(self) -> None:
        self._last: tuple[object, T] | None = None

    def of(self, cluster: RayCluster, work: Callable[[], T], also: object = None) -> T:
        meta = cluster.metadata
        inputs = meta.uid, meta.generation, meta.labels, meta.annotations, also
        if self._last is None or self._last[0] != inputs:
            self._last = inputs, work()
        return self._last[1]
