"""Standard input and output. The streams stay the same objects, so a terminal is still a terminal."""

import builtins
import io
import sys
from contextlib import suppress
from typing import Any

from backtrail.journal.records import Text
from backtrail.model.secrets import secrets
from backtrail.runtime.clock import now
from backtrail.runtime.context import current, exposed
from backtrail.runtime.hooks.readings import Recorded
from backtrail.runtime.patching import patch, replace, when_imported


def install() -> None:
    with suppress(AttributeError):
        _watch_input(sys.stdin.buffer.raw)  # type: ignore[union-attr]
        vars(sys.stdin)["isatty"] = Recorded(sys.stdin.isatty, "sys.stdin.isatty")
    when_imported("getpass", _watch_passwords)

    @patch(builtins, "input")
    def typed(original: Any, prompt: object = "", /) -> Any:
        # At a terminal, `input` goes around both streams.
        if current() is None or not (_is_terminal(sys.stdin) and _is_terminal(sys.stdout)):
            return original(prompt)
        _printed(str(prompt).encode(errors="replace"))
        line = original(prompt)
        _was_read(line.encode(errors="surrogateescape") + b"\n")
        return line


def watch_output() -> None:
    """Called for each recording, since a test runner or a notebook may have replaced the stream."""
    stream: Any = sys.stdout
    with suppress(AttributeError, TypeError, ValueError):
        if type(stream) is io.TextIOWrapper:
            stream.reconfigure(write_through=True)  # to the buffer, which still decides when to flush
            stream = stream.buffer
        if "write" in vars(stream):
            return
        original = stream.write

        def write(data: Any) -> Any:
            written = original(data)
            _printed(data.encode(errors="replace") if isinstance(data, str) else bytes(data))
            return written

        stream.write = write


def _printed(data: bytes) -> None:
    if (place := current()) and "stdout" in place.session.streams:
        place.session.printed(place.step, data)


def _was_read(data: bytes) -> None:
    if data and (place := current()) and "stdin" in place.session.streams:
        # What a tool reads is part of its result. A replay must not give it to the next reader.
        kept = data.partition(b"\n")[2] if place.covered else data
        place.session.write(Text("stdin", place.step, now(), secrets.mask(kept)))


def _watch_input(raw: Any) -> None:
    read_into, read_all = raw.readinto, raw.readall

    def readinto(buffer: Any) -> Any:
        size = read_into(buffer)
        _was_read(bytes(buffer[: size or 0]))
        return size

    def readall() -> Any:
        data = read_all()
        _was_read(data)
        return data

    raw.readinto, raw.readall = readinto, readall


def _watch_passwords(module: Any) -> None:
    ask = module.getpass

    def getpass(*args: Any, **kwargs: Any) -> Any:
        place = exposed()
        if place is None:
            return ask(*args, **kwargs)
        if place.session.past:
            return place.session.reading(place, "getpass", "")
        password = ask(*args, **kwargs)
        place.session.reading(place, "getpass", password and secrets.hide(password))
        return password

    replace(module, "getpass", getpass)


def _is_terminal(stream: Any) -> bool:
    return type(stream) is io.TextIOWrapper and not stream.closed and stream.isatty()
