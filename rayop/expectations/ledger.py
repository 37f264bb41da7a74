"""Who awaits which write.

A count taken from a cache that lacks our own creates would make the same pods twice. So each write is entered here
before it is sent, under a scope such as one worker group, and a scope with an open entry is not acted on. Entries are
by name, not a tally: no event can settle another's entry, and one that is overdue can be checked against the server.
"""

from collections import Counter
from dataclasses import dataclass

from rayop.kube.meta import Key, Resource, Target

TIMEOUT = 30.0


@dataclass(slots=True)
class Expectation:
    """With neither `deleted_uid` nor `stale_version`, a create: any sight of the name settles it, a deletion too."""

    scope: str
    due: float
    deleted_uid: str | None = None
    stale_version: str | None = None  # The version that an update was based on.
    controller_uid: str = ""  # Whose a created object is. It may be a child's child.
    confirmed: bool = False  # The server has answered a create, so it cannot be applied later.

    @property
    def is_create(self) -> bool:
        return self.deleted_uid is None and self.stale_version is None

    def met_by(self, uid: str, version: str, leaving: bool) -> bool:
        if self.deleted_uid is not None:
            # Terminating is enough: a pod on a dead node may never be gone.
            return leaving or uid != self.deleted_uid
        return version != self.stale_version


class Expectations:
    def __init__(self) -> None:
        self._by_owner: dict[Key, dict[Target, Expectation]] = {}
        self._by_target: dict[Target, tuple[Key, ...]] = {}  # Nearly always one, and a set is four times as large.
        self._scopes: dict[Key, Counter[str]] = {}

    def __len__(self) -> int:
        return len(self._by_target)

    def expect(self, owner: Key, target: Target, expectation: Expectation) -> None:
        self.release(owner, target)
        if owner not in self._by_owner:
            self._by_owner[owner], self._scopes[owner] = {}, Counter()
        self._by_owner[owner][target] = expectation
        self._by_target[target] = (*self._by_target.get(target, ()), owner)
        self._scopes[owner][expectation.scope] += 1

    def awaits(self, owner: Key, target: Target) -> bool:
        return owner in self._by_target.get(target, ())

    def confirm(self, owner: Key, target: Target) -> None:
        if self.awaits(owner, target):
            self._by_owner[owner][target].confirmed = True

    def reschedule(self, owner: Key, target: Target, due: float) -> None:
        if self.awaits(owner, target):
            self._by_owner[owner][target].due = due

    def doubt(self, owner: Key, target: Target, now: float) -> None:
        """The write may or may not have been applied, so it is overdue at once."""
        self.reschedule(owner, target, now)

    def hasten(self, resource: Resource, now: float) -> set[Key]:
        """After a list, no event comes for what was made and deleted before it. Returns the owners that must check."""
        owners = set()
        for owner, entries in self._by_owner.items():
            for target, expectation in entries.items():
                if expectation.confirmed and target.resource == resource:
                    expectation.due = now
                    owners.add(owner)
        return owners

    def release(self, owner: Key, target: Target) -> None:
        """Stop waiting, as when the write was refused or never sent."""
        if not self.awaits(owner, target):
            return
        scope, scopes = self._by_owner[owner].pop(target).scope, self._scopes[owner]
        scopes[scope] -= 1
        if not scopes[scope]:
            del scopes[scope]
        if not scopes:
            del self._by_owner[owner], self._scopes[owner]
        if others := tuple(other for other in self._by_target.pop(target) if other != owner):
            self._by_target[target] = others

    def observe(self, target: Target, uid: str, version: str, *, leaving: bool) -> list[Key]:
        """Take note of a change in the cache, and return the owners that it settles a scope for."""
        freed = []
        for owner in self._by_target.get(target, ()):
            if (expectation := self._by_owner[owner][target]).met_by(uid, version, leaving):
                self.release(owner, target)
                if expectation.scope not in self._scopes.get(owner, ()):
                    freed.append(owner)
        return freed

    def unsettled(self, owner: Key) -> frozenset[str]:
        return frozenset(self._scopes.get(owner, ()))

    def overdue(self, owner: Key, now: float) -> dict[Target, Expectation]:
        return {target: entry for target, entry in self._by_owner.get(owner, {}).items() if entry.due <= now}

    def next_due(self, owner: Key) -> float | None:
        return min((expectation.due for expectation in self._by_owner.get(owner, {}).values()), default=None)

    def forget(self, owner: Key) -> None:
        for target in list(self._by_owner.get(owner, ())):
            self.release(owner, target)
