"""Waiting on conditions."""

import inspect

import anyio


async def eventually(check, timeout=60):
    """Call `check` until it returns something true, and return that. A failed assertion or lookup counts as false."""
    deadline, pause = anyio.current_time() + timeout, 0.02
    while True:
        try:
            result = check()
            if result := await result if inspect.isawaitable(result) else result:
                return result
            failure = AssertionError(f"still {result!r} after {timeout} s")
        except (AssertionError, LookupError) as error:
            failure = error
        if anyio.current_time() > deadline:
            raise failure
        await anyio.sleep(pause)
        pause = min(pause * 1.4, 0.5)
