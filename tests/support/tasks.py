"""Running something beside a test."""

from contextlib import asynccontextmanager

import anyio


@asynccontextmanager
async def running(*functions):
    """Run the async functions until the block ends."""
    async with anyio.create_task_group() as tasks:
        for function in functions:
            tasks.start_soon(function)
        yield
        tasks.cancel_scope.cancel()
