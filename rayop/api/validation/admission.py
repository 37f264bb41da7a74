"""What the API server would refuse in a manifest, or drop from it, before the operator sees it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache, lru_cache
from typing import Any

import msgspec

from rayop.api import schema
from rayop.api.base import MULTIKUEUE, OPERATOR, Problem
from rayop.api.crds import Kind
from rayop.api.validation.common import Problems, is_dns_label, is_label_key, is_label_value, value_complaint
from rayop.errors import suggestion
from rayop.kube.meta import Json

MAX_ANNOTATION_BYTES = 256 * 2**10
_LIKELY_TYPO = 0.8  # How like a known field an unknown one is, if it is a misspelling.

_TEXT = {"type": "string"}
_TEXT_MAP = {"type": "object", "additionalProperties": _TEXT}
_UNCHECKED: Json = {}
# As in the output of `kubectl get`.
_SET_BY_SERVERS = (
    *("uid", "resourceVersion", "generation", "creationTimestamp", "deletionTimestamp"),
    *("deletionGracePeriodSeconds", "ownerReferences", "managedFields", "selfLink"),
)
_METADATA = {
    "type": "object",
    "properties": {
        **dict.fromkeys(("name", "generateName", "namespace"), _TEXT),
        **dict.fromkeys(("labels", "annotations"), _TEXT_MAP),
        "finalizers": {"type": "array", "items": _TEXT},
        **dict.fromkeys(_SET_BY_SERVERS, _UNCHECKED),
    },
}


@dataclass
class Verdict:
    problems: list[Problem] = field(default_factory=list)
    warnings: list[Problem] = field(default_factory=list)


def judge(body: Json, kind: Kind) -> Verdict:
    """The CRD's rules are left to the operator's validation, which repeats all of them but managedBy's."""
    verdict = Verdict()
    _walk(body, _root(kind), "", verdict)
    if not any(problem.in_metadata for problem in verdict.problems):
        verdict.problems += _metadata_problems(body["metadata"])
    match body:
        case {"spec": {"managedBy": str(manager)}} if manager not in (OPERATOR, MULTIKUEUE):
            verdict.problems.append(Problem("spec.managedBy", f"must be {OPERATOR} or {MULTIKUEUE}"))
    return verdict


@cache
def _root(kind: Kind) -> Json:
    spec = next(part.type for part in msgspec.structs.fields(kind) if part.name == "spec")
    unchecked = dict.fromkeys(("apiVersion", "kind", "status"), _UNCHECKED)
    properties = {**unchecked, "metadata": _METADATA, "spec": schema.of(spec)}
    return {"type": "object", "properties": properties, "required": ["metadata", "spec"]}


def _walk(value: Any, node: Json, path: str, verdict: Verdict) -> None:
    if node is _UNCHECKED:
        return
    if complaint := _complaint(value, node):
        verdict.problems.append(Problem(path, complaint))
    elif "properties" in node:
        _walk_fields(value, node, f"{path}." if path else "", verdict)
    elif "items" in node:
        for index, item in enumerate(value):
            _walk(item, node["items"], f"{path}[{index}]", verdict)
        verdict.problems += _repeats(value, node, path)
    elif "additionalProperties" in node:
        for key, item in _present(value):
            _walk(item, node["additionalProperties"], f"{path}[{key}]", verdict)


def _present(mapping: Json) -> Iterator[tuple[str, Any]]:
    """A null counts as absent."""
    return ((key, item) for key, item in mapping.items() if item is not None)


def _walk_fields(value: Json, node: Json, prefix: str, verdict: Verdict) -> None:
    known = node["properties"]
    for name, item in _present(value):
        if name in known:
            _walk(item, known[name], prefix + name, verdict)
        elif (hint := _hint(name, known)) or not node.get("x-kubernetes-preserve-unknown-fields"):
            verdict.problems.append(Problem(prefix + name, f"is not a known field{hint}"))
        else:
            message = "is not a known field: pods will lack it, unless your Kubernetes is newer than rayop"
            verdict.warnings.append(Problem(prefix + name, message))
    for name in node.get("required", ()):
        if value.get(name) is None and "default" not in known[name]:
            verdict.problems.append(Problem(prefix + name, "is required"))


def _hint(name: str, known: Json) -> str:
    """A field that is indented too little, or else a misspelling."""
    homes = (f" (did you mean {key}.{name}?)" for key, child in known.items() if name in child.get("properties", ()))
    return next(homes, "") or _misspelling(name, tuple(known))


@lru_cache(maxsize=1024)
def _misspelling(name: str, known: tuple[str, ...]) -> str:
    """Generated manifests make the same mistake thousands of times."""
    return suggestion(name, known, _LIKELY_TYPO)


def _complaint(value: Any, node: Json) -> str | None:
    if isinstance(value, float) and node.get("x-kubernetes-int-or-string"):
        return "must be a whole number or text: put it in quotes"
    if complaint := value_complaint(value, node):
        quoted = isinstance(value, str) and node.get("type") in ("integer", "number", "boolean")
        return complaint + (", without quotes" if quoted else "")
    if "enum" in node and value not in node["enum"]:
        choices = [*filter(None, node["enum"])]
        return f"{value!r} is not one of {', '.join(choices)}{suggestion(value, choices, _LIKELY_TYPO)}"
    if (node.get("minLength") or node.get("minItems")) and not value:
        return "must not be empty"
    return None


def _repeats(items: list[Any], node: Json, path: str) -> Problems:
    if node.get("x-kubernetes-list-type") not in ("map", "set"):
        return
    keys, first = node.get("x-kubernetes-list-map-keys", ()), dict[str, int]()
    defaults = {key: node["items"]["properties"][key].get("default") for key in keys}
    for index, item in enumerate(items):
        identity = [item.get(key) or defaults[key] for key in keys] if isinstance(item, dict) else item
        if (earlier := first.setdefault(repr(identity), index)) != index:
            yield Problem(f"{path}[{index}]", f"has the same {' and '.join(keys) or 'value'} as item {earlier}")


def _metadata_problems(metadata: Json) -> Problems:
    if not (metadata.get("name") or metadata.get("generateName")):
        yield Problem("metadata.name", "is required, unless there is a generateName")
    if (namespace := metadata.get("namespace")) and not is_dns_label(namespace):
        yield Problem("metadata.namespace", "must be at most 63 lower-case letters, digits and '-'")
    for key, value in _present(metadata.get("labels") or {}):
        if not (is_label_key(key) and is_label_value(value)):
            message = "a label's name and value are each at most 63 letters, digits, '-', '_' and '.'"
            yield Problem(f"metadata.labels[{key}]", f"{message}, from a letter or digit to another")
    annotations = dict(_present(metadata.get("annotations") or {}))
    for key in annotations:
        if not is_label_key(key.lower()):
            yield Problem(f"metadata.annotations[{key}]", "the key must be a name, or a DNS prefix, '/' and a name")
    if sum(len(f"{key}{value}".encode()) for key, value in annotations.items()) > MAX_ANNOTATION_BYTES:
        yield Problem("metadata.annotations", f"are over the limit of {MAX_ANNOTATION_BYTES:,} bytes")
