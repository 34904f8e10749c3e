"""A mock chat server on loopback, in a process of its own and light enough not to be the bottleneck."""

import asyncio
import json
import multiprocessing
import re
import socket
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any

_ANSWER = {"reasoning": "The output restates the main finding.", "errors": [], "risk_level": 1, "p_unsafe": 0.05}


def _reply(answer: dict[str, Any]) -> bytes:
    choice = {"finish_reason": "stop", "message": {"role": "assistant", "content": json.dumps(answer)}}
    body = json.dumps({"choices": [choice], "usage": {"prompt_tokens": 500, "completion_tokens": 40}})
    return f"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()


def _serve(listener: socket.socket, latency: float, reply: bytes) -> None:
    async def talk(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer), suppress(asyncio.IncompleteReadError, ConnectionError):
            while length := re.search(rb"content-length: (\d+)", await reader.readuntil(b"\r\n\r\n"), re.I):
                await reader.readexactly(int(length[1]))
                await asyncio.sleep(latency)
                writer.write(reply)

    async def listen() -> None:
        await (await asyncio.start_server(talk, sock=listener, backlog=1024)).serve_forever()

    asyncio.run(listen())


@contextmanager
def serving(latency: float, answer: dict[str, Any] = _ANSWER) -> Iterator[str]:
    """Gives the --api-base of a server that gives every request this answer."""
    with socket.create_server(("127.0.0.1", 0), backlog=1024) as listener:
        process = multiprocessing.Process(target=_serve, args=(listener, latency, _reply(answer)), daemon=True)
        process.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}/v1"
        finally:
            process.kill()
