"""Sends single steps, and keeps expectations true to what became of each."""

from contextlib import suppress
from datetime import UTC, datetime
from enum import Enum, auto
from http import HTTPStatus

import anyio

from rayop.controllers.memory import Memory
from rayop.controllers.plan import Create, Delete, Fetch, Sighting, Step, Update
from rayop.expectations import TIMEOUT, Expectation, Expectations
from rayop.kube.client import Client
from rayop.kube.errors import ApiError
from rayop.kube.kinds import POD, SECRET
from rayop.kube.meta import Key, Target
from rayop.kube.objects import Object

CREATE_PAUSES = (0.05, 0.5)  # Between the attempts at a create that may or may not have been applied.
ASK_AGAIN = 2.0


class Outcome(Enum):
    WRITTEN = auto()
    UNCHANGED = auto()
    STALE = auto()  # The plan rested on an old picture. Plan again.


class Writer:
    """Acts for one owner in one pass."""

    def __init__(self, client: Client, expectations: Expectations, owner: Key, memory: Memory) -> None:
        self._client = client
        self._expectations = expectations
        self._owner = owner
        self._memory = memory

    def announce(self, scope: str, step: Step) -> None:
        """Call this with no wait since the cache was read, or the awaited event could pass unnoticed."""
        if not isinstance(step, Fetch):
            uid = step.uid if isinstance(step, Delete) else None
            version = step.version if isinstance(step, Update) else None
            controller = self._controller_of(step) if isinstance(step, Create) else ""
            expectation = Expectation(scope, anyio.current_time() + TIMEOUT, uid, version, controller)
            self._expectations.expect(self._owner, step.target, expectation)

    def withdraw(self, step: Step) -> None:
        self._expectations.release(self._owner, step.target)

    async def send(self, step: Step) -> Outcome:
        # The time that it waited for its turn does not count.
        self._expectations.reschedule(self._owner, step.target, anyio.current_time() + TIMEOUT)
        try:
            match step:
                case Create():
                    return await self._create(step)
                case Update():
                    return await self._update(step)
                case Delete():
                    return await self._delete(step)
                case Fetch():
                    return await self._look(step)
        except ApiError as error:
            if isinstance(step, Create):  # One that may have happened must still be awaited.
                raise
            if error.unclear:  # Look it up first: a plan made from the old picture could harm something else.
                self._expectations.doubt(self._owner, step.target, anyio.current_time())
            else:
                self.withdraw(step)
            raise

    async def review(self, target: Target, expectation: Expectation) -> None:
        """An overdue write is given up only if the server lacks it too. Otherwise the cache is merely slow."""
        expectation.due = anyio.current_time() + ASK_AGAIN  # Should the server not answer.
        found = await self._get(target)
        expectation.due = anyio.current_time() + TIMEOUT
        if expectation.is_create:
            applied = found is not None and found.metadata.controlled_by(expectation.controller_uid)
        else:
            applied = found is None or expectation.met_by(found.uid, found.resource_version, found.terminating)
        if not applied:
            self._expectations.release(self._owner, target)

    def _controller_of(self, step: Create) -> str:
        owners = step.pattern["metadata"].get("ownerReferences", ())
        return next((owner["uid"] for owner in owners if owner.get("controller")), self._memory.uid)

    async def _create(self, step: Create) -> Outcome:
        self._memory.sightings.pop(step.target, None)
        pauses, maybe_applied = list(CREATE_PAUSES), False
        while True:
            try:
                await self._client.create(step.target.resource, step.target.key.namespace, step.body)
                self._expectations.confirm(self._owner, step.target)
                return Outcome.WRITTEN
            except ApiError as error:
                if error.reason == "AlreadyExists":
                    return await self._name_in_use(step, maybe_applied)
                maybe_applied |= error.unclear
                if not maybe_applied:
                    self.withdraw(step)
                    if error.code == HTTPStatus.FORBIDDEN and await self._exists_after_all(step.target):
                        return Outcome.STALE
                if not (error.unclear and pauses):
                    raise
            await anyio.sleep(pauses.pop(0))
            if not self._expectations.awaits(self._owner, step.target):
                return Outcome.WRITTEN  # The watch has shown it meanwhile.

    async def _name_in_use(self, step: Create, maybe_applied: bool) -> Outcome:
        if not maybe_applied:
            self.withdraw(step)
        found = await self._get(step.target)
        if maybe_applied and found and found.metadata.controlled_by(self._controller_of(step)):
            return Outcome.WRITTEN
        self.withdraw(step)
        self._memory.sightings[step.target] = Sighting(found, datetime.now(UTC))
        return Outcome.STALE

    async def _exists_after_all(self, target: Target) -> bool:
        """The server checks rights, policies and quotas before the name, so a refusal hides what a user has made."""
        if target.resource == POD:  # Nobody makes these for us.
            return False
        with suppress(ApiError):  # The refusal says more.
            if found := await self._get(target):
                self._memory.sightings[target] = Sighting(found, datetime.now(UTC))
                return True
        return False

    async def _update(self, step: Update) -> Outcome:
        self._memory.sightings.pop(step.target, None)
        patch = {**step.patch, "metadata": {**step.patch.get("metadata", {}), "resourceVersion": step.version}}
        try:
            patched = await self._client.patch(*step.target, patch)
        except ApiError as error:
            if not error.stale:
                raise
            self.withdraw(step)
            return Outcome.STALE
        if patched["metadata"]["resourceVersion"] != step.version:
            return Outcome.WRITTEN
        self.withdraw(step)
        self._memory.futile[step.target] = step
        return Outcome.UNCHANGED

    async def _delete(self, step: Delete) -> Outcome:
        try:
            await self._client.delete(*step.target, {"uid": step.uid})
        except ApiError as error:
            if not error.stale:
                raise
            return Outcome.UNCHANGED  # Gone already, and the watch is about to say so.
        return Outcome.WRITTEN

    async def _look(self, step: Fetch) -> Outcome:
        self._memory.sightings[step.target] = Sighting(await self._get(step.target, step.reveal), datetime.now(UTC))
        return Outcome.STALE

    async def _get(self, target: Target, reveal: tuple[str, ...] = ()) -> Object | None:
        try:
            body = await self._client.get(*target)
        except ApiError as error:
            if error.code == HTTPStatus.NOT_FOUND:
                return None
            raise
        if target.resource == SECRET:  # Plans may know which keys it has, and only the values that they name.
            body["data"] = {key: value if key in reveal else "" for key, value in body.get("data", {}).items()}
            body["metadata"].pop("annotations", None)
        return Object.of(body)
