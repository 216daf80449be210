"""Ollama's own chat and generate APIs. A reply is one line of JSON, or many."""

from collections.abc import Iterable

from backtrail.model.conversation import Message, Usage
from backtrail.wire.format import Format, Json, Reply, parse_json, text_of, tool_calls


class Ollama(Format):
    name = "ollama"
    conversation_keys = ("messages", "system", "prompt")

    def claims(self, path: str, body: Json) -> bool:
        wanted = {"/api/chat": "messages", "/api/generate": "prompt"}
        return "model" in body and any(path.endswith(ending) and key in body for ending, key in wanted.items())

    def items(self, body: Json) -> Iterable[Json]:
        for role, key in (("system", "system"), ("user", "prompt")):
            if body.get(key):
                yield {"role": role, "content": body[key]}
        yield from body.get("messages") or ()

    def messages(self, item: Json) -> Iterable[Message]:
        functions = (call["function"] for call in item.get("tool_calls") or ())
        calls = tool_calls((function["name"], function.get("arguments")) for function in functions)
        yield Message(item.get("role") or "assistant", text_of(item.get("content")), calls, item.get("tool_name"))

    def read(self, data: bytes, *, streamed: bool) -> Reply | None:
        return super().read(data, streamed=True)

    def events(self, data: bytes) -> list[Json]:
        whole = parse_json(data)
        return [
            each
            for each in ([whole] if isinstance(whole, dict) else map(parse_json, data.splitlines()))
            if isinstance(each, dict)
        ]

    def join(self, events: list[Json]) -> Json:
        said = [event.get("message") or {"content": event.get("response")} for event in events]
        calls = [call for each in said for call in each.get("tool_calls") or ()]
        message = {"content": "".join(each.get("content") or "" for each in said), "tool_calls": calls}
        return (events[-1] if events else {}) | {"message": message}

    def reply(self, body: Json) -> Reply:
        [message] = self.messages(body["message"])
        if not body.get("done"):
            return Reply(message)
        tokens = Usage(int(body.get("prompt_eval_count") or 0), int(body.get("eval_count") or 0))
        return Reply(message, tokens, body.get("done_reason") or "stop")
