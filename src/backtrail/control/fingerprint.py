"""Reduce a call to what must be the same for a recorded answer to fit it."""

import re

from msgspec.json import Encoder

from backtrail.journal.records import Start
from backtrail.model.values import Typed, Value

UUID = re.compile(rb"[0-9a-f]{8}-?[0-9a-f]{4}-?[1-8][0-9a-f]{3}-?[89ab][0-9a-f]{3}-?[0-9a-f]{12}")

# Masks are numbered as they are met, and a replay's placeholder is a mask that stands for another.
_MASK = re.compile(rb"\[secret:\w+\]|%5Bsecret(?::|%3A)\w+%5D")
# A server on this machine gets a new port each time that it starts.
_LOCAL_PORT = re.compile(r"^(\w+://(?:localhost|127\.0\.0\.1|\[::1\])):\d+")


def _spell(value: Typed) -> Value:
    return (
        int(value.state, 16) if value.type == "builtins:int" and len(value.state) < 999 else [value.type, value.state]
    )


_encode = Encoder(enc_hook=_spell, order="sorted").encode


def canonical(start: Start) -> bytes:
    input = start.input
    if start.kind == "http":
        input = input | {"url": _LOCAL_PORT.sub(r"\1", input["url"])}
    data = _encode((start.kind, start.name, input))
    return _MASK.sub(b"[secret]", data) if b"secret" in data else data
