"""The PersistentVolumeClaim behind the RocksDB backend."""

from rayop.api.options import GcsEmbeddedStorage
from rayop.api.raycluster import RayCluster
from rayop.kube.meta import Json
from rayop.resources import names
from rayop.resources.meta import child_metadata, cluster_label


def storage_options(cluster: RayCluster) -> GcsEmbeddedStorage:
    options = cluster.spec.gcs_fault_tolerance_options
    return (options and options.storage) or GcsEmbeddedStorage()


def gcs_claim(cluster: RayCluster) -> Json | None:
    if cluster.fault_tolerance != "rocksdb" or names.own_gcs_claim(cluster):
        return None
    storage = storage_options(cluster)
    metadata = child_metadata(cluster, names.gcs_claim_name(cluster), cluster_label(cluster))
    if storage.deletion_policy == "Retain":
        del metadata["ownerReferences"]
    spec: Json = {
        "accessModes": list(storage.access_modes or ["ReadWriteOnce"]),
        "resources": {"requests": {"storage": str(storage.size or "1Gi")}},
    }
    if storage.storage_class_name is not None:  # An empty name asks for no class at all, not the default one.
        spec["storageClassName"] = storage.storage_class_name
    return {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": metadata, "spec": spec}
