"""A cached object of any kind, for kinds that are few enough to keep whole."""

from typing import Self

import msgspec

from rayop.kube.meta import Identified, Json, ObjectMeta


class Object(Identified, frozen=True):
    body: Json

    @classmethod
    def decode(cls, raw: bytes | msgspec.Raw) -> Self:
        return cls.of(msgspec.json.decode(raw))

    @classmethod
    def of(cls, body: Json) -> Self:
        body["metadata"].pop("managedFields", None)  # Half of the bytes, and nothing reads them.
        return cls(msgspec.convert(body["metadata"], ObjectMeta), body)
