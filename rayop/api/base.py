"""What the ray.io kinds share: how their fields are declared, and decoding that survives a bad object."""

import re
from typing import Annotated, Any, ClassVar, Generic, NamedTuple, Self, TypeVar

import msgspec
from msgspec import Meta, Struct

from rayop.kube.meta import Condition, Identified, Json, ObjectMeta, Resource

API_VERSION = "ray.io/v1"
MAX_INT32 = 2**31 - 1
OPERATOR = "ray.io/kuberay-operator"
MULTIKUEUE = "kueue.x-k8s.io/multikueue"

Spec = TypeVar("Spec", bound=Struct)
Status = TypeVar("Status", bound=Struct)
S = TypeVar("S", bound=Struct)


class Problem(NamedTuple):
    path: str
    message: str

    def __str__(self) -> str:
        return f"{self.path}: {self.message}"

    @property
    def in_metadata(self) -> bool:
        return self.path.startswith("metadata")


class Model(Struct, frozen=True, rename="camel", omit_defaults=True):
    """A part of a ray.io object. `msgspec.to_builtins` gives its JSON."""


def doc(description: str, *, embeds: str | None = None, **schema: Any) -> Meta:
    """Describe a field for its CRD: `embeds` names the Kubernetes type that it holds, the rest is OpenAPI.

    Only the API server enforces `schema`. Decoding does not, so that validation can explain a bad value.
    """
    return Meta(extra_json_schema={"description": description, **schema}, extra={"embeds": embeds})


def rule(expression: str, message: str, **options: str) -> Json:
    """A CEL rule, for `doc(rules=[...])`."""
    return {"rule": expression, "message": message, **options}


ManagedBy = Annotated[
    str | None,
    doc(
        f"The controller in charge: {OPERATOR} (this operator, also when unset) or {MULTIKUEUE}. Fixed once set.",
        rules=[
            rule("self == oldSelf", "managedBy is immutable"),
            rule(f"self in ['{OPERATOR}', '{MULTIKUEUE}']", f"managedBy must be {OPERATOR} or {MULTIKUEUE}"),
        ],
    ),
]
Conditions = Annotated[tuple[Condition, ...], doc("What is true of the object now, and why.", keyed_by="type")]
ObservedGeneration = Annotated[int, doc("The metadata.generation that this status describes.", format="int64")]


class Custom(Model, Identified, Generic[Spec, Status], frozen=True):
    """A ray.io object. With `unreadable` set, `spec` is a blank that keeps only `suspend` and `managed_by`."""

    resource: ClassVar[Resource]
    blank_spec: ClassVar[Json]

    spec: Spec
    status: Status
    unreadable: Problem | None = None

    @classmethod
    def decode(cls, raw: bytes | msgspec.Raw) -> Self:
        """Read any JSON object. A null counts as an absent field, as it does for the API server."""
        text = bytes(raw)
        if b"null" not in text:
            try:
                return msgspec.json.decode(text, type=cls)
            except msgspec.ValidationError:
                pass
        return cls._salvage(_without_nulls(msgspec.json.decode(text)))

    @classmethod
    def _salvage(cls, body: Json) -> Self:
        types = {field.name: field.type for field in msgspec.structs.fields(cls)}
        try:
            readable = msgspec.convert({"metadata": body.get("metadata", {}), "spec": body.get("spec", {})}, cls)
        except msgspec.ValidationError as error:
            spec = body.get("spec")
            kept = {name: spec.get(name) for name in ("suspend", "managedBy")} if isinstance(spec, dict) else {}
            readable = cls(
                metadata=_readable_fields(body.get("metadata"), ObjectMeta, {}),
                spec=_readable_fields(kept, types["spec"], cls.blank_spec),
                status=types["status"](),
                unreadable=explain(error, body),
            )
        return msgspec.structs.replace(readable, status=_readable_fields(body.get("status"), types["status"], {}))


def explain(error: msgspec.ValidationError, value: Any, path: str = "") -> Problem:
    """Turn an error from converting `value`, which lives at `path`, into a problem with the exact field."""
    message, _, where = str(error).partition(" - at `$")
    where = where.rstrip("`")
    if missing := re.fullmatch(r"Object missing required field `(.*)`", message):
        where, message = f"{where}.{missing[1]}", "is required"
    elif where.endswith("[...]"):
        where = where.removesuffix("[...]")
        where += _offending_key(value, where, message)
    message = message.replace(" | null", "").replace("`", "")
    return Problem(f"{path}{where}".lstrip("."), message[0].lower() + message[1:])


def _offending_key(value: Any, where: str, message: str) -> str:
    """msgspec says what it found in a map, but not under which key."""
    for name, index in re.findall(r"\.(\w+)|\[(\d+)\]", where):
        value = value[name or int(index)]
    names = {dict: "object", list: "array", type(None): "null"}
    found = {key: names.get(type(item), type(item).__name__) for key, item in value.items()}
    return next((f"[{key}]" for key, kind in found.items() if message.endswith(f"got `{kind}`")), "")


def _readable_fields(value: Any, kind: type[S], base: Json) -> S:
    """Keep each field that decodes: one bad value in a status must not erase the record that a job ran."""
    kept = dict(base)
    for name, item in value.items() if isinstance(value, dict) else ():
        try:
            msgspec.convert({**base, name: item}, kind)
        except msgspec.ValidationError:
            continue
        kept[name] = item
    return msgspec.convert(kept, kind)


def _without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_nulls(item) for key, item in value.items() if item is not None}
    if isinstance(value, list):
        return [_without_nulls(item) for item in value]
    return value
