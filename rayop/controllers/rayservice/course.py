"""Which way a RayService is heading: whether it keeps its cluster, builds another, or gives one up."""

from datetime import datetime, timedelta
from enum import Enum, auto

from rayop.controllers.rayservice import words
from rayop.controllers.rayservice.member import Fit, Member
from rayop.controllers.rayservice.snapshot import Snapshot, selected_cluster


class Course(Enum):
    KEEP = auto()  # The active cluster serves, and is all that is needed.
    START = auto()  # Name a new pending cluster, in place of any other.
    ADVANCE = auto()  # Bring the pending cluster up, and then into service.
    SWITCHED = auto()  # It has the traffic already, and there is no way back.
    RETREAT = auto()  # Give it up, because the spec no longer asks for it.
    ABANDON = auto()  # Give it up, because it took too long.
    ABANDONED = auto()  # That has been done, and the spec is still the same.


def course_of(snapshot: Snapshot) -> Course:
    active, pending = snapshot.active, snapshot.pending
    replaces = snapshot.strategy != "None"
    if not snapshot.pending_name:
        if active and (active.fits or not replaces):
            return Course.KEEP
        return Course.ABANDONED if active and _gave_up(snapshot, words.UPGRADING) else Course.START
    if _has_switched(snapshot):
        return Course.SWITCHED
    # Putting back a worker group that was removed is a revert, though the pending cluster could grow that group.
    wanted = pending is not None and (pending.fit is Fit.EXACT if active and active.fits else pending.fits)
    if active and not wanted and (active.fits or (pending and snapshot.incremental)):
        return Course.RETREAT
    if snapshot.pending_name_taken or (pending and not wanted and replaces):
        return Course.START
    return Course.ABANDON if active and _is_overdue(snapshot) else Course.ADVANCE


def current_member(snapshot: Snapshot, course: Course) -> Member | None:
    """The cluster that the spec is about. Another keeps its own Serve config, which suits its own image."""
    member = snapshot.pending if course in (Course.ADVANCE, Course.SWITCHED) else snapshot.active
    return member if member and (member.fits or snapshot.strategy == "None") else None


def upgrade_deadline(snapshot: Snapshot) -> datetime | None:
    """None unless an upgrade is moving forward under a timeout. Its clock starts anew after a rollback."""
    upgrade = snapshot.condition(words.UPGRADING)
    if not snapshot.recorded(words.UPGRADING) or snapshot.recorded(words.ROLLING_BACK):
        return None
    return deadline(upgrade.last_transition_time if upgrade else None, snapshot.service.upgrade_timeout)


def deadline(start: datetime | None, timeout: timedelta | None) -> datetime | None:
    # The stored start is cut to the second, and a timeout must not come early.
    return start + timeout + timedelta(seconds=1) if start and timeout else None


def _has_switched(snapshot: Snapshot) -> bool:
    if snapshot.pending is None:
        return False
    if snapshot.incremental:  # The last cluster that takes requests stays, whatever the spec asks for.
        return snapshot.active is None and bool(snapshot.stored_pending_weight)
    return selected_cluster(snapshot.child(snapshot.addresses.serve)) == snapshot.pending_name


def _is_overdue(snapshot: Snapshot) -> bool:
    if _gave_up(snapshot, words.ROLLING_BACK):
        return True
    due = upgrade_deadline(snapshot)
    return due is not None and snapshot.now >= due and snapshot.stored_pending_weight < 100


def _gave_up(snapshot: Snapshot, type_: str) -> bool:
    stored, generation = snapshot.condition(type_), snapshot.service.metadata.generation
    return stored is not None and stored.reason == words.UPGRADE_TIMEOUT and stored.observed_generation == generation
