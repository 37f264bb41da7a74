"""An EndpointSlice as it is cached: which pods behind a Service are ready."""

from typing import Self

import msgspec
from msgspec import Struct

from rayop.kube.meta import Identified, Key


class _Conditions(Struct, frozen=True):
    ready: bool | None = None  # Unset means ready.


class _Reference(Struct, frozen=True):
    uid: str = ""


class _Endpoint(Struct, frozen=True, rename="camel"):
    conditions: _Conditions = _Conditions()
    target_ref: _Reference | None = None


class EndpointSlice(Identified, frozen=True):
    endpoints: tuple[_Endpoint, ...] | None = None

    @classmethod
    def decode(cls, raw: bytes | msgspec.Raw) -> Self:
        return msgspec.json.decode(raw, type=cls)

    @property
    def service(self) -> Key:
        return Key(self.key.namespace, self.metadata.labels.get("kubernetes.io/service-name", ""))

    @property
    def ready_pods(self) -> set[str]:
        """By UID, since a dual-stack Service lists each pod in two slices."""
        ready = (entry for entry in self.endpoints or () if entry.conditions.ready is not False)
        return {entry.target_ref.uid for entry in ready if entry.target_ref}
