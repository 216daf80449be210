"""Google's generateContent, on the Gemini API and on Vertex AI."""

import json
from collections.abc import Iterable
from typing import Any

from backtrail.model.conversation import Message, Usage
from backtrail.wire.format import Format, Json, Reply, numbered, tool_calls


class Gemini(Format):
    name = "gemini"
    conversation_keys = ("contents", "systemInstruction", "system_instruction")

    def claims(self, path: str, body: Json) -> bool:
        return path.endswith((":generateContent", ":streamGenerateContent")) and "contents" in body

    def model(self, path: str, body: Json) -> str:
        return path.rpartition("/")[2].rpartition(":")[0]

    def tools(self, body: Json) -> dict[str, Json]:
        groups = (
            tool.get("functionDeclarations") or tool.get("function_declarations") for tool in body.get("tools") or ()
        )
        return {each["name"]: each.get("parameters") or {} for group in groups for each in group or ()}

    def items(self, body: Json) -> Iterable[Json]:
        if system := body.get("systemInstruction") or body.get("system_instruction"):
            yield system | {"role": "system"}
        yield from body["contents"]

    def messages(self, item: Json) -> Iterable[Message]:
        parts = [part for part in item.get("parts") or () if not part.get("thought")]
        results = _parts(parts, "functionResponse", "function_response")
        for id, result in zip(numbered(each["name"] for each in results), results, strict=True):
            yield Message("tool", json.dumps(result.get("response")), tool_call_id=id)
        calls = tool_calls((each["name"], each.get("args")) for each in _parts(parts, "functionCall", "function_call"))
        text = "".join(part.get("text") or "[data]" * bool(part.keys() & {"inlineData", "fileData"}) for part in parts)
        if text or not results:
            role = item.get("role") or "user"
            yield Message("assistant" if role == "model" else role, text, calls)

    def reply(self, body: Any) -> Reply:
        body = self.join(body) if isinstance(body, list) else body  # a stream that is not asked for as events
        candidate = (body.get("candidates") or [{}])[0]
        [message] = self.messages((candidate.get("content") or {}) | {"role": "model"})
        finish = candidate.get("finishReason")
        return Reply(message, _usage(body.get("usageMetadata")), finish and finish.lower(), body.get("responseId"))

    def join(self, events: list[Json]) -> Json:
        body: Json = {}
        candidate: Json = {}
        parts: list[Json] = []
        for event in events:
            body |= event
            candidate |= (latest := (event.get("candidates") or [{}])[0])
            parts += (latest.get("content") or {}).get("parts") or ()
        return body | {"candidates": [candidate | {"content": {"parts": parts}}]}


def _parts(parts: list[Json], *keys: str) -> list[Json]:
    return [part[key] for part in parts for key in keys if key in part]


def _usage(usage: Json | None) -> Usage | None:
    if not usage:
        return None
    keys = ("promptTokenCount", "candidatesTokenCount", "thoughtsTokenCount", "cachedContentTokenCount")
    prompt, answer, thoughts, cached = (int(usage.get(key) or 0) for key in keys)
    return Usage(prompt, answer + thoughts, cached)
