"""The steps of an incremental upgrade or rollback: capacity moves to one cluster, and traffic follows it.

A step is stored in the status first. Serve and the HTTPRoute follow the status, and the next step waits for them.
"""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple

from rayop.api.rayservice import ClusterServiceStatus, ClusterUpgradeOptions
from rayop.controllers.conditions import to_second
from rayop.controllers.rayservice.snapshot import Snapshot

_DRAIN = timedelta(seconds=3)  # For a gateway to act on new weights, before the capacity behind the old ones goes.


class Share(NamedTuple):
    capacity: int
    weight: int
    moved_at: datetime | None = None


WHOLE, NOTHING = Share(100, 100), Share(0, 0)


@dataclass(frozen=True, slots=True)
class Step:
    gaining: Share
    losing: Share
    wake_at: datetime | None = None


def shares(snapshot: Snapshot) -> tuple[Share, Share]:
    """Those of the active and the pending cluster. One that is alone has everything, whatever is stored."""
    active, pending = snapshot.stored.active_service_status, snapshot.stored.pending_service_status
    if snapshot.active is None:
        return NOTHING, WHOLE
    if snapshot.pending is None:
        return WHOLE._replace(moved_at=active.last_traffic_migrated_time), NOTHING
    newer = _stored(pending, NOTHING)
    return _stored(active, WHOLE)._replace(weight=100 - newer.weight), newer


def is_complete(gaining: Share, losing: Share) -> bool:
    return gaining.weight == 100 and losing.capacity == 0


def step(gaining: Share, losing: Share, options: ClusterUpgradeOptions, now: datetime, *, may_route: bool) -> Step:
    """Without `may_route`, the gaining cluster is not fit for more traffic."""
    if gaining.weight < gaining.capacity:
        # The stored time is cut to the second, and a step must not come early.
        due = gaining.moved_at and gaining.moved_at + timedelta(seconds=options.interval_seconds + 1)
        if not may_route or (due and now < due):
            return Step(gaining, losing, due if may_route else None)
        weight, moved_at = min(gaining.weight + options.step_size_percent, gaining.capacity), to_second(now)
        return Step(Share(gaining.capacity, weight, moved_at), Share(losing.capacity, 100 - weight, moved_at))
    if gaining.capacity < 100 and gaining.capacity + losing.capacity <= 100:
        return Step(gaining._replace(capacity=min(gaining.capacity + options.max_surge_percent, 100)), losing)
    if losing.moved_at and now < losing.moved_at + _DRAIN:
        return Step(gaining, losing, losing.moved_at + _DRAIN)
    return Step(gaining, losing._replace(capacity=max(losing.capacity - options.max_surge_percent, losing.weight)))


def _stored(role: ClusterServiceStatus, default: Share) -> Share:
    capacity = default.capacity if role.target_capacity is None else role.target_capacity
    weight = default.weight if role.traffic_routed_percent is None else role.traffic_routed_percent
    return Share(capacity, weight, role.last_traffic_migrated_time)
