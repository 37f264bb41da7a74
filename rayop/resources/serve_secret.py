"""The Secret that keeps the Serve config which one cluster last accepted. Configs often hold credentials."""

import base64
import hashlib

from rayop.api import labels
from rayop.api.raycluster import RayCluster
from rayop.kube.meta import Json
from rayop.resources.meta import child_metadata

CONFIG_KEY = "serveConfigV2"
CONFIG_DIGEST = "rayop.io/serve-config"  # On the Secret's metadata, which is all that is cached.
SUBMITTING = "rayop.io/submitting"  # Set while Ray may be running another config than the stored one.


def serve_secret_name(cluster: RayCluster) -> str:
    return f"{cluster.metadata.name}-serve-config"


def config_digest(cluster: RayCluster, text: str) -> str:
    """Salted, since it is shown to more people than the text is."""
    return hashlib.sha256(f"{cluster.uid}{text}".encode()).hexdigest()[:32]


def serve_secret(cluster: RayCluster, text: str) -> Json:
    annotations = {CONFIG_DIGEST: config_digest(cluster, text)}
    own_labels = {labels.ORIGINATED_FROM_CRD: "RayService"}
    return {
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": child_metadata(cluster, serve_secret_name(cluster), own_labels, annotations),
        "data": {CONFIG_KEY: base64.b64encode(text.encode()).decode()},
    }


def stored_config(secret: Json) -> str:
    return base64.b64decode(secret.get("data", {}).get(CONFIG_KEY, "")).decode(errors="replace")
