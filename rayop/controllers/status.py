"""Writes an object's own metadata and status: only on change, and once for a burst of changes."""

from collections.abc import Awaitable
from datetime import UTC, datetime

import anyio
import msgspec
from msgspec import Struct

from rayop.controllers.conditions import to_second
from rayop.controllers.memory import Memory
from rayop.controllers.plan import Plan
from rayop.expectations import TIMEOUT, Expectation, Expectations
from rayop.kube.client import Client
from rayop.kube.errors import ApiError
from rayop.kube.meta import Json, ObjectMeta, Resource, Target

OWN_WRITE = "self"  # The scope of these writes. While it is unsettled, the cached object is too old to plan from.
COALESCE_SECONDS = 1.0
CROWDED_COALESCE_SECONDS = 10.0  # While the writers are busy, progress reports would only slow the progress.
_UPDATED = "lastUpdateTime"


class StatusWriter:
    def __init__(self, client: Client, expectations: Expectations, resource: Resource) -> None:
        self._client = client
        self._expectations = expectations
        self._resource = resource
        self._pruned: set[str] = set()  # Fields that the installed CRD drops. Comparing them would write for ever.

    def due(self, stored: Struct, plan: Plan, memory: Memory, *, crowded: bool) -> Json | None:
        """The status to write in this pass, if any."""
        if plan.status is None or plan.status == stored:
            memory.status_due = None
            return None
        status: Json = msgspec.to_builtins(plan.status)
        if self._comparable(status) == self._comparable(msgspec.to_builtins(stored)):
            memory.status_due = None
            return None
        if not (plan.urgent or plan.events or plan.metadata) and _hold(memory, crowded):
            return None
        memory.status_due = None
        if "last_update_time" in stored.__struct_fields__:
            status[_UPDATED] = msgspec.to_builtins(to_second(datetime.now(UTC)))
        return status

    async def write(self, meta: ObjectMeta, metadata: Json | None, status: Json | None) -> bool:
        """Returns whether the object changed. Raises ApiError, a stale one if another writer came first."""
        version = meta.resource_version
        if metadata is not None:
            body = {"metadata": {**metadata, "resourceVersion": version}}
            answer = await self._awaited(meta, version, self._client.patch(self._resource, meta.key, body))
            version = answer["metadata"]["resourceVersion"]
        if status is not None:
            current = msgspec.structs.replace(meta, resource_version=version)
            answer = await self._awaited(meta, version, self._client.update_status(self._resource, current, status))
            version = answer["metadata"]["resourceVersion"]
            self._pruned = (self._pruned | status.keys()) - answer.get("status", {}).keys()
        # Removing the last finalizer deletes the object, and the answer keeps its old version.
        return metadata is not None or version != meta.resource_version

    async def _awaited(self, meta: ObjectMeta, version: str, write: Awaitable[Json]) -> Json:
        target = Target(self._resource, meta.key)
        expectation = Expectation(OWN_WRITE, anyio.current_time() + TIMEOUT, stale_version=version)
        self._expectations.expect(meta.key, target, expectation)
        try:
            answer = await write
        except ApiError as error:
            if error.unclear:  # If it was applied, the cached object must not be acted on.
                self._expectations.doubt(meta.key, target, anyio.current_time())
            else:
                self._expectations.release(meta.key, target)
            raise
        stored = answer["metadata"]
        gone = "deletionTimestamp" in stored and not stored.get("finalizers")
        if stored["resourceVersion"] == version and not gone:  # Nothing changed, so no event will come.
            self._expectations.release(meta.key, target)
        return answer

    def _comparable(self, status: Json) -> Json:
        return {name: value for name, value in status.items() if name != _UPDATED and name not in self._pruned}


def _hold(memory: Memory, crowded: bool) -> bool:
    """Whether a status that nobody waits for is held back for now, to join later changes."""
    now = anyio.current_time()
    if memory.status_due is None:
        memory.status_held_since, memory.status_due = now, now + COALESCE_SECONDS
    elif crowded and memory.status_due <= now < memory.status_held_since + CROWDED_COALESCE_SECONDS:
        memory.status_due = now + COALESCE_SECONDS
    return now < memory.status_due
