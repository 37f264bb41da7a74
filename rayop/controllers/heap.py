"""Keeps a long-running process's memory near what it uses."""

import ctypes
import platform

import anyio

TRIM_SECONDS = 5.0


async def keep_trimmed() -> None:
    """glibc keeps the pages of freed buffers that lie below a live one, so a burst's peak would stay resident."""
    if platform.libc_ver()[0] == "glibc":
        trim = ctypes.CDLL(None).malloc_trim
        while True:
            await anyio.sleep(TRIM_SECONDS)
            trim(ctypes.c_size_t(0))
