"""An exception in stored form."""

import os
import traceback
from contextlib import suppress
from typing import Any

import msgspec

from backtrail.model.revive import loaded_class, revive
from backtrail.model.secrets import secrets, unmask
from backtrail.model.snapshot import Camera
from backtrail.model.values import Value, short_name, type_name

_OURS = tuple(
    os.path.join(os.path.dirname(os.path.dirname(__file__)), package, "")
    for package in ("runtime", "control", "integrations")
)


class Failure(msgspec.Struct, array_like=True):
    classes: list[str]  # the exception's class, then its bases
    message: str
    traceback: str
    state: Value = None

    @property
    def type(self) -> str:
        return short_name(self.classes[0])

    def __str__(self) -> str:
        return f"{self.type}: {self.message}" if self.message else self.type


def capture(error: BaseException) -> Failure:
    report = traceback.TracebackException.from_exception(error, lookup_lines=False, compact=True)
    report.stack[:] = [frame for frame in report.stack if not frame.filename.startswith(_OURS)]
    kept = getattr(error, "__dict__", {}).get("__recorded_traceback__")
    return Failure(
        [type_name(cls) for cls in type(error).__mro__ if issubclass(cls, BaseException)],
        _storable(_message(error)),
        kept or _storable("".join(report.format())),
        Camera().take(error),
    )


def revive_error(failure: Failure) -> BaseException:
    """An exception that the same `except` clauses catch, and that reads the same."""
    message = unmask(failure.message, os.environ)
    error = revive(failure.state, lenient=True)
    if not isinstance(error, BaseException) or _message(error) != message:
        error = _look_alike(failure, message)
    with suppress(AttributeError):
        vars(error)["__recorded_traceback__"] = failure.traceback
    return error


def without_own_frames(error: BaseException) -> BaseException:
    """Unlink backtrail's frames from the traceback, which then reads as it would with no recording."""
    kept, link = [], error.__traceback__
    while link:
        if not link.tb_frame.f_code.co_filename.startswith(_OURS):
            kept.append(link)
        link = link.tb_next
    for link, following in zip(kept, [*kept[1:], None], strict=False):
        link.tb_next = following
    return error.with_traceback(kept[0] if kept else None)


def _look_alike(failure: Failure, message: str) -> BaseException:
    members = {"__str__": lambda self: message, "__module__": failure.classes[0].partition(":")[0]}
    error: BaseException = Exception(message)
    for name in failure.classes:
        base: Any = loaded_class(name)
        if base and issubclass(base, BaseException):
            with suppress(Exception):  # some extension types cannot be extended, or made without arguments
                error = base.__new__(type(failure.type, (base,), members))
                break
    for attribute, item in (failure.state.state or {}).items():
        with suppress(Exception):
            object.__setattr__(error, attribute, revive(item, lenient=True))
    return error


def _message(error: BaseException) -> str:
    try:
        return str(error)
    except Exception:
        return ""


def _storable(text: str) -> str:
    return secrets.mask(text.encode(errors="backslashreplace")).decode(errors="replace")
