"""A cache of one kind that follows the API server, and tells subscribers of each change."""

from collections.abc import Callable, Sequence
from typing import Generic

import anyio

from rayop.kube.client import Client
from rayop.kube.reflector import Outage, Reflector, Source
from rayop.kube.store import Store, T

# Called with the old and the new object, after the store has changed. None on one side is an addition or a deletion.
Handler = Callable[[T | None, T | None], None]


class Informer(Generic[T]):
    def __init__(self, client: Client, source: Source[T], namespaces: Sequence[str] = ()) -> None:
        self.resource = source.resource
        self.store: Store[T] = Store()
        self._handlers: list[Handler[T]] = []
        self._list_handlers: list[Callable[[], None]] = []
        scopes: Sequence[str | None] = namespaces or [None]
        self._reflectors = [Reflector(client, source, namespace, self) for namespace in scopes]

    def subscribe(self, handler: Handler[T]) -> None:
        self._handlers.append(handler)

    def after_each_list(self, handler: Callable[[], None]) -> None:
        self._list_handlers.append(handler)

    async def run(self) -> None:
        async with anyio.create_task_group() as tasks:
            for reflector in self._reflectors:
                tasks.start_soon(reflector.run)

    async def wait_synced(self) -> None:
        for reflector in self._reflectors:
            await reflector.listed.wait()

    def relist(self) -> None:
        """Make `wait_synced` wait until the cache shows every write that was made before now."""
        for reflector in self._reflectors:
            reflector.relist()

    @property
    def synced(self) -> bool:
        return all(reflector.synced for reflector in self._reflectors)

    @property
    def served(self) -> bool:
        """False while an optional kind's API is absent."""
        return any(reflector.served for reflector in self._reflectors)

    @property
    def outage(self) -> Outage | None:
        return next((reflector.outage for reflector in self._reflectors if reflector.outage), None)

    def replace(self, namespace: str | None, objects: list[T]) -> None:
        """Take a fresh list. Whatever it lacks was deleted while no watch was open."""
        listed = {obj.key for obj in objects}
        scoped = (obj for obj in self.store.all() if namespace in (None, obj.key.namespace))
        for gone in [obj for obj in scoped if obj.key not in listed]:
            self.remove(gone)
        for obj in objects:
            self.put(obj)
        for handler in self._list_handlers:
            handler()

    def put(self, obj: T) -> None:
        old = self.store.get(obj.key)
        if old is not None and old.uid != obj.uid:  # Deleted and made again, unseen: show both halves.
            self.remove(old)
            old = None
        if old is None or old.resource_version != obj.resource_version:
            self.store.put(obj)
            self._notify(old, obj)

    def remove(self, obj: T) -> None:
        self.store.remove(obj.key)
        self._notify(obj, None)

    def _notify(self, old: T | None, new: T | None) -> None:
        for handler in self._handlers:
            handler(old, new)
