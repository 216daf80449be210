"""Providers' request bodies, replies and streams, as messages and token counts."""

from backtrail.model.values import Value
from backtrail.wire.anthropic import AnthropicMessages
from backtrail.wire.format import Format
from backtrail.wire.openai_chat import OpenAIChat
from backtrail.wire.openai_responses import OpenAIResponses

FORMATS: dict[str, Format] = {each.name: each for each in (OpenAIChat(), OpenAIResponses(), AnthropicMessages())}


def format_of(path: str, body: Value) -> Format | None:
    """The format of a request, if it is a model call."""
    if type(body) is dict:
        for each in FORMATS.values():
            if each.claims(path, body):
                return each
    return None
