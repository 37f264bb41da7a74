"""What the loop keeps about one object between passes. All of it may be lost at any time."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from rayop.controllers.plan import Batch, Failure, Sighting, Update
from rayop.controllers.progress import Progress
from rayop.kube.meta import Target
from rayop.queue.limiters import exponential

BACKOFF_BASE = 0.25
BACKOFF_CAP = 30.0  # Nothing tells us when a quota is raised, so this is how long that can go unnoticed.
FORGIVEN_AFTER = 600.0
# After slow plans, events gather for this many times as long. A burst in a huge cluster then costs a few passes.
PACE_FACTOR = 10
PACE_THRESHOLD = 0.002


@dataclass(slots=True)
class Setback:
    failure: Failure | None  # None once the batch is no longer planned. The count stays a while, in case it returns.
    attempts: int
    retry_at: float


@dataclass(slots=True)
class Memory:
    uid: str
    generation: int
    memo: Any = None
    pace: float = 0.0  # How long to let events gather before the next pass.
    last_plan_seconds: float = 0.0
    status_due: float | None = None  # When a status that is being held back is next considered.
    status_held_since: float = 0.0
    busy: list[Progress] = field(default_factory=list)
    setbacks: dict[tuple[str, str], Setback] = field(default_factory=dict)
    sightings: dict[Target, Sighting] = field(default_factory=dict)
    futile: dict[Target, Update] = field(default_factory=dict)  # Patches that changed nothing, as under a webhook.

    def note_generation(self, generation: int) -> None:
        """An edit may be the cure for whatever failed, so everything is tried again at once."""
        if generation != self.generation:
            self.generation = generation
            self.sightings.clear()
            for setback in self.setbacks.values():
                setback.retry_at = 0.0

    def note_plan(self, seconds: float) -> None:
        """One slow plan says little: the first after an edit works out what later ones reuse."""
        usual, self.last_plan_seconds = min(seconds, self.last_plan_seconds), seconds
        self.pace = usual * PACE_FACTOR if usual > PACE_THRESHOLD else 0.0

    @property
    def busy_scopes(self) -> set[str]:
        return {progress.scope for progress in self.busy}

    @property
    def stalled(self) -> bool:
        return bool(self.busy) and all(progress.stalled for progress in self.busy)

    @property
    def failures(self) -> tuple[Failure, ...]:
        return tuple(setback.failure for setback in self.setbacks.values() if setback.failure)

    def holds_back(self, batch: Batch, now: float) -> bool:
        setback = self.setbacks.get((batch.scope, batch.action))
        backing_off = setback is not None and now < setback.retry_at
        return backing_off or all(self.futile.get(step.target) == step for step in batch.steps)

    def fail(self, failure: Failure, now: float) -> None:
        earlier = self.setbacks.get((failure.scope, failure.action))
        attempts = earlier.attempts if earlier else 0
        retry_at = now + exponential(attempts, BACKOFF_BASE, BACKOFF_CAP)
        self.setbacks[failure.scope, failure.action] = Setback(failure, attempts + 1, retry_at)

    def succeed(self, batch: Batch) -> None:
        self.setbacks.pop((batch.scope, batch.action), None)

    def drop_outdated_failures(self, planned: set[tuple[str, str]], unsettled: frozenset[str], now: float) -> bool:
        """Drop the failures of batches that are due again but no longer wanted. True if there were any."""
        outdated = [
            setback
            for key, setback in self.setbacks.items()
            if setback.failure and setback.retry_at <= now and key not in planned and key[0] not in unsettled
        ]
        for setback in outdated:
            setback.failure = None
        return bool(outdated)

    def shed(self, planned: Sequence[Batch], now: float) -> None:
        """Forget what no plan needs any more: scopes and targets are named after children, which come and go."""
        for key, setback in [*self.setbacks.items()]:
            if setback.failure is None and now >= setback.retry_at + FORGIVEN_AFTER:
                del self.setbacks[key]
        if self.futile:
            targets = {step.target for batch in planned for step in batch.steps}
            self.futile = {target: step for target, step in self.futile.items() if target in targets}

    def next_retry(self, now: float) -> float | None:
        return min((entry.retry_at for entry in self.setbacks.values() if entry.retry_at > now), default=None)
