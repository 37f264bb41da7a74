import anyio
import pytest

from rayop.queue.limiters import TokenBucket, exponential
from tests.support.clock import on_virtual_time

BACKOFFS = {
    "starts at the base": (0, 0.005),
    "doubles": (3, 0.04),
    "stays under the cap until it passes it": (15, 163.84),
    "stops at the cap": (16, 300),
    "cannot overflow": (10**400, 300),
}


@pytest.mark.parametrize(("failures", "seconds"), BACKOFFS.values(), ids=list(BACKOFFS))
def test_exponential(failures, seconds):
    assert exponential(failures, 0.005, 300) == pytest.approx(seconds)


@on_virtual_time
async def test_a_bucket_lets_a_burst_through_and_then_spaces_callers():
    bucket = TokenBucket(qps=4, burst=2)
    assert [bucket.reserve() for _ in range(5)] == [0, 0, 0.25, 0.5, 0.75]


@on_virtual_time
async def test_an_idle_bucket_saves_up_no_more_than_its_burst():
    bucket = TokenBucket(qps=4, burst=2)
    bucket.reserve()
    await anyio.sleep(1000)
    assert [bucket.reserve() for _ in range(3)] == [0, 0, 0.25]
