"""Keep each record of the `logging` module with the step that it was written in."""

from contextlib import suppress
from traceback import format_exception
from typing import Any

from backtrail.journal.records import Log
from backtrail.model.secrets import secrets
from backtrail.runtime.clock import now
from backtrail.runtime.context import at, current
from backtrail.runtime.patching import patch, when_imported


def install() -> None:
    when_imported("logging", _follow)


def _follow(logging: Any) -> None:
    # After the logger's level and filters, so that a record which the program drops or redacts is kept as it wished.
    @patch(logging.Logger, "callHandlers")
    def call_handlers(original: Any, logger: Any, record: Any) -> None:
        if place := current():
            with suppress(Exception), at(None):  # the handlers will report a record that cannot be formatted
                text = record.getMessage()
                if record.exc_info and record.exc_info[1]:
                    text += "\n" + "".join(format_exception(record.exc_info[1])).rstrip()
                source = f"{record.pathname}:{record.lineno}"
                place.session.write(
                    Log(place.step, now(), record.levelno, record.name, secrets.mask_text(text), source)
                )
        original(logger, record)
