"""Pods that die at start are replaced after a growing delay. Meanwhile they stay, with their logs and last exit."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from rayop.controllers.pod import Pod
from rayop.queue.limiters import exponential

YOUNG_SECONDS = 60  # A pod that ran for longer did start, and is replaced at once.
FIRST_DELAY, LONGEST_DELAY = 1.0, 300.0
FORGIVEN_AFTER = timedelta(minutes=10)


class Streak(NamedTuple):
    """The replacements of one template's crashed pods so far."""

    template_hash: str
    rounds: int
    last_at: datetime

    @property
    def next_at(self) -> datetime:
        return self.last_at + timedelta(seconds=exponential(self.rounds - 1, FIRST_DELAY, LONGEST_DELAY))

    def forgiven(self, now: datetime) -> bool:
        return now > self.last_at + FORGIVEN_AFTER


class Ruling(NamedTuple):
    due: Sequence[Pod]  # To be replaced now.
    streak: Streak | None
    wake_at: datetime | None = None


def rule(dead: Sequence[Pod], streak: Streak | None, template_hash: str, now: datetime) -> Ruling:
    if streak and (streak.template_hash != template_hash or streak.forgiven(now)):
        streak = None
    aged = [pod for pod in dead if not _died_young(pod, now)]
    if len(aged) == len(dead):
        return Ruling(dead, streak)
    if streak and now < streak.next_at:
        return Ruling(aged, streak, streak.next_at)
    return Ruling(dead, Streak(template_hash, streak.rounds + 1 if streak else 1, now))


def _died_young(pod: Pod, now: datetime) -> bool:
    if pod.lived is not None:
        return pod.lived < YOUNG_SECONDS
    return (now - pod.created).total_seconds() < YOUNG_SECONDS + LONGEST_DELAY  # No exit on record: go by its age.
