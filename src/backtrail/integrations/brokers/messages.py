"""Publishing and receiving as steps, for any broker."""

import os
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from backtrail.journal.folder import RunFolder
from backtrail.journal.records import EFFECT, Consumed
from backtrail.model import trace_context
from backtrail.runtime.appcode import source_line
from backtrail.runtime.boundary import Call
from backtrail.runtime.context import PLACE, Place, current


def open_send(place: Place, destination: str, broker: str, message: dict[str, Any]) -> Call:
    given = place.session.inputs.take({name: part for name, part in message.items() if part not in (None, {}, [])})
    return Call(place, "send", destination, given, source_line(), {EFFECT: "broker", "channel": broker})


def open_receive(source: str, broker: str) -> Call | None:
    """Asking for the next message ends the handling of the last."""
    place = leave_message()
    if place is None:
        return None
    return Call(place, "receive", source, None, source_line(), {EFFECT: "broker", "channel": broker})


def leave_message() -> Place | None:
    place = current()
    if place and place.kind == "receive":
        PLACE.set(place := place.outer)
    return place


def handle(call: Call, headers: Mapping[str, Any]) -> None:
    """What the program does from now on, it does for this message."""
    assert call.outer
    call.covered = call.outer.covered
    PLACE.set(call)
    sender, session = trace_context.parse(str(headers.get("traceparent"))), call.session
    if sender and session.invitation and not session.past and sender[0].run_id != session.run_id:
        theirs = RunFolder(RunFolder.at(session.invitation.folder).store, sender[0].run_id)
        with suppress(OSError):
            if os.path.isdir(theirs.path):
                theirs.amend(Consumed(sender[1], session.run_id, call.step))
