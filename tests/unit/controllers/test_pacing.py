"""When passes and status writes are held back."""

import anyio
import pytest

from rayop.api.raycluster import RayCluster, RayClusterStatus
from rayop.controllers.memory import Memory
from rayop.controllers.plan import Plan
from rayop.controllers.status import StatusWriter
from rayop.expectations import Expectations
from tests.support.clock import on_virtual_time

HELD = {
    "a status that someone waits for": (True, True, 0),
    "progress": (False, False, 1),
    "progress while writers queue": (False, True, 10),
}


@pytest.mark.parametrize(("urgent", "crowded", "seconds"), HELD.values(), ids=list(HELD))
@on_virtual_time
async def test_how_long_a_status_is_held(urgent, crowded, seconds):
    writer, memory = StatusWriter(None, Expectations(), RayCluster.resource), Memory("uid", 1)
    plan = Plan(status=RayClusterStatus(ready_worker_replicas=1), urgent=urgent)
    while writer.due(RayClusterStatus(), plan, memory, crowded=crowded) is None:  # noqa: ASYNC110
        await anyio.sleep_until(memory.status_due)
    assert anyio.current_time() == seconds


PACES = {
    "quick plans": ([0.001, 0.001], 0),
    "one slow plan": ([0.001, 0.05], 0),
    "slow plans in a row": ([0.05, 0.02], 0.2),
    "quick again": ([0.05, 0.05, 0.001], 0),
}


@pytest.mark.parametrize(("plans", "pace"), PACES.values(), ids=list(PACES))
def test_how_long_events_gather(plans, pace):
    memory = Memory("uid", 1)
    for seconds in plans:
        memory.note_plan(seconds)
    assert memory.pace == pytest.approx(pace)
