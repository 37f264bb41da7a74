"""The whole decision about one RayJob: a pure function from a snapshot to a plan."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import datetime

from rayop.api.base import MULTIKUEUE, Problem
from rayop.api.rayjob import RayJob, State
from rayop.api.validation import rayjob as validation
from rayop.controllers.children import Wanted
from rayop.controllers.plan import Context, Plan
from rayop.controllers.rayjob import cleanup, gang, report, running, starting, stopping, teardown
from rayop.controllers.rayjob.attempt import Attempt, Move, Snapshot
from rayop.controllers.reuse import Reuse

STATES: dict[str, Callable[[Attempt], Move]] = {
    State.NEW: starting.new,  # To Initializing, Suspended or ValidationFailed.
    State.VALIDATION_FAILED: starting.validation_failed,  # As from New, once the spec is valid.
    State.INITIALIZING: starting.initializing,  # To Waiting, Running, Suspending, Retrying or Failed.
    State.WAITING: starting.waiting,  # To Running, Suspending or Failed.
    State.RUNNING: running.running,  # To Complete, Suspending, Retrying or Failed.
    State.SUSPENDING: teardown.suspending,  # To Suspended.
    State.SUSPENDED: teardown.suspended,  # As from New, once `suspend` is unset.
    State.RETRYING: teardown.retrying,  # As from New, once the last attempt is gone.
    State.COMPLETE: cleanup.finished,
    State.FAILED: cleanup.finished,
}


@dataclass(frozen=True, slots=True)
class _Memo:
    """What holds until the next edit."""

    version: object
    since: datetime
    edited: bool  # While this process was watching.
    problems: list[Problem]
    warnings: list[Problem]
    labels: dict[str, str]  # They are validated, but labelling a job is no edit of it.
    sized: gang.Memo | None = None
    head_service: Reuse[Wanted] = field(default_factory=Reuse)


def plan(seen: Snapshot, context: Context) -> Plan:
    job = seen.job
    if job.spec.managed_by == MULTIKUEUE:
        return Plan()
    memo, state = _remember(job, context), job.status.job_deployment_status
    # KubeRay never writes observedGeneration. What it left at rest stays so until someone edits it.
    at_rest = state in (State.COMPLETE, State.FAILED, State.VALIDATION_FAILED)
    adopted = at_rest and not job.status.observed_generation and not memo.edited
    attempt = Attempt(seen, context, memo.problems, job.status, memo.since, adopted, memo.head_service)
    if job.terminating:
        move = stopping.deleting(attempt)
        return Plan(move.batches, move.metadata, calls=move.calls, wake_at=move.wake_at, memo=memo)
    move, sized = gang.attend(attempt, STATES.get(state, _unknown)(attempt), memo.sized)
    status = report.status_of(attempt, move, memo.warnings)
    return Plan(
        move.batches,
        move.metadata,
        status,
        urgent=report.is_awaited(job.status, status),
        events=[*move.events, *report.news(job, status)],
        calls=move.calls,
        wake_at=move.wake_at,
        memo=memo if sized is memo.sized else replace(memo, sized=sized),
    )


def _remember(job: RayJob, context: Context) -> _Memo:
    last: _Memo | None = context.memo
    version = (job.metadata.generation, job.metadata.annotations)
    if last and last.version == version and last.labels == job.metadata.labels:
        return last
    problems = validation.problems(job, context.settings)
    warnings = [] if problems else validation.warnings(job, context.settings)
    since, edited = (last.since, last.edited) if last and last.version == version else (context.now, last is not None)
    return _Memo(version, since, edited, problems, warnings, job.metadata.labels)


def _unknown(attempt: Attempt) -> Move:
    """Written by hand or by a newer operator. Guessing could run the job again."""
    message = (
        f"status.jobDeploymentStatus is {attempt.status.job_deployment_status!r}, which this operator does not know"
    )
    return Move(attempt.having(message=message).status)
