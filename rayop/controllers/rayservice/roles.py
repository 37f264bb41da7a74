"""Which cluster is active after this pass, which is pending, and what share of the work each has."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime

from rayop.controllers.child_cluster import unready_cause
from rayop.controllers.children import scope_of
from rayop.controllers.rayservice.clusters import pending_target
from rayop.controllers.rayservice.course import Course
from rayop.controllers.rayservice.exposure import Exposure
from rayop.controllers.rayservice.member import Member
from rayop.controllers.rayservice.serving import Serving
from rayop.controllers.rayservice.shifting import NOTHING, WHOLE, Share, is_complete, shares, step
from rayop.controllers.rayservice.snapshot import Snapshot, backend_of

Servings = Mapping[str, Serving]  # By the cluster's name.


@dataclass(frozen=True, slots=True)
class Roles:
    active: str
    pending: str
    active_share: Share = WHOLE  # The shares count only with the incremental strategy.
    pending_share: Share = NOTHING
    waiting_for: str = ""  # What the pending cluster's coming, or going, waits for.
    wake_at: datetime | None = None


def as_they_are(snapshot: Snapshot) -> Roles:
    return Roles(snapshot.active.name if snapshot.active else "", snapshot.pending_name, *shares(snapshot))


def next_roles(snapshot: Snapshot, course: Course, servings: Servings, exposure: Exposure) -> Roles:
    roles = as_they_are(snapshot)
    if course in (Course.KEEP, Course.ABANDONED):
        return roles
    if course is Course.START:
        return _start(snapshot, roles.active)
    if snapshot.incremental and snapshot.active and snapshot.pending:
        if course is Course.ADVANCE:
            return _shift_forward(snapshot, roles, snapshot.pending, servings, exposure)
        back = _shift_back(snapshot, roles, servings, exposure)
        # A third spec's upgrade follows in the same write, so that nobody takes the rollback's end for its end.
        follows = course is Course.RETREAT and not (back.pending or snapshot.active.fits)
        return _start(snapshot, roles.active) if follows else back
    if course in (Course.RETREAT, Course.ABANDON):
        return Roles(roles.active, "")
    obstacle = None if course is Course.SWITCHED else pending_obstacle(snapshot, servings)
    # The stable Services go first, so that nobody who sees the new name in the status is sent to the old cluster.
    if obstacle := obstacle or (None if snapshot.incremental else exposure.unwritten):
        return replace(roles, waiting_for=obstacle)
    return Roles(roles.pending, "")


def pending_obstacle(snapshot: Snapshot, servings: Servings) -> str | None:
    """None once the pending cluster can take requests."""
    pending, subject = snapshot.pending, f"RayCluster {snapshot.pending_name}"
    if pending is None:
        scope = scope_of(pending_target(snapshot))
        refusal = next((failure.message for failure in snapshot.context.failures if failure.scope == scope), None)
        return f"{subject} cannot be created: {refusal}" if refusal else f"{subject} is being created"
    serving, cause = servings[pending.name], unready_cause(pending.cluster)
    obstacle = serving.obstacle
    if obstacle is None and snapshot.active and not pending.has_endpoint:
        obstacle = "no pod is ready to take requests"
    if obstacle is None:
        return None
    # An application that waits for a worker does not know why none comes.
    return f"{subject}: {obstacle}" + (f"; {cause}" if cause and cause != obstacle else "")


def _start(snapshot: Snapshot, active: str) -> Roles:
    name = f"{snapshot.service.key.name}-{next(snapshot.context.suffixes('cluster'))}"
    share = NOTHING if active else WHOLE
    return Roles(active, name, pending_share=share, waiting_for=f"RayCluster {name} is being created")


def _no_endpoint(snapshot: Snapshot, member: Member) -> str | None:
    backend = backend_of(member.cluster)
    return None if snapshot.endpoints.get(backend) else f"{scope_of(backend)} has no ready endpoint"


def _shift_forward(snapshot: Snapshot, roles: Roles, pending: Member, servings: Servings, exposure: Exposure) -> Roles:
    newer, older = roles.pending_share, roles.active_share
    if unready := servings[pending.name].lost or servings[pending.name].behind:
        return replace(roles, waiting_for=pending_obstacle(snapshot, servings) or unready)
    if wait := exposure.unwritten or exposure.unaccepted or _catching_up(servings):
        return replace(roles, waiting_for=wait)
    if is_complete(newer, older):
        return Roles(pending.name, "", newer)
    obstacle = pending_obstacle(snapshot, servings) or _no_endpoint(snapshot, pending)
    moved = step(newer, older, snapshot.upgrade_options, snapshot.now, may_route=obstacle is None)
    return Roles(roles.active, roles.pending, moved.losing, moved.gaining, obstacle or "", moved.wake_at)


def _shift_back(snapshot: Snapshot, roles: Roles, servings: Servings, exposure: Exposure) -> Roles:
    """The applications' health holds nothing up. Requests only stay where they are if nobody else could take them."""
    older, newer = roles.active_share, roles.pending_share
    if older.capacity == older.weight == 100 and newer.moved_at is None:  # It never had a request.
        return Roles(roles.active, "", older)
    if wait := exposure.unwritten or _catching_up({roles.active: servings[roles.active]}):
        return replace(roles, waiting_for=wait)
    if is_complete(older, newer) or (older.weight == 100 and servings[roles.pending].lost):
        return Roles(roles.active, "", older)
    if exposure.unaccepted and older.weight >= older.capacity:
        return replace(roles, waiting_for=exposure.unaccepted)
    older_down, newer_down = (_no_endpoint(snapshot, member) for member in snapshot.members)
    obstacle = None if newer_down else older_down
    moved = step(older, newer, snapshot.upgrade_options, snapshot.now, may_route=obstacle is None)
    return Roles(roles.active, roles.pending, moved.gaining, moved.losing, obstacle or "", moved.wake_at)


def _catching_up(servings: Servings) -> str | None:
    slow = (f"RayCluster {name}: {serving.obstacle}" for name, serving in servings.items() if serving.catching_up)
    return next(slow, None)
