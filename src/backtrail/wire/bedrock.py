"""Amazon Bedrock: the Converse API, and Anthropic's models through InvokeModel."""

import json
import re
import struct
from base64 import b64decode
from collections.abc import Iterable, Iterator
from urllib.parse import unquote

from backtrail.model.conversation import Message, ToolCall, Usage
from backtrail.wire.anthropic import AnthropicMessages
from backtrail.wire.format import Format, Json, Reply, parse_json

_PATH = re.compile(r"/model/([^/]+)/([a-z-]+)$")


class BedrockConverse(Format):
    name = "bedrock.converse"
    conversation_keys = ("messages", "system", "toolConfig")

    def claims(self, path: str, body: Json) -> bool:
        return _operation(path) in ("converse", "converse-stream") and "messages" in body

    def model(self, path: str, body: Json) -> str:
        return _model(path)

    def tools(self, body: Json) -> dict[str, Json]:
        specs = (tool["toolSpec"] for tool in (body.get("toolConfig") or {}).get("tools", ()) if "toolSpec" in tool)
        return {spec["name"]: spec.get("inputSchema") or {} for spec in specs}

    def items(self, body: Json) -> Iterable[Json]:
        if system := body.get("system"):
            yield {"role": "system", "content": system}
        yield from body["messages"]

    def messages(self, item: Json) -> Iterable[Message]:
        blocks = item.get("content") or []
        results = [block["toolResult"] for block in blocks if "toolResult" in block]
        for result in results:
            yield Message("tool", _text(result.get("content") or []), tool_call_id=result.get("toolUseId"))
        uses = (block["toolUse"] for block in blocks if "toolUse" in block)
        calls = tuple(ToolCall(str(use.get("toolUseId")), str(use["name"]), use.get("input")) for use in uses)
        if (text := _text(blocks)) or not results:
            yield Message(item.get("role") or "assistant", text, calls)

    def reply(self, body: Json) -> Reply:
        [message] = self.messages((body.get("output") or {}).get("message") or {})
        usage = body.get("usage") or {}
        keys = ("inputTokens", "outputTokens", "cacheReadInputTokens", "cacheWriteInputTokens")
        fresh, output, read, written = (int(usage.get(key) or 0) for key in keys)
        return Reply(
            message, Usage(fresh + read + written, output, read, written) if usage else None, body.get("stopReason")
        )

    def events(self, data: bytes) -> list[Json]:
        return list(_frames(data))

    def join(self, events: list[Json]) -> Json:
        body: Json = {}
        blocks: dict[int, Json] = {}
        for event in events:
            body |= {key: event[key] for key in ("stopReason", "usage") if key in event}
            if "message" in event:  # which only an exception has
                body["error"] = event["message"]
            if "contentBlockIndex" in event:
                block, delta = blocks.setdefault(event["contentBlockIndex"], {}), event.get("delta") or {}
                block |= event.get("start") or {}
                if "toolUse" in delta:
                    block["toolUse"]["input"] = block["toolUse"].get("input", "") + delta["toolUse"]["input"]
                elif "text" in delta:
                    block["text"] = block.get("text", "") + delta["text"]
        for use in (block["toolUse"] for block in blocks.values() if "toolUse" in block):
            use["input"] = parse_json(use.get("input") or "{}")
        return body | {"output": {"message": {"content": list(blocks.values())}}}


class BedrockAnthropic(AnthropicMessages):
    name = "bedrock.anthropic"

    def claims(self, path: str, body: Json) -> bool:
        return _operation(path) in ("invoke", "invoke-with-response-stream") and "anthropic_version" in body

    def model(self, path: str, body: Json) -> str:
        return _model(path)

    def events(self, data: bytes) -> list[Json]:
        return [json.loads(b64decode(frame["bytes"])) for frame in _frames(data) if "bytes" in frame]


def _operation(path: str) -> str | None:
    return found[2] if (found := _PATH.search(path)) else None


def _model(path: str) -> str:
    return unquote(path.split("/")[-2])


def _text(blocks: list[Json]) -> str:
    def spell(block: Json) -> str:
        media = block.keys() & {"image", "document", "video"}
        return json.dumps(block["json"]) if "json" in block else f"[{media.pop()}]" if media else block.get("text", "")

    return "\n".join(filter(None, map(spell, blocks)))


def _frames(data: bytes) -> Iterator[Json]:
    """AWS's event stream: two lengths and a checksum, the headers, the payload, and another checksum."""
    at = 0
    while at + 16 <= len(data):
        length, headers = struct.unpack_from(">II", data, at)
        if length < 16 or at + length > len(data):
            return
        if isinstance(event := parse_json(data[at + 12 + headers : at + length - 4]), dict):
            yield event
        at += length
