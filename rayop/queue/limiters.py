"""How long to wait: a token bucket for overall rates, and exponential backoff for repeated failures."""

import math

import anyio


def exponential(failures: int, base: float, cap: float) -> float:
    """`base`, doubled for each of the earlier `failures`, up to `cap`."""
    if failures >= math.log2(cap / base):
        return cap
    return math.ldexp(base, failures)


class TokenBucket:
    """Lets `burst` callers through at once, and `qps` a second from then on."""

    def __init__(self, qps: float, burst: int) -> None:
        self._qps = qps
        self._burst = burst
        self._tokens = float(burst)
        self._counted_at = -math.inf

    def reserve(self) -> float:
        """Take a token, on credit if none is left, and return the seconds to wait before using it."""
        now = anyio.current_time()
        self._tokens = min(self._burst, self._tokens + (now - self._counted_at) * self._qps) - 1
        self._counted_at = now
        return max(0.0, -self._tokens / self._qps)
