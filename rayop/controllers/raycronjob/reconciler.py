"""Connects the RayCronJob planner to the caches."""

from rayop.api.raycronjob import RayCronJob
from rayop.controllers.caches import Caches
from rayop.controllers.loop import Wake
from rayop.controllers.plan import Context, Plan
from rayop.controllers.raycronjob.plan import plan


class RayCronJobReconciler:
    def __init__(self, caches: Caches) -> None:
        self.informer = caches.cron_jobs
        self._jobs = caches.jobs.store

    def subscribe(self, wake: Wake) -> None:
        """Its own RayJobs and its timer are all that wake it."""

    def plan(self, obj: RayCronJob, context: Context) -> Plan:
        return plan(obj, lambda key: self._jobs.get(key) is not None, context)
