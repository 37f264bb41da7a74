"""The steps of an incremental upgrade or rollback."""

from datetime import timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rayop.api.rayservice import ClusterUpgradeOptions
from rayop.controllers.rayservice.course import Course
from rayop.controllers.rayservice.exchange import Exchange
from rayop.controllers.rayservice.exposure import Exposure
from rayop.controllers.rayservice.roles import next_roles
from rayop.controllers.rayservice.serving import Serving
from rayop.controllers.rayservice.shifting import NOTHING, WHOLE, Share, is_complete, step
from rayop.controllers.rayservice.snapshot import backend_of
from tests.support.rayservice_snapshots import NEW, NOW, OLD, ago, cluster, snapshot, version
from tests.support.rayservices import incremental

OPTIONS = ClusterUpgradeOptions("class", step_size_percent=20, interval_seconds=10, max_surge_percent=30)

# The gaining and the losing share, whether traffic may move, and the capacities and gaining weight that follow.
STEPS = {
    "capacity comes first": (NOTHING, WHOLE, False, (30, 100, 0)),
    "traffic follows it": (Share(30, 0), WHOLE, True, (30, 100, 20)),
    "but not to a cluster that is unready": (Share(30, 0), WHOLE, False, (30, 100, 0)),
    "nor before the interval is surely over": (Share(30, 20, ago(10)), Share(100, 80), True, (30, 100, 20)),
    "nor past the capacity": (Share(30, 20, ago(11)), Share(100, 80), True, (30, 100, 30)),
    "the old capacity outlasts its traffic": (Share(30, 30, ago(1)), Share(100, 70, ago(1)), True, (30, 100, 30)),
    "and then goes": (Share(30, 30, ago(3)), Share(100, 70, ago(3)), True, (30, 70, 30)),
    "the last surge is smaller": (Share(90, 90), Share(10, 10), True, (100, 10, 90)),
    "a rollback leaves the capacity that is in use": (Share(10, 10), Share(100, 90), True, (10, 90, 10)),
}


@pytest.mark.parametrize(("gaining", "losing", "may_route", "after"), STEPS.values(), ids=list(STEPS))
def test_step(gaining, losing, may_route, after):
    moved = step(gaining, losing, OPTIONS, NOW, may_route=may_route)
    assert (moved.gaining.capacity, moved.losing.capacity, moved.gaining.weight) == after


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.integers(1, 100), st.integers(1, 100), st.sets(st.integers(0, 40), max_size=3))
def test_it_ends_and_stays_within_bounds_however_often_it_turns_round(surge, size, turns):
    options, gaining, losing, now = ClusterUpgradeOptions("class", min(size, surge), 1, surge), NOTHING, WHOLE, NOW
    for count in range(400):
        if count in turns:
            gaining, losing = losing, gaining
        if is_complete(gaining, losing):
            break
        now += timedelta(seconds=5)
        moved = step(gaining, losing, options, now, may_route=True)
        gaining, losing = moved.gaining, moved.losing
        assert gaining.weight + losing.weight == 100
        assert gaining.weight <= gaining.capacity
        assert losing.weight <= losing.capacity
        assert gaining.capacity + losing.capacity <= 100 + surge
    assert (gaining[:2], losing[:2]) == ((100, 100), (0, 0))


# The clusters that have a ready endpoint, and the old one's weight and the wait that follow.
ROLLBACKS = {
    "both can take requests": ({OLD, NEW}, 100, ""),
    "the new one is down": ({OLD}, 100, ""),
    "both are down": (set(), 100, ""),
    "only the new one can": ({NEW}, 50, "Service app-old-serve-svc has no ready endpoint"),
}


@pytest.mark.parametrize(("up", "weight", "wait"), ROLLBACKS.values(), ids=list(ROLLBACKS))
def test_a_rollback_leaves_requests_with_the_only_cluster_that_answers(up, weight, wait):
    clusters = cluster(OLD, version(1, incremental)), cluster(NEW, version(2, incremental))
    halfway = {"pendingServiceStatus": {"targetCapacity": 50, "trafficRoutedPercent": 50}}
    endpoints = {backend_of(one): {"pod"} for one in clusters if one.key.name in up}
    seen = snapshot(version(1, incremental), *clusters, status=halfway, endpoints=endpoints)
    roles = next_roles(seen, Course.RETREAT, dict.fromkeys((OLD, NEW), Serving(Exchange())), Exposure())
    assert (roles.active_share.weight, roles.waiting_for) == (weight, wait)
