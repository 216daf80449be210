"""Write to a terminal or a pipe. Recorded text stays text: it can neither move the cursor nor set a colour."""

import os
import re
import sys
from collections.abc import Iterable
from typing import Any

import click

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
_IN_ASCII = str.maketrans({"├": "|", "└": "`", "│": "|", "─": "-", "·": "-", "…": "...", "→": "->"})
_STATUS_COLOURS = {
    "ok": "green",
    "exact": "green",
    "failed": "red",
    "error": "red",
    "crashed": "red",
    "diverged": "red",
}


def safe(text: str) -> str:
    return _CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def inline(text: str, width: int = 1000) -> str:
    """Safe, and on one line."""
    text = safe(" ".join(text[: 4 * width].split()))
    return text if len(text) <= width else text[: width - 1] + "…"


def style(text: str, **look: Any) -> str:
    return click.style(text, **look) if text and sys.stdout.isatty() and not os.environ.get("NO_COLOR") else text


def status(name: str, text: str | None = None) -> str:
    return style(text or name, fg=_STATUS_COLOURS.get(name, "yellow"))


def indented(text: str, by: int = 2) -> str:
    return "\n".join(" " * by + line if line else line for line in safe(text).split("\n"))


def coloured_diff(diff: str) -> str:
    colours = {"  - ": "red", "  + ": "green"}
    lines = indented(diff).split("\n")
    return "\n".join(style(line, fg=colours[line[:4]]) if line[:4] in colours else line for line in lines)


def say(lines: Iterable[str] | str) -> None:
    """The lines must be safe already."""
    text = lines if isinstance(lines, str) else "\n".join(lines)
    encoding = sys.stdout.encoding or "utf-8"
    text = text if encoding.lower().startswith("utf") else text.translate(_IN_ASCII)
    write((text + "\n").encode(encoding, "backslashreplace"))


def write(data: bytes) -> None:
    view = memoryview(data)
    while view:
        view = view[sys.stdout.buffer.write(view) or 0 :]
    sys.stdout.buffer.flush()


def tell(message: str) -> None:
    click.echo(safe(message), err=True)
