"""Seeded schedules of faults, judged against a run without any. FAULTS_SCHEDULES asks for more of them."""

import os
from collections import Counter

import pytest

from tests.faults import schedules, stories, weather
from tests.faults.rig import open_rig
from tests.faults.schedules import Schedule
from tests.support.world import open_world

WANTED = int(os.environ.get("FAULTS_SCHEDULES", "0"))
FIRST_SEED = int(os.environ.get("FAULTS_SEED", "0"))
ROUND = 100 if WANTED else 20

pytestmark = pytest.mark.timeout(900)


@pytest.fixture(scope="module")
async def baseline(client, kubeconfig, tmp_path_factory):
    folder = tmp_path_factory.mktemp("baseline")
    async with open_world(client, kubeconfig, folder, simulated=True) as world, open_rig(world) as rig:
        await rig.start_operator()
        await rig.play(map(Schedule, stories.LIFE_CYCLES + stories.RANDOM_EDITS))
        problems = await rig.judge()
    assert not problems, "\n".join(problems)
    return rig.by_story()


@pytest.fixture
def writes(baseline):
    return {story: run.writes for story, run in baseline.items()}


async def check(world, baseline, chosen, spells=(), env=None):
    async with open_rig(world) as rig:
        await rig.start_operator(env=env)
        await rig.play(chosen, spells)
        problems = await rig.judge(baseline)
        await rig.clear()
    met = sum((run.met for run in rig.runs.values()), Counter())
    print(
        f"{len(chosen)} schedules, {len(problems)} problems, {rig.kills} restarts, faults met: {dict(met)}",
        *problems,
        sep="\n",
    )
    assert not problems, "\n".join(problems)
    assert met


if WANTED:

    async def test_killed_after_each_write(world, baseline, writes):
        await check(world, baseline, schedules.kills(writes))


@pytest.mark.parametrize("seed", range(FIRST_SEED, FIRST_SEED + (WANTED or ROUND), ROUND))
async def test_seeded_faults(world, baseline, writes, seed):
    chosen = [schedules.seeded(number, writes) for number in range(seed, seed + ROUND)]
    if not WANTED:
        chosen += schedules.kills(writes)[::15]
    # With random names for heads, the API server does not refuse a second one.
    env = {"ENABLE_DETERMINISTIC_HEAD_POD_NAME": str(seed // ROUND % 2 == 1).lower()}
    await check(world, baseline, chosen, weather.spells(seed, rounds=3 if WANTED else 1), env)
