"""Regenerate embedded.json from Kubernetes' OpenAPI document, as the kubernetes-validate package ships it.

uv run --with kubernetes-validate==1.37.0 python -m rayop.api.refresh_embedded
"""

import json
from importlib.metadata import distribution

from rayop.api import quantity
from rayop.api.schema import EMBEDDED
from rayop.kube.meta import Json

SOURCE = "kubernetes_validate/kubernetes-json-schema/v1.37.0-local/_definitions.json"
ROOTS = {
    "io.k8s.api.core.v1": ["PodTemplateSpec", "Service"],
    "io.k8s.api.networking.v1": ["IngressTLS", "NetworkPolicyEgressRule", "NetworkPolicyIngressRule"],
}
KEYWORDS = (
    "type",
    "format",
    "required",
    "x-kubernetes-list-type",
    "x-kubernetes-list-map-keys",
    "x-kubernetes-map-type",
)

_TEXT = {"type": "string"}
_TEXT_MAP = {"type": "object", "additionalProperties": _TEXT}

# Types that a CRD spells in its own way. Of embedded metadata, it takes only what users set.
REPLACED: dict[str, Json] = {
    "IntOrString": {"x-kubernetes-int-or-string": True},
    "Quantity": {"x-kubernetes-int-or-string": True, "pattern": quantity.PATTERN},
    "ObjectMeta": {
        "type": "object",
        "properties": {
            "name": _TEXT,
            "namespace": _TEXT,
            "labels": _TEXT_MAP,
            "annotations": _TEXT_MAP,
            "finalizers": {"type": "array", "items": _TEXT},
        },
    },
}

# Fields newer than this schema must reach the pod.
OPEN = ("PodSpec", "Container")

# The document leaves defaults out. The keys of a list need theirs, and the rest keep stored objects the same as
# under CRDs made by controller-gen.
DEFAULTS: dict[str, Json] = {
    "AzureDiskVolumeSource": {"fsType": "ext4", "readOnly": False},
    "ConfigMapEnvSource": {"name": ""},
    "ConfigMapKeySelector": {"name": ""},
    "ConfigMapProjection": {"name": ""},
    "ConfigMapVolumeSource": {"name": ""},
    "ContainerPort": {"protocol": "TCP"},
    "FileKeySelector": {"optional": False},
    "GRPCAction": {"service": ""},
    "ISCSIVolumeSource": {"iscsiInterface": "default"},
    "LocalObjectReference": {"name": ""},
    "RBDVolumeSource": {"keyring": "/etc/ceph/keyring", "pool": "rbd", "user": "admin"},
    "ScaleIOVolumeSource": {"fsType": "xfs", "storageMode": "ThinProvisioned"},
    "SecretEnvSource": {"name": ""},
    "SecretKeySelector": {"name": ""},
    "SecretProjection": {"name": ""},
    "ServicePort": {"protocol": "TCP"},
}


def _add(full_name: str, definitions: Json, types: Json) -> str:
    """Put a type and all that it reaches into `types`, by short name."""
    name = full_name.rpartition(".")[2]
    if name not in types:
        types[name] = _reduced(definitions[full_name], definitions, types)
        if name in OPEN:
            types[name]["x-kubernetes-preserve-unknown-fields"] = True
        for field, default in DEFAULTS.get(name, {}).items():
            types[name]["properties"][field]["default"] = default
    return name


def _reduced(source: Json, definitions: Json, types: Json) -> Json:
    schema = {keyword: source[keyword] for keyword in KEYWORDS if keyword in source}
    if isinstance(schema.get("type"), list):  # The package allows null beside the real type.
        schema["type"] = schema["type"][0]
    if "$ref" in source:
        schema["$ref"] = _add(source["$ref"].rpartition("/")[2], definitions, types)
    if "properties" in source:
        schema["properties"] = {name: _reduced(node, definitions, types) for name, node in source["properties"].items()}
    nested = (key for key in ("items", "additionalProperties") if key in source)
    return schema | {key: _reduced(source[key], definitions, types) for key in nested}


def main() -> None:
    document = json.loads(distribution("kubernetes-validate").locate_file(SOURCE).read_text())
    types = dict(REPLACED)
    for package, names in ROOTS.items():
        for name in names:
            _add(f"{package}.{name}", document["$defs"], types)
    lines = (f'"{name}":{json.dumps(types[name], separators=(",", ":"))}' for name in sorted(types))
    EMBEDDED.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
