"""Virtual time: an event loop that jumps to its next timer instead of sleeping."""

import asyncio
import functools
import selectors


class _JumpingSelector(selectors.SelectSelector):
    now = 0.0

    def select(self, timeout=None):
        assert timeout is not None, "every task is waiting, and no timer is set"
        self.now += timeout
        return []


def _virtual_loop():
    selector = _JumpingSelector()
    loop = asyncio.SelectorEventLoop(selector)
    loop.time = lambda: selector.now
    return loop


def on_virtual_time(test):
    """Make an async test that does no I/O into a plain one, whose clock starts at 0."""

    @functools.wraps(test)
    def run(*args, **kwargs):
        with asyncio.Runner(loop_factory=_virtual_loop) as runner:
            runner.run(test(*args, **kwargs))

    return run
