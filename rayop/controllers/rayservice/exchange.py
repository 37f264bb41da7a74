"""The submissions of Serve configs to one head: one at a time, so that Ray takes them in order."""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from datetime import datetime

from rayop.kube.meta import Json
from rayop.ray import serve
from rayop.ray.calls import Call, Target, Verdict


@dataclass(frozen=True, slots=True)
class Submission:
    text: str
    body: Json  # The text as JSON, perhaps with another capacity.
    rescales: bool = False  # Only the capacity is new.


@dataclass(frozen=True, slots=True)
class Exchange:
    """Kept in memory only. Losing it costs at most one more submission."""

    head: Hashable = None
    sending: Submission | None = None
    accepted: Submission | None = None  # Unless another has been sent since.
    accepted_at: datetime | None = None
    refused: dict[str, str] = field(default_factory=dict)  # Ray's reasons, by the config's text.

    @property
    def epoch(self) -> Hashable:
        """For calls whose answers must be this head's, and postdate its last change of config."""
        return self.head, self.accepted_at

    def call(self, dashboard: Target) -> Call[Verdict]:
        assert self.sending is not None
        return serve.put_applications(dashboard, self.sending.body, (self.epoch, self.sending.text))

    def begin(self, submission: Submission | None) -> "Exchange":
        return replace(self, sending=submission, accepted=None if submission else self.accepted)

    def answered(self, verdict: Verdict, now: datetime) -> "Exchange":
        assert self.sending is not None
        if verdict.refusal is None:
            return replace(self, sending=None, accepted=self.sending, accepted_at=now)
        # Two configs are in play at most: the spec's, and the stored one that stands in for it.
        previous = dict(list(self.refused.items())[-1:])
        return replace(self, sending=None, refused=previous | {self.sending.text: verdict.refusal})
