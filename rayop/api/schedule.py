"""When a RayCronJob fires."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

from rayop.api import duration

MAX_LENGTH = 1_000

_DESCRIPTORS = {
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
    "@monthly": "0 0 1 * *",
    "@weekly": "0 0 * * 0",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@hourly": "0 * * * *",
}


@dataclass(frozen=True, slots=True)
class Every:
    interval: timedelta

    def next_tick(self, after: datetime) -> datetime:
        return after.astimezone(UTC).replace(microsecond=0) + self.interval

    def latest_tick(self, after: datetime, now: datetime) -> datetime | None:
        first = self.next_tick(after)
        return first + (now - first) // self.interval * self.interval if first <= now else None


@dataclass(frozen=True, slots=True)
class Cron:
    """A fixed time of day fires once on the day that clocks change, even if that day skips or repeats it."""

    expression: str
    zone: ZoneInfo | None  # None: the operator's own.

    def next_tick(self, after: datetime) -> datetime:
        """The first tick later than `after`, in UTC."""
        return next(tick for tick in self._ticks(after) if tick > after)

    def latest_tick(self, after: datetime, now: datetime) -> datetime | None:
        """The last tick later than `after` and no later than `now`, if there is one."""
        tick = next(tick for tick in self._ticks(now, reverse=True) if tick <= now)
        # Going backwards misses a tick at `now` itself, or in the first pass of an hour that repeats.
        while (later := self.next_tick(tick)) <= now:
            tick = later
        return tick if tick > after else None

    def _ticks(self, start: datetime, *, reverse: bool = False) -> Iterator[datetime]:
        # Python reads a time with no zone as local, with the local rules for daylight saving.
        local = start.astimezone(self.zone).replace(tzinfo=self.zone)
        return (tick.astimezone(UTC) for tick in CronSim(self.expression, local, reverse))


Schedule = Every | Cron


def parse(text: str, time_zone: str | None = None) -> Schedule:
    """Raises ValueError for a schedule that does not parse, never fires, or fires more than once a minute."""
    if len(text) > MAX_LENGTH:
        raise ValueError(f"is longer than the limit of {MAX_LENGTH:,} characters")
    if "TZ" in text:
        raise ValueError("cannot name a time zone: use timeZone")
    text = text.strip()
    if text.startswith("@every "):
        return _every(text.removeprefix("@every ").strip())
    fields = _DESCRIPTORS.get(text, text).replace("?", "*").split()
    if len(fields) != 5:
        raise ValueError(f"{text!r} is not five cron fields, a descriptor such as @daily, or @every with a duration")
    minute, hour, day, month, weekday = fields
    expression = f"{minute} {hour} {_days(day, 1, 31)} {month} {_days(weekday, 0, 6)}"
    try:
        next(CronSim(expression, datetime(2000, 1, 1, tzinfo=UTC)))
    except (CronSimError, StopIteration) as error:
        raise ValueError(f"{text!r} never fires: {str(error).lower() or 'no date matches'}") from None
    return Cron(expression, zone(time_zone))


def zone(name: str | None) -> ZoneInfo | None:
    """Raises ValueError for an unknown name."""
    if name in (None, "Local"):
        return None
    try:
        return ZoneInfo(str(name))
    except (KeyError, ValueError, OSError):
        raise ValueError(f"{name!r} is not an IANA time zone such as Europe/Paris") from None


def _every(text: str) -> Every:
    interval = timedelta(seconds=duration.parse(text) // timedelta(seconds=1))
    if interval < timedelta(minutes=1):
        raise ValueError("@every needs at least 1m, because each RayJob is named after its minute")
    return Every(interval)


def _days(field: str, first: int, last: int) -> str:
    """Spell a day field so that cronsim reads it as Kubernetes does.

    When both day fields are restricted, either may match, and `*/2` counts as restricted. cronsim goes by the leading
    star instead, and lets a step run on to day 7, a second Sunday.
    """
    terms = [term for term in field.split(",") if term]
    if "*" in terms or "*/1" in terms:
        return "*"
    return ",".join(re.sub(r"^(\w+)/", rf"\1-{last}/", term.replace("*/", f"{first}/")) for term in terms) or field
