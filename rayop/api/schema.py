"""The OpenAPI schema of a type, in the structural form that a CRD needs."""

from functools import cache
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec import inspect as types

from rayop.kube.meta import Json

# Kubernetes' own types, written by rayop.api.refresh_embedded.
EMBEDDED = Path(__file__).with_name("embedded.json")

_SCALARS: dict[type, Json] = {
    types.StrType: {"type": "string"},
    types.BoolType: {"type": "boolean"},
    types.IntType: {"type": "integer", "format": "int32"},
    types.FloatType: {"type": "number"},
    types.DateTimeType: {"type": "string", "format": "date-time"},
}


@cache
def of(struct: type[Struct]) -> Json:
    """Parts of the result are shared: copy it before changing it."""
    return _schema(types.type_info(struct))


def _schema(kind: types.Type, embeds: str | None = None) -> Json:
    match kind:
        case types.Metadata():
            return _schema(kind.type, (kind.extra or {}).get("embeds")) | _keywords(**kind.extra_json_schema or {})
        case types.VarTupleType():
            return {"type": "array", "items": _schema(kind.item_type, embeds)}
        case _ if embeds:
            return _embedded(embeds)
        case types.UnionType():  # An optional value: absence needs no schema.
            (present,) = (member for member in kind.types if not isinstance(member, types.NoneType))
            return _schema(present)
        case types.LiteralType():
            return {"type": "string", "enum": list(kind.values)}
        case types.DictType():
            return {"type": "object", "additionalProperties": _schema(kind.value_type)}
        case types.StructType():
            properties = {field.encode_name: _schema(field.type) for field in kind.fields}
            required = [field.encode_name for field in kind.fields if field.required]
            return {"type": "object", "properties": properties} | ({"required": required} if required else {})
    return _SCALARS[type(kind)]


def _keywords(rules: list[Json] | None = None, keyed_by: str | None = None, **plain: object) -> Json:
    """Spell out the shorthands of `doc`."""
    if rules:
        plain["x-kubernetes-validations"] = rules
    if keyed_by:
        plain |= {"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": [keyed_by]}
    return plain


@cache
def _definitions() -> dict[str, Json]:
    return msgspec.json.decode(EMBEDDED.read_bytes(), type=dict[str, Json])


@cache
def _embedded(name: str) -> Json:
    return _inline(_definitions()[name])


def _inline(node: Json) -> Json:
    """A CRD may hold no references."""
    schema: Json = node | {key: _inline(node[key]) for key in ("items", "additionalProperties") if key in node}
    if "properties" in node:
        schema["properties"] = {name: _inline(child) for name, child in node["properties"].items()}
    return _embedded(schema.pop("$ref")) | schema if "$ref" in schema else schema
