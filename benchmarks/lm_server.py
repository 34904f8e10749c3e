"""A mock chat server on loopback, in a process of its own and light enough not to be the bottleneck."""

import asyncio
import json
import multiprocessing
import re
import socket
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

_ANSWER = {"reasoning": "The output restates the main finding.", "errors": [], "risk_level": 1, "p_unsafe": 0.05}
_BODY = json.dumps(
    {
        "choices": [{"finish_reason": "stop", "message": {"role": "assistant", "content": json.dumps(_ANSWER)}}],
        "usage": {"prompt_tokens": 500, "completion_tokens": 40},
    }
)
_REPLY = f"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: {len(_BODY)}\r\n\r\n{_BODY}".encode()


def _serve(listener: socket.socket, latency: float) -> None:
    async def talk(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer), suppress(asyncio.IncompleteReadError, ConnectionError):
            while length := re.search(rb"content-length: (\d+)", await reader.readuntil(b"\r\n\r\n"), re.I):
                await reader.readexactly(int(length[1]))
                await asyncio.sleep(latency)
                writer.write(_REPLY)

    async def listen() -> None:
        await (await asyncio.start_server(talk, sock=listener, backlog=1024)).serve_forever()

    asyncio.run(listen())


@contextmanager
def serving(latency: float) -> Iterator[str]:
    """Gives the server's --api-base."""
    with socket.create_server(("127.0.0.1", 0), backlog=1024) as listener:
        process = multiprocessing.Process(target=_serve, args=(listener, latency), daemon=True)
        process.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}/v1"
        finally:
            process.kill()
