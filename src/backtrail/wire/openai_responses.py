"""OpenAI's Responses API."""

from collections.abc import Iterable

from backtrail.model.conversation import Message, ToolCall, Usage
from backtrail.wire.format import Format, Json, Reply, parse_json, text_of


class OpenAIResponses(Format):
    name = "openai.responses"
    conversation_keys = ("input", "instructions")

    def claims(self, path: str, body: Json) -> bool:
        return path.endswith("/responses") and ("input" in body or "model" in body)

    def items(self, body: Json) -> Iterable[Json]:
        if instructions := body.get("instructions"):
            yield {"role": "system", "content": instructions}
        given = body.get("input") or []
        yield from [{"role": "user", "content": given}] if isinstance(given, str) else given

    def messages(self, item: Json) -> Iterable[Message]:
        kind = item.get("type")
        if kind in ("function_call", "custom_tool_call"):
            arguments = parse_json(item.get("arguments") or item.get("input") or "{}")
            yield Message("assistant", "", (ToolCall(str(item.get("call_id")), str(item["name"]), arguments),))
        elif kind in ("function_call_output", "custom_tool_call_output"):
            yield Message("tool", text_of(item.get("output")), tool_call_id=item.get("call_id"))
        elif role := item.get("role"):
            yield Message("system" if role == "developer" else role, text_of(item.get("content")))

    def reply(self, body: Json) -> Reply:
        parts = [message for item in body.get("output") or () for message in self.messages(item)]
        text = "\n".join(part.content for part in parts if part.content)
        message = Message("assistant", text, tuple(call for part in parts for call in part.tool_calls))
        status = (body.get("incomplete_details") or {}).get("reason") or body.get("status", "completed")
        return Reply(message, _usage(body.get("usage")), None if status == "in_progress" else status, body.get("id"))

    def join(self, events: list[Json]) -> Json:
        body: Json = {"status": "in_progress"}
        items: dict[int, Json] = {}
        for event in events:
            kind, index = event.get("type"), event.get("output_index", 0)
            body |= event.get("response") or {}
            if kind in ("response.output_item.added", "response.output_item.done"):
                items[index] = dict(event["item"])
            elif kind in ("response.output_text.delta", "response.function_call_arguments.delta"):
                key = "content" if kind == "response.output_text.delta" else "arguments"
                item = items.setdefault(index, {"role": "assistant"})
                item[key] = text_of(item.get(key)) + event["delta"]
            elif kind == "error":
                body["error"] = event.get("error") or event
        return body | {"output": body.get("output") or list(items.values())}


def _usage(usage: Json | None) -> Usage | None:
    if not usage:
        return None
    details = usage.get("input_tokens_details") or {}
    counts = (usage.get("input_tokens"), usage.get("output_tokens"))
    return Usage(*(int(n or 0) for n in (*counts, details.get("cached_tokens"), details.get("cache_write_tokens"))))
