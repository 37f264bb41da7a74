"""Stopping a Ray job that has outlived its RayJob's wish for it."""

from datetime import datetime, timedelta

from rayop.api import labels
from rayop.controllers import finalizers
from rayop.controllers.rayjob.attempt import TERMINAL, Attempt, Move
from rayop.controllers.rayjob.dashboard import dashboard_target, record
from rayop.controllers.rayjob.submitter import halt, has_pods
from rayop.ray.calls import Call, Target, Verdict
from rayop.ray.jobs import get_job, stop_job

_PATIENCE = timedelta(seconds=10)  # Ray kills a job 3 s after asking it to end.
_LATE_SUBMISSION = timedelta(seconds=60)  # Longer than a request in flight, or a submitter pod's grace period.


def give_up_at(attempt: Attempt, since: datetime | None) -> datetime:
    """Our own downtime does not count against Ray."""
    return max(since or attempt.known_since, attempt.known_since) + _PATIENCE


def stop_call(attempt: Attempt, target: Target) -> Call[Verdict]:
    """Sent again whenever the job's status changes: a job that is unknown or pending may miss it."""
    return stop_job(target, attempt.status.job_id, epoch=attempt.status.job_status)


def deleting(attempt: Attempt) -> Move:
    """Hold the finalizer only until Ray has taken the stop, and never for long."""
    meta, target = attempt.job.metadata, _live_target(attempt)
    release, give_up = finalizers.removing(meta, labels.RAYJOB_FINALIZER), give_up_at(attempt, meta.deletion_timestamp)
    if release and target and attempt.now < give_up:
        may_submit = has_pods(attempt.own_job) and not attempt.status.job_status
        stop = stop_job(target, attempt.status.job_id, epoch=may_submit)
        answer = stop.reading(attempt.context.readings, "stop")
        if answer is None or answer.value is None or (answer.value.refusal and may_submit):
            return Move(attempt.status, halt(attempt.own_job), {"stop": stop}, give_up)
    return Move(attempt.status, metadata=release)


def pursue(attempt: Attempt) -> Move:
    """A failed RayJob's Ray job may still run, or be about to. Stop it, and record how it ended."""
    status, target = attempt.status, _live_target(attempt)
    until = (status.end_time or attempt.now) + _LATE_SUBMISSION
    submitter = attempt.submitter
    sidecar_runs = attempt.mode == "SidecarMode" and (submitter is None or not submitter.ended or submitter.returns)
    if target is None or attempt.adopted or not (status.job_status or sidecar_runs or attempt.now < until):
        return Move(status)
    job = get_job(target, status.job_id)
    reading = job.reading(attempt.context.readings, "job")
    if reading and reading.value:
        attempt = record(attempt, reading.value)
        return Move(attempt.status, calls={"job": job, "stop": stop_call(attempt, target)})
    if reading and not reading.failure and status.job_status:
        return Move(attempt.having(job_status="FAILED").status)  # Ray has lost it.
    return Move(status, calls={"job": job}, wake_at=until if attempt.now < until else None)


def _live_target(attempt: Attempt) -> Target | None:
    status = attempt.status
    return None if status.job_status in TERMINAL or not status.job_id or attempt.loss else dashboard_target(attempt)
