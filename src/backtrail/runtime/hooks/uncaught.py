"""Record the exception that ends the program, and print it as it would look with no recording."""

import sys
from typing import Any

from backtrail.journal.records import Uncaught
from backtrail.model.failure import capture, without_own_frames
from backtrail.runtime.clock import now
from backtrail.runtime.context import current
from backtrail.runtime.decisions import Halt
from backtrail.runtime.patching import patch


def install() -> None:
    @patch(sys, "excepthook")
    def excepthook(original: Any, cls: type, error: BaseException, traceback: object) -> None:
        if _is_halt(error):
            return
        if place := current():
            place.session.write(Uncaught(now(), capture(error)))
        original(cls, error, without_own_frames(error).__traceback__ or traceback)


def _is_halt(error: BaseException | None) -> bool:
    return isinstance(error, Halt) or (isinstance(error, BaseExceptionGroup) and error.subgroup(Halt) is not None)
