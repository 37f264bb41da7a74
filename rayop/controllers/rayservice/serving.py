"""Keeps Ray Serve on one cluster at the config and capacity that it should have, and tells how it is doing."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from rayop.api.base import Problem
from rayop.api.validation import serve_config
from rayop.controllers.child_cluster import dashboard_address, dashboard_at, unready_cause
from rayop.controllers.findings import Finding
from rayop.controllers.plan import Event
from rayop.controllers.rayservice.exchange import Exchange, Submission
from rayop.controllers.rayservice.given import Given
from rayop.controllers.rayservice.member import Member
from rayop.controllers.rayservice.snapshot import Snapshot
from rayop.controllers.rayservice.words import SERVE_UPDATE_FAILED
from rayop.controllers.rayservice.work import Work
from rayop.kube.meta import Json
from rayop.ray import serve
from rayop.ray.calls import Reading, Target
from rayop.ray.serve import ServeDetails

# Seconds between reads. The poller stretches them up to fourfold while the answer stays the same.
EAGER, STEADY = 0.5, 1.5
PATIENCE = timedelta(seconds=3)  # With a dashboard that fails, before the status says so.
_RESEND = timedelta(seconds=2)  # The least time between two submissions of the same thing.


@dataclass(frozen=True, slots=True)
class Serving:
    exchange: Exchange
    details: ServeDetails | None = None  # Read after the last submission that Ray accepted.
    lost: str | None = None  # Why Serve cannot be asked.
    behind: str | None = None  # Why it cannot have the config that it should.
    catching_up: bool = False  # It is about to have another config or capacity, or has yet to be read.

    @property
    def obstacle(self) -> str | None:
        """None once every application runs, on the right config."""
        if self.lost or self.behind:
            return self.lost or self.behind
        if self.catching_up or self.details is None:
            return "waiting for Serve to take its config"
        applications = self.details.applications
        unready = (app.describe(name) for name, app in applications.items() if app.status != "RUNNING")
        return next(unready, None if applications else "Serve has no application")


def tend(snapshot: Snapshot, member: Member, work: Work, *, current: bool, capacity: int | None) -> Serving:
    """Only a `current` cluster is given the spec's config. Any other stays on the one that it last accepted."""
    cluster, head, settings = member.cluster, member.head, snapshot.context.settings
    if head is None or not head.ready or not member.usable:
        return Serving(Exchange(), lost=unready_cause(cluster) or "its head is not ready")
    dashboard = dashboard_at(cluster, head, dashboard_address(cluster, head, settings), settings)
    last = snapshot.exchanges.get(member.name)
    exchange = last if last and last.head == head.uid else Exchange(head.uid)
    return _Visit(snapshot, member, dashboard, Given.of(snapshot, cluster), exchange, work, capacity).run(current)


