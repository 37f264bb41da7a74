"""A request's body that is withheld if the lease has ended by the time that it would be sent."""

from collections.abc import Callable

from aiohttp import BytesPayload
from aiohttp.abc import AbstractStreamWriter


class FencedBody(BytesPayload):
    """aiohttp may wait for a connection first, or send a request again, and the process can freeze meanwhile.

    What `check` raises becomes the cause of aiohttp's own error. The headers go with the body, so nothing is sent.
    """

    def __init__(self, body: bytes, check: Callable[[], None]) -> None:
        super().__init__(body)
        self._check = check

    async def write_with_length(self, writer: AbstractStreamWriter, content_length: int | None) -> None:
        self._check()
        await super().write_with_length(writer, content_length)
