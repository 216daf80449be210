"""OpenAI's Chat Completions, which many other providers also speak."""

from collections.abc import Iterable

from backtrail.model.conversation import Message, ToolCall, Usage
from backtrail.wire.format import Format, Json, Reply, parse_json, text_of

_ROLES = {"developer": "system", "function": "tool"}


class OpenAIChat(Format):
    name = "openai.chat"
    conversation_keys = ("messages",)

    def claims(self, path: str, body: Json) -> bool:
        return path.endswith("/chat/completions") and "messages" in body

    def items(self, body: Json) -> Iterable[Json]:
        return list(body["messages"])

    def messages(self, item: Json) -> Iterable[Message]:
        calls = [_tool_call(call) for call in item.get("tool_calls") or ()]
        if legacy := item.get("function_call"):
            calls.append(_tool_call({"id": legacy["name"], "function": legacy}))
        role = item.get("role") or "assistant"
        answers = item.get("name") if role == "function" else item.get("tool_call_id")
        yield Message(_ROLES.get(role, role), text_of(item.get("content") or item.get("refusal")), (*calls,), answers)

    def reply(self, body: Json) -> Reply:
        choice = (body.get("choices") or [{}])[0]
        [message] = self.messages(choice.get("message") or {})
        return Reply(message, _usage(body.get("usage")), choice.get("finish_reason"), body.get("id"))

    def join(self, events: list[Json]) -> Json:
        body: Json = {}
        text: list[str] = []
        calls: dict[int, Json] = {}
        finish_reason = None
        for event in events:
            body |= {key: event[key] for key in ("id", "usage", "error") if event.get(key)}
            for choice in event.get("choices") or ():
                if choice.get("index"):
                    continue
                finish_reason = choice.get("finish_reason") or finish_reason
                delta = choice.get("delta") or {}
                text.append(text_of(delta.get("content") or delta.get("refusal")))
                for part in delta.get("tool_calls") or ():
                    call = calls.setdefault(part.get("index", len(calls)), {"function": {"name": "", "arguments": ""}})
                    call["id"] = part.get("id") or call.get("id")
                    for key in ("name", "arguments"):
                        call["function"][key] += (part.get("function") or {}).get(key) or ""
        message = {"content": "".join(text), "tool_calls": list(calls.values())}
        return body | {"choices": [{"message": message, "finish_reason": finish_reason}]}


def _tool_call(call: Json) -> ToolCall:
    function = call.get("function") or call["custom"]
    arguments = parse_json(function.get("arguments") or function.get("input") or "{}")
    return ToolCall(str(call.get("id") or ""), str(function["name"]), arguments)


def _usage(usage: Json | None) -> Usage | None:
    if not usage:
        return None
    details = usage.get("prompt_tokens_details") or {}
    counts = (usage.get("prompt_tokens"), usage.get("completion_tokens"))
    return Usage(*(int(n or 0) for n in (*counts, details.get("cached_tokens"), details.get("cache_write_tokens"))))
