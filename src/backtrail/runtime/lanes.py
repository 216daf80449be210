"""A lane is one task, thread or job. It is named by who started it, so it has the same name in every replay."""

from __future__ import annotations

from _thread import get_ident
from collections.abc import Callable
from functools import partial
from typing import Any

from xxhash import xxh3_64_intdigest

from backtrail.runtime.appcode import is_app_code
from backtrail.runtime.clock import now
from backtrail.runtime.context import JOBS, PLACE, Place
from backtrail.runtime.session import Session

LANE_END = "end"


def lane_key(*parts: object) -> int:
    return xxh3_64_intdigest(ascii(parts).encode())


class Lane(Place):
    on_leaving: Callable[[Callable[[], None]], None] | None = None  # is given the end of the turn, to put off

    def __init__(self, parent: Place, key: int, *, ordered: bool) -> None:
        """The end of an `ordered` lane keeps its turn in a replay, as does that of any lane with a step."""
        self.session, self.step, self.covered = parent.session, parent.step, parent.covered
        self.parent: Place | None = parent
        self.outer = parent.outer if type(parent) is Lane else parent
        self.lane = self.key = key  # `lane` moves on if a replay finds this lane doing another's work
        self.used = ordered
        self.born = now()

    @classmethod
    def spawn(cls, parent: Place, work: object) -> Lane:
        """Lanes are counted by what they run, so a library's own chores don't shift the program's."""
        code = _code_of(work)
        label = code.co_qualname if code else type(work).__name__
        key = lane_key(parent.lane, label, parent.count(label))
        return cls(parent, key, ordered=bool(code) and is_app_code(code))

    def run(self, work: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """Do the lane's work on the calling thread."""
        thread = get_ident()
        previous, token = JOBS.get(thread), PLACE.set(self)
        JOBS[thread] = self
        try:
            return work(*args, **kwargs)
        finally:
            PLACE.reset(token)
            if previous:
                JOBS[thread] = previous
            else:
                JOBS.pop(thread, None)
            self.leave(may_block=True)

    def leave(self, _task: object = None, *, may_block: bool = False) -> None:
        self.parent = None
        if self.covered or not self.used:
            return
        turn = self.session.turn(self.key, LANE_END, 1, self.born, self.step)
        if may_block:
            turn.wait()
        if self.on_leaving:
            self.on_leaving(partial(turn.take, time=now()))
        else:
            turn.take()


def root_place(session: Session, lane: int, step: int = 0, *, covered: bool = False) -> Place:
    place = Place()
    place.session, place.lane, place.step, place.covered = session, lane, step, covered
    return place


def _code_of(work: Any) -> Any:
    while isinstance(work, partial):
        runs_in_context = getattr(work.func, "__qualname__", "") == "Context.run" and work.args
        work = work.args[0] if runs_in_context else work.func
    for _ in range(8):
        work = getattr(work, "__wrapped__", work)
    code = getattr(work, "cr_code", None) or getattr(work, "__code__", None)
    return code if type(code).__name__ == "code" else None
