import time
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rayop.api import schedule
from tests.unit.api.manifests import table

PARIS = "Europe/Paris"


def utc(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


# 2027-01-01 is a Friday. Paris skips 02:00 to 03:00 on March 28, and repeats that hour on October 31.
NEXT = {
    "strictly later": ("*/5 * * * *", "UTC", "2027-01-01T00:05", "2027-01-01T00:10"),
    "a descriptor": ("@weekly", "UTC", "2027-01-01T00:00", "2027-01-03T00:00"),
    "names and ?": ("0 9 ? feb Mon-Fri", "UTC", "2027-01-01T00:00", "2027-02-01T09:00"),
    "either day field may match": ("0 0 15 * 1", "UTC", "2027-01-01T00:00", "2027-01-04T00:00"),
    "a stepped star restricts a day": ("0 0 */10 * 1", "UTC", "2027-01-01T00:00", "2027-01-04T00:00"),
    "a star in a list does not": ("0 0 1,* * 1", "UTC", "2027-01-01T00:00", "2027-01-04T00:00"),
    "a step stops at Saturday": ("0 0 * * 1/2", "UTC", "2027-01-01T00:00", "2027-01-04T00:00"),
    "a leap day": ("0 0 29 2 *", "UTC", "2027-01-01T00:00", "2028-02-29T00:00"),
    "a zone": ("0 9 * * *", PARIS, "2027-07-01T00:00", "2027-07-01T07:00"),
    "a skipped time still fires": ("30 2 * * *", PARIS, "2027-03-27T12:00", "2027-03-28T01:00"),
    "a repeated time fires once": ("30 2 * * *", PARIS, "2027-10-31T01:10", "2027-11-01T01:30"),
    "an interval": ("@every 1h30m", None, "2027-01-01T00:00:07.5", "2027-01-01T01:30:07"),
}


@pytest.mark.parametrize(**table("text,zone,after,tick", NEXT))
def test_next_tick(text, zone, after, tick):
    assert schedule.parse(text, zone).next_tick(utc(after)) == utc(tick)


def test_the_default_zone_is_the_operators_with_its_daylight_saving():
    try:
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
            time.tzset()
            assert schedule.parse("0 9 1 7 *").next_tick(utc("2027-01-01")) == utc("2027-07-01T07:00")
    finally:
        time.tzset()


@pytest.mark.parametrize("text", ["* * * * *", "@every 1m"])
def test_the_latest_of_a_billion_missed_ticks(text):
    assert schedule.parse(text, "UTC").latest_tick(utc("0100-01-01"), utc("2027-01-01T00:00:30")) == utc("2027-01-01")


@settings(derandomize=True, max_examples=300, database=None, deadline=None)
@given(
    st.sampled_from(["30 2 * * *", "*/20 * * * *", "0 * * * *", "15 1-3 * * *", "@every 50m"]),
    st.sampled_from(["2027-03-27T23:00", "2027-10-30T23:00"]),
    st.integers(0, 48),
    st.integers(0, 48),
)
def test_the_latest_tick_is_where_next_ticks_lead_even_as_clocks_change(text, night, start, length):
    cron = schedule.parse(text, PARIS)
    after = utc(night) + timedelta(minutes=5 * start)
    now = after + timedelta(minutes=5 * length)
    latest = None
    while (tick := cron.next_tick(latest or after)) <= now:
        latest = tick
    assert cron.latest_tick(after, now) == latest


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "five cron fields"),
        ("0 0 0 * * *", "five cron fields"),
        ("@reboot", "five cron fields"),
        ("61 * * * *", "bad minute"),
        ("0 0 * * 1/0", "bad day-of-week"),
        ("0 0 30 2 *", "never fires"),
        ("CRON_TZ=UTC 0 0 * * *", "use timeZone"),
        ("@every 59s", "at least 1m"),
        ("@every day", "not a duration"),
        ("1," * 1000 + "1 * * * *", "limit"),
    ],
)
def test_bad_schedules(text, words):
    with pytest.raises(ValueError, match=words):
        schedule.parse(text)


@pytest.mark.parametrize("name", ["", "Mars/Olympus", "Europe", "../zone", "x" * 1000])
def test_bad_zones(name):
    with pytest.raises(ValueError, match="IANA"):
        schedule.zone(name)
