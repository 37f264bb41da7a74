"""The suite can fail: an operator that lacks a safeguard is caught."""

from tests.faults import stories
from tests.faults.invariants import Replay
from tests.faults.rig import open_rig
from tests.faults.schedules import Schedule
from tests.support.waiting import eventually


async def caught(rig, words):
    await eventually(lambda: any(words in violation for violation in Replay(rig.witness.history("s0")).violations))


async def test_without_expectations_a_lagging_watch_gives_extra_pods(world):
    async with open_rig(world) as rig:
        await rig.start_operator(env={"FAULTS_WITHOUT": "expectations", "ENABLE_DETERMINISTIC_HEAD_POD_NAME": "false"})
        with rig.proxy.hold_watches("pods"):
            rig.begin(Schedule(stories.cluster))
            await caught(rig, "more than one head")
            await caught(rig, "more pods than wanted")


async def test_without_the_uid_check_a_stranger_is_deleted(world):
    async with open_rig(world) as rig:
        await rig.start_operator(env={"FAULTS_WITHOUT": "uid-check"})
        rig.begin(Schedule(stories.cluster, swaps=True))
        await caught(rig, "deleted what it does not own")