@dataclass(slots=True)
class _Visit:
    """One pass over one cluster whose head is ready."""

    snapshot: Snapshot
    member: Member
    dashboard: Target
    given: Given
    exchange: Exchange
    work: Work
    capacity: int | None
    behind: str | None = None
    waiting: bool = False  # For something that must come before a submission.

    def run(self, current: bool) -> Serving:
        name = f"{self.member.name} submission"
        failing = self._take_answer(name)
        details, lost = self._read()
        config = self._config_in_spec() if current else None
        due = self._keep_own(details) if config is None else self._follow_spec(config, details)
        if self.exchange.sending is None or (failing and (due or details)):
            self.exchange = self.exchange.begin(due)
        if self.exchange.sending:
            self.work.calls[name] = self.exchange.call(self.dashboard)
        busy = self.waiting or self.exchange.sending is not None or details is None
        return Serving(self.exchange, details, lost, self.behind, catching_up=busy and not lost)

    def _take_answer(self, name: str) -> bool:
        """Returns whether the submission under way is failing."""
        sent, cluster = self.exchange.sending, f"RayCluster {self.member.name}"
        reading = self.exchange.call(self.dashboard).reading(self.snapshot.context.readings, name) if sent else None
        if sent is None or reading is None:
            return False
        if reading.value is None:
            if self._lasts(reading):
                self.behind = f"the Serve config cannot be sent: {reading.failure}"
                reason = "FailedToUpdateTargetCapacity" if sent.rescales else SERVE_UPDATE_FAILED
                self.work.findings.append(Finding(reason, f"{cluster}: {self.behind}"))
            return True
        self.exchange = self.exchange.answered(reading.value, self.snapshot.now)
        if reading.value.refusal is None:
            reason = "UpdatedServeTargetCapacity" if sent.rescales else "UpdatedServeApplications"
            at = "" if self.capacity is None else f", at {sent.body.get('target_capacity')}% capacity"
            self.work.notices.append(Event("Update", reason, f"Sent the Serve config to {cluster}{at}"))
        return False

    def _read(self) -> tuple[ServeDetails | None, str | None]:
        name, interval = f"{self.member.name} applications", EAGER if self.snapshot.pending_name else STEADY
        self.work.calls[name] = call = serve.get_applications(self.dashboard, self.exchange.epoch, interval)
        reading = call.reading(self.snapshot.context.readings, name)
        if reading is None:
            return None, None
        return reading.value, f"Serve cannot be read: {reading.failure}" if self._lasts(reading) else None

    def _lasts(self, reading: Reading[Any]) -> bool:
        if reading.failing_since and self.snapshot.now < reading.failing_since + PATIENCE:
            self.work.wake(reading.failing_since + PATIENCE)
            return False
        return reading.failing_since is not None

    def _config_in_spec(self) -> Json | None:
        config, text = self.snapshot.blueprint.serve_config, self.snapshot.service.spec.serve_config_v2
        if isinstance(config, Problem):
            self.behind = str(config)
        elif text in self.exchange.refused:
            self.behind = f"Ray refused spec.serveConfigV2: {self.exchange.refused[text]}"
            self.work.findings.append(Finding(SERVE_UPDATE_FAILED, self.behind))
        else:
            return config
        return None

    def _follow_spec(self, config: Json, details: ServeDetails | None) -> Submission | None:
        text, given, accepted = self.snapshot.service.spec.serve_config_v2, self.given, self.exchange.accepted
        if given.holds(text) and not given.in_doubt and (accepted is None or accepted.text == text):
            return self._mend(text, config, details)
        if accepted and accepted.text == text:
            self.work.batches.append(given.store(text))
            return self._mend(text, config, details)
        self.waiting = True
        if not given.in_doubt:
            self.work.batches.append(given.doubt())
        return Submission(text, self._body(config)) if given.in_doubt and given.settled else None

    def _keep_own(self, details: ServeDetails | None) -> Submission | None:
        if details is None or (details.applications and details.target_capacity == self.capacity):
            return None
        if self.given.secret and self.given.text is None:
            self.work.batches.append(self.given.read())
            self.waiting = True
            return None
        text = self.given.text or ""
        config = serve_config.parse(text)
        if not isinstance(config, Problem) and text not in self.exchange.refused:
            return self._mend(text, config, details)
        if self.member is self.snapshot.active and (self.capacity is not None or not details.applications):
            why = self.exchange.refused.get(text, "its own config is not on record")
            message = f"Serve on RayCluster {self.member.name} cannot be restored or scaled: {why}"
            self.work.findings.append(Finding("ServeConfigUnavailable", message))
        return None

    def _mend(self, text: str, config: Json, details: ServeDetails | None) -> Submission | None:
        """A config that Ray has had is sent again if Ray has lost it, or runs it at another capacity."""
        if details is None:
            return None
        body, emptied = self._body(config), bool(config["applications"]) and not details.applications
        if not emptied and details.target_capacity == body.get("target_capacity"):
            return None
        accepted, at = self.exchange.accepted, self.exchange.accepted_at
        if accepted and at and accepted.body == body and self.snapshot.now < at + _RESEND:
            self.work.wake(at + _RESEND)
            self.waiting = True
            return None
        return Submission(text, body, rescales=not emptied)

    def _body(self, config: Json) -> Json:
        return config if self.capacity is None else {**config, "target_capacity": self.capacity}
