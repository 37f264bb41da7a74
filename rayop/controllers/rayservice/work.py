"""What each part of a RayService's plan contributes to the whole."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from rayop.controllers.children import Convergence
from rayop.controllers.findings import Finding
from rayop.controllers.plan import Batch, Event, earliest
from rayop.ray.calls import Call


@dataclass(slots=True)
class Work:
    batches: list[Batch] = field(default_factory=list)
    calls: dict[str, Call[Any]] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)  # For NeedsAttention, each with a warning when it is new.
    notices: list[Event] = field(default_factory=list)
    wake_at: datetime | None = None

    def wake(self, moment: datetime | None) -> None:
        self.wake_at = earliest(self.wake_at, moment)

    def absorb(self, convergence: Convergence) -> None:
        self.batches += convergence.batches
        self.findings += [Finding("NameConflict", message) for message in convergence.conflicts.values()]
        self.wake(convergence.wake_at)
