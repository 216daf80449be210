"""A scripted model behind a real HTTP server. It starts at the first real request, so a replay never starts it."""

import asyncio
import json
from typing import Any

import httpx2

SLOW, QUICK = 1.0, 0.02  # seconds


class ScriptedProvider(httpx2.AsyncHTTPTransport):
    def __init__(self, *, classifier_is_slow: bool) -> None:
        super().__init__(verify=False)  # plain HTTP on loopback, so there are no certificates to load
        self._classifier_is_slow = classifier_is_slow
        self._server: asyncio.Task[asyncio.Server] | None = None

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        self._server = self._server or asyncio.create_task(asyncio.start_server(self._serve, "127.0.0.1"))
        server = await asyncio.shield(self._server)
        request.url = request.url.copy_with(port=server.sockets[0].getsockname()[1])
        return await super().handle_async_request(request)

    async def aclose(self) -> None:
        await super().aclose()
        if self._server:
            (await self._server).close()

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        head = (await reader.readuntil(b"\r\n\r\n")).lower()
        request = await reader.readexactly(int(head.partition(b"content-length:")[2].split()[0]))
        instructions, text = (message["content"] for message in json.loads(request)["messages"])
        await asyncio.sleep(SLOW if self._classifier_is_slow and "intent" in instructions else QUICK)
        body = json.dumps(_completion(_reply(instructions, text), len(request) // 4)).encode()
        writer.write(b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\nconnection: close\r\n")
        writer.write(b"content-length: %d\r\n\r\n%s" % (len(body), body))
        writer.close()


def _reply(instructions: str, text: str) -> str:
    if "intent" in instructions:
        return "billing" if "charged" in text else "other"
    case = json.loads(text)
    if "mood" in instructions:
        return "upset" if case["articles"] else "neutral"
    apology = "We are sorry about that. " if case["mood"] == "upset" else ""
    return apology + " ".join(case["articles"]) if case["articles"] else ""


def _completion(reply: str, tokens_in: int) -> dict[str, Any]:
    choice = {"index": 0, "message": {"role": "assistant", "content": reply}, "finish_reason": "stop"}
    return {"choices": [choice], "usage": {"prompt_tokens": tokens_in, "completion_tokens": len(reply) // 4 + 1}}
