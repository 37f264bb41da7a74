"""Whether builders can read a cluster's spec, judged once for each edit, as that costs more than a whole plan."""

from rayop.api.raycluster import RayCluster
from rayop.api.validation.raycluster import is_buildable
from rayop.kube.informer import Informer


class Buildability:
    def __init__(self, clusters: Informer[RayCluster]) -> None:
        self._verdicts: dict[str, tuple[int, bool]] = {}
        clusters.subscribe(self._cluster_changed)

    def of(self, cluster: RayCluster) -> bool:
        generation, verdict = self._verdicts.get(cluster.uid, (None, False))
        if generation != cluster.metadata.generation:
            verdict = is_buildable(cluster)
            self._verdicts[cluster.uid] = cluster.metadata.generation, verdict
        return verdict

    def _cluster_changed(self, old: RayCluster | None, new: RayCluster | None) -> None:
        if old and (new is None or new.uid != old.uid):
            self._verdicts.pop(old.uid, None)
