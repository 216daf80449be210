"""Providers' request bodies, replies and streams, as messages and token counts."""

from backtrail.model.values import Value
from backtrail.wire.anthropic import AnthropicMessages
from backtrail.wire.bedrock import BedrockAnthropic, BedrockConverse
from backtrail.wire.embeddings import Embeddings
from backtrail.wire.format import Format
from backtrail.wire.gemini import Gemini
from backtrail.wire.ollama import Ollama
from backtrail.wire.openai_chat import OpenAIChat
from backtrail.wire.openai_responses import OpenAIResponses

_CLASSES = (
    OpenAIChat,
    OpenAIResponses,
    AnthropicMessages,
    Gemini,
    BedrockConverse,
    BedrockAnthropic,
    Ollama,
    Embeddings,
)
FORMATS: dict[str, Format] = {each.name: each() for each in _CLASSES}


def format_of(path: str, body: Value) -> Format | None:
    """The format of a request, if it is a model call."""
    if type(body) is dict:
        for each in FORMATS.values():
            if each.claims(path, body):
                return each
    return None
