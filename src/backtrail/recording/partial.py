"""Replay one part of a program, a `record()` block or a request, and keep the rest of it from acting."""

import sys
from collections import deque
from typing import TYPE_CHECKING, NamedTuple, NoReturn

from backtrail.journal.records import Exit
from backtrail.journal.writer import Writer
from backtrail.recording import process
from backtrail.runtime.clock import now
from backtrail.runtime.context import Place, current
from backtrail.runtime.invitation import Invitation
from backtrail.runtime.lanes import lane_key

if TYPE_CHECKING:
    from backtrail.control.plan import Plan


class Part(NamedTuple):
    invitation: Invitation | None  # None for a block that is only on the way to the one that is wanted
    writer: Writer
    plan: "Plan"


to_replay: deque[Part] = deque()
_outside: list[Place] = []


def prepare(invitation: Invitation, writer: Writer, plan: "Plan") -> Place:
    """Gives the place of all the code outside the parts."""
    from backtrail.control.fence import Fence
    from backtrail.control.plan import Plan

    to_replay.extend(Part(None, Writer(None), Plan(path)) for path in plan.earlier_blocks or ())
    to_replay.append(Part(invitation, writer, plan))
    _outside.append(place := process.begin(None, Writer(None), lane_key("outside")))
    place.session.past = fence = Fence(writer)
    place.session.interceptors.append(fence)
    if plan.request:
        from backtrail.control.knock import send_when_listening

        place.session.passes_on = invitation  # since any of a server's workers may get the request
        send_when_listening(plan, writer)
    return place


def recorded_place() -> Place | None:
    """The current place, unless that is outside the parts."""
    place = current()
    return None if place is None or any(place.session is each.session for each in _outside) else place


def end_rerun(writer: Writer, code: int) -> NoReturn:
    """What follows the part was never recorded, so it must not run."""
    from backtrail.control.halting import end_group

    sys.stdout.flush()
    writer.append(Exit(now(), code))
    end_group()
