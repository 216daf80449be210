"""Embeddings, in the formats of OpenAI, Gemini, Ollama and Bedrock. The vectors stay in the journal."""

from collections.abc import Iterable
from urllib.parse import unquote

from backtrail.model.conversation import Message, Usage
from backtrail.model.values import leaves
from backtrail.wire.format import Format, Json, Reply

_ENDINGS = ("/embeddings", "/api/embed", ":embedContent", ":batchEmbedContents")
_COUNTS = ("prompt_tokens", "prompt_eval_count", "inputTextTokenCount", "promptTokenCount")


class Embeddings(Format):
    name = "embeddings"
    conversation_keys = ("input", "prompt", "content", "requests", "inputText", "texts")

    def claims(self, path: str, body: Json) -> bool:
        is_bedrock = path.endswith("/invoke") and "embed" in path
        return (is_bedrock or path.endswith(_ENDINGS)) and any(key in body for key in self.conversation_keys)

    def model(self, path: str, body: Json) -> str:
        *_, before, last = path.split("/")
        return str(body.get("model") or (last.partition(":")[0] if ":" in last else unquote(before)))

    def items(self, body: Json) -> Iterable[Json]:
        found = leaves({key: body[key] for key in self.conversation_keys if key in body})
        return [
            {"text": text} for key, text in found if isinstance(text, str) and key in (*self.conversation_keys, "text")
        ]

    def messages(self, item: Json) -> Iterable[Message]:
        yield Message("user", item["text"])

    def reply(self, body: Json) -> Reply:
        vectors = body.get("data") or body.get("embeddings") or [body["embedding"]]
        usage = body.get("usage") or body.get("usageMetadata") or body
        tokens = next((Usage(int(usage[key])) for key in _COUNTS if key in usage), None)
        return Reply(Message("assistant", f"[{len(vectors)} embedding{'s' * (len(vectors) != 1)}]"), tokens, "stop")

    def join(self, events: list[Json]) -> Json:
        return events[-1]
