"""python -m benchmarks.delay PORT UPSTREAM_PORT SECONDS: a loopback TCP relay that adds a round-trip time.

It passes bytes, so each client keeps its own TLS and HTTP version.
"""

import asyncio
import sys
from contextlib import suppress

import uvloop


async def _pump(source: asyncio.StreamReader, sink: asyncio.StreamWriter, delay: float) -> None:
    """Each chunk is delayed from its own arrival, so a burst is delayed once."""
    loop = asyncio.get_running_loop()
    chunks: asyncio.Queue[tuple[float, bytes]] = asyncio.Queue()

    async def deliver() -> None:
        while (item := await chunks.get())[1] and not sink.is_closing():
            if (wait := item[0] - loop.time()) > 0:
                await asyncio.sleep(wait)
            sink.write(item[1])
        sink.close()

    delivery = asyncio.create_task(deliver())
    with suppress(ConnectionError):
        while chunk := await source.read(2**18):
            chunks.put_nowait((loop.time() + delay, chunk))
    chunks.put_nowait((0.0, b""))
    await delivery


async def _serve(port: int, upstream_port: int, round_trip: float) -> None:
    async def relay(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", upstream_port)
        await asyncio.gather(_pump(reader, far_writer, round_trip / 2), _pump(far_reader, writer, round_trip / 2))

    server = await asyncio.start_server(relay, "127.0.0.1", port)
    print("listening", flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    uvloop.run(_serve(int(sys.argv[1]), int(sys.argv[2]), float(sys.argv[3])))
