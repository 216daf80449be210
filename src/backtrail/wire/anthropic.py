"""Anthropic's Messages API."""

from collections.abc import Iterable

from backtrail.model.conversation import Message, ToolCall, Usage
from backtrail.wire.format import Format, Json, Reply, parse_json, text_of

_NOT_TEXT = ("tool_use", "tool_result", "thinking", "redacted_thinking")


class AnthropicMessages(Format):
    name = "anthropic.messages"
    conversation_keys = ("messages", "system")

    def claims(self, path: str, body: Json) -> bool:
        is_direct = path.endswith("/messages") and "model" in body
        return "messages" in body and (is_direct or path.endswith((":rawPredict", ":streamRawPredict")))

    def items(self, body: Json) -> Iterable[Json]:
        if system := body.get("system"):
            yield {"role": "system", "content": system}
        yield from body["messages"]

    def messages(self, item: Json) -> Iterable[Message]:
        content = item.get("content") or []
        blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
        results = [block for block in blocks if block.get("type") == "tool_result"]
        for block in results:
            yield Message("tool", text_of(block.get("content")), tool_call_id=block.get("tool_use_id"))
        calls = tuple(
            ToolCall(str(block.get("id")), str(block["name"]), block.get("input"))
            for block in blocks
            if block.get("type") == "tool_use"
        )
        text = text_of([block for block in blocks if block.get("type") not in _NOT_TEXT])
        if text or not results:
            yield Message(item.get("role") or "assistant", text, calls)

    def reply(self, body: Json) -> Reply:
        [message] = self.messages(body)
        return Reply(message, _usage(body.get("usage")), body.get("stop_reason"), body.get("id"))

    def join(self, events: list[Json]) -> Json:
        body: Json = {}
        blocks: dict[int, Json] = {}
        for event in events:
            kind = event.get("type")
            if kind == "message_start":
                body |= event["message"]
            elif kind == "content_block_start":
                blocks[event["index"]] = dict(event["content_block"])
            elif kind == "content_block_delta":
                block = blocks[event["index"]]
                for key in event["delta"].keys() & {"text", "partial_json"}:
                    block[key] = block.get(key, "") + event["delta"][key]
            elif kind == "message_delta":
                counted = {key: n for key, n in (event.get("usage") or {}).items() if n is not None}
                body |= event["delta"] | {"usage": (body.get("usage") or {}) | counted}
            elif kind == "error":
                body["error"] = event["error"]
        for block in blocks.values():
            if arguments := block.pop("partial_json", ""):
                block["input"] = parse_json(arguments)
        return body | {"content": list(blocks.values())}


def _usage(usage: Json | None) -> Usage | None:
    if not usage:
        return None
    keys = ("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
    fresh, output, read, written = (int(usage.get(key) or 0) for key in keys)
    # Anthropic leaves cached tokens out of its input count, where OpenAI includes them.
    return Usage(fresh + read + written, output, read, written)
