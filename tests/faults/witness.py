"""A record of what really happened, from watches that no fault touches."""

from collections import defaultdict
from functools import partial
from typing import NamedTuple

import anyio

from rayop.kube.informer import Informer
from rayop.kube.objects import Object
from rayop.kube.reflector import Source
from tests.support.kube import RESOURCES

KINDS = ("RayCluster", "RayJob", "RayCronJob", "RayService", "Pod", "Service", "Secret", "Job", "RoleBinding")


class Change(NamedTuple):
    kind: str
    obj: Object
    gone: bool


def schedule_of(name):
    """Each object's name begins with that of its schedule."""
    return name.partition("-")[0]


class Witness:
    def __init__(self, kube):
        self.informers = {
            kind: Informer(kube.client, Source(RESOURCES[kind], Object.decode), [kube.namespace]) for kind in KINDS
        }
        self._changes = defaultdict(list)
        self._present = defaultdict(dict)
        for kind, informer in self.informers.items():
            informer.subscribe(partial(self._note, kind))

    async def run(self, *, task_status):
        async with anyio.create_task_group() as tasks:
            for informer in self.informers.values():
                tasks.start_soon(informer.run)
            for informer in self.informers.values():
                await informer.wait_synced()
            task_status.started()

    def present(self, schedule, kind):
        return self._present[schedule, kind]

    def history(self, schedule):
        """In the order of etcd's revisions, which is one order for all kinds."""
        return sorted(self._changes[schedule], key=lambda change: int(change.obj.resource_version))

    def _note(self, kind, old, new):
        name = (new or old).key.name
        self._changes[schedule_of(name)].append(Change(kind, new or old, new is None))
        if new:
            self.present(schedule_of(name), kind)[name] = new.body
        else:
            self.present(schedule_of(name), kind).pop(name, None)
