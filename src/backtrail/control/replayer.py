"""Answer a program's calls from its recording, and stop it where it leaves that recording."""

import os
import sys
from _thread import RLock, start_new_thread
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from time import sleep
from types import SimpleNamespace
from typing import Any, Literal, NoReturn

from msgspec.structs import replace

from backtrail.control.gate import PATIENCE, PATIENCE_FOR_CALLS, Gate, Hold
from backtrail.control.halting import halt, outside_reach
from backtrail.control.matcher import Matcher
from backtrail.control.plan import Plan
from backtrail.control.schedule import NEVER_ANSWERED, Moment, Schedule, Timetable, inside
from backtrail.journal.folder import RunFolder
from backtrail.journal.records import SIGNAL, Piece, Reading, Start, Stop, Text, Turn
from backtrail.journal.tape import Entry, Tape
from backtrail.model.failure import revive_error
from backtrail.model.revive import Unrevivable, revive
from backtrail.model.selector import Selector
from backtrail.model.values import Typed, Value
from backtrail.runtime.boundary import Call
from backtrail.runtime.clock import now
from backtrail.runtime.context import Place
from backtrail.runtime.decisions import Emit, Halt, Raise, Script, Substitute, Wait
from backtrail.runtime.hooks.tasks import SLEEP
from backtrail.runtime.lanes import Lane
from backtrail.runtime.session import Session


class Replayer:
    """Both a session's interceptor and its past."""

    def __init__(self, session: Session, plan: Plan) -> None:
        self._session, self._plan = session, plan
        tape = Tape(RunFolder.at(plan.recording), Typed)
        self._tape = tape = tape.of_request(plan.request) if plan.request else tape
        self._timetable = Timetable(tape)
        self._gate = Gate([], None, self._came_late)
        self._matcher = Matcher(tape.entries.values())
        self._moments: dict[Call, list[Moment]] = {}
        self._halted = False
        self._readings: dict[tuple[int, str], deque[Value]] = defaultdict(deque)
        for reading in tape.all(Reading):
            self._readings[reading.lane, reading.source].append(reading.value)
        self._inside: dict[int, list[Entry]] = defaultdict(list)
        for effect, entry in inside(tape):
            self._inside[effect].append(entry)

    def follow(self, process: int) -> None:
        self._lock = RLock()
        self._gate.retire()
        self._schedule = Schedule(self._timetable, process)
        self._gate = Gate(self._schedule.moments, self._plan.speed, self._came_late)
        if signals := [moment for (_, label, _), moment in self._schedule.turns.items() if label == SIGNAL]:
            start_new_thread(_send_signals, (self._gate, signals))

    def before(self, call: Call, start: Start) -> Script | None:
        is_checked = start.is_checked
        with self._lock:
            entry = self._matcher.claim(start)
            expected = self._matcher.expected(start) if is_checked and not entry else None
        if entry is None and is_checked:
            return self._changed(call, start, expected)
        outer = call.outer
        assert outer
        if entry is None:
            call.lane = start.inner_lane = outer.lane
            call.counts = outer.counts = outer.counts or {}
            return None
        if type(outer) is Lane:
            outer.lane = start.lane = entry.start.lane
        start.origin, start.origin_time = entry.start.id, entry.start.origin_time or entry.start.time
        call.lane = start.inner_lane = entry.inner_lane
        moments = self._moments[call] = self._schedule.of_step(entry)
        if is_checked and not call.is_effect:
            return iter([self._gate.wait(moments[0])])
        self._gate.happen(moments[0])
        return self._answer(call, entry, moments[1:]) if call.is_effect else None

    def after(self, call: Call) -> None:
        for moment in self._moments.pop(call, ()):
            self._gate.happen(moment)

    def _answer(self, call: Call, entry: Entry, moments: list[Moment]) -> Script:
        if self._halted:
            raise Halt
        if tool := self._plan.unsafe_replies.get(entry.start.id):
            reason = f"its reply starts {tool}, which backtrail could not intercept, so the real tool would run"
            self._halt("not_replayable", reason, entry, call)
        self._copy_inner_steps(call, entry)
        for moment in moments:
            if not self._gate.is_open(moment):
                yield self._gate.wait(moment)
            if self._halted:
                raise Halt
            if isinstance(moment.record, Text):
                _print(moment.record.data)
                self._gate.happen(moment)
            elif isinstance(moment.record, Piece):
                self._gate.happen(moment)
                yield Emit(self._revive(moment.record.value, entry, call))
        end = entry.end
        if end is None or end.status in NEVER_ANSWERED:
            yield from self._stay_pending(call, entry)
        elif end.error:
            yield Raise(revive_error(end.error))
        else:
            yield Substitute(self._revive(end.output, entry, call))

    def _stay_pending(self, call: Call, entry: Entry) -> Iterator[Wait]:
        """The recording has no answer, so the program should give up on this call again."""
        exit = self._tape.exit
        # A program that was stopped from outside did not give up by itself.
        was_stopped = exit is None or exit.code < 0
        is_last = entry.end is None or exit is None or exit.time - entry.end.time < 10**9
        ending = (
            None
            if was_stopped and is_last and entry.start.kind == "receive"
            else entry.end or (None if was_stopped else exit)
        )
        patience = 2 * (ending.time - entry.start.time) / 1e9 + PATIENCE_FOR_CALLS if ending else PATIENCE
        yield Hold(lambda wake: self._gate.call_when_stuck(patience, wake))
        if call.ended:
            return
        if entry.end is None or entry.end.status == "unfinished":
            self._halt("not_replayable", "the recording ends while this call is in flight", entry, call)
        self._halt("diverged", f"the recorded call was {entry.end.status}, but this one was waited for", entry, call)

    def _changed(self, call: Call, start: Start, expected: Entry | None) -> Script:
        if not self._halted:
            reason = "the call differs from the recording" if expected else "the recording has no such call"
            self._session.write(Stop(now(), "diverged", reason, expected.start.id if expected else None, call.step))
        if self._halted or not self._may_go_live(call, expected):
            return self._refuse()
        self._moments[call] = self._schedule.of_step(expected) if expected else []
        return iter(())

    def _may_go_live(self, call: Call, expected: Entry | None) -> bool:
        if expected and expected.start.id in self._plan.live_steps:
            return True
        within = {place.kind: place.name for place in reversed(list(call.outward()))}
        step = SimpleNamespace(kind=call.kind, name=call.name, model=call.name, **{
            scope: within.get(scope) for scope in ("agent", "phase")
        })  # fmt: skip
        selectors = map(Selector.parse, self._plan.live_selectors)
        return any(selector.n is None and selector.matches(step) for selector in selectors)

    def _refuse(self) -> Script:
        yield from ()
        self._stop_program()

    def _revive(self, value: Value, entry: Entry, call: Call) -> Any:
        try:
            return revive(value)
        except Unrevivable as error:
            reason = f"it returned a {error}, which cannot be built again. Teach it with backtrail.register_codec"
            self._halt("not_replayable", reason, entry, call)

    def _copy_inner_steps(self, call: Call, entry: Entry) -> None:
        """What ran inside an effect does not run again, but the rerun should still show it."""
        write = self._session.write
        for inner in self._inside.get(entry.start.id, ()):
            parent = call.step if inner.start.parent == entry.start.id else inner.start.parent
            began = inner.start.origin_time or inner.start.time
            write(replace(inner.start, parent=parent, time=now(), origin=inner.start.id, origin_time=began))
            for piece in inner.pieces:
                write(replace(piece, time=now()))
            if inner.end:
                write(replace(inner.end, time=now()))

    def _came_late(self, moment: Moment) -> None:
        reason = "it was answered later than in the recording"
        self._session.write(Stop(now(), "reordered", reason, moment.entry.start.id if moment.entry else None))

    def _halt(
        self, verdict: Literal["diverged", "not_replayable"], reason: str, entry: Entry | None, call: Call | None
    ) -> NoReturn:
        if not self._halted:
            self._session.write(
                Stop(now(), verdict, reason, entry.start.id if entry else None, call.step if call else None)
            )
        self._stop_program()

    def _stop_program(self) -> NoReturn:
        self._halted = True
        halt()

    def reading(self, place: Place, source: str, live: Any) -> Any:
        try:
            return revive(self._readings[place.lane, source].popleft())
        except (IndexError, Unrevivable):
            return live

    def turn(self, lane: int, label: str, nth: int) -> "_PastTurn | None":
        moment = self._schedule.turns.get((lane, label, nth))
        return _PastTurn(self._gate, moment) if moment else None

    def hold_timer(self, lane: int, label: str, nth: int, release: Callable[[], bool]) -> bool:
        if moment := self._schedule.turns.get((lane, label, nth)):
            self._gate.call_when_open(moment, release)
        elif label != SLEEP or lane in self._schedule.busy_lanes:
            self._gate.call_when_stuck(PATIENCE, release, before_skipping=label == SLEEP)
        else:
            return False
        return True

    def invented(self, identifier: bytes) -> None:
        self._matcher.invented(identifier)

    def reach_outside(self, topic: str, subject: str) -> None:
        reason = (
            f"{outside_reach(topic, subject)} in a way that is not recorded. Mark that function with @backtrail.tool"
        )
        self._halt("not_replayable", reason, None, None)

    def pause(self, seconds: float) -> float:
        return seconds / self._plan.speed if self._plan.speed else 0


class _PastTurn:
    def __init__(self, gate: Gate, moment: Moment) -> None:
        assert isinstance(moment.record, Turn)
        self._gate, self._moment = gate, moment
        self.value, self.timed_out = moment.record.value, moment.record.timed_out

    def wait(self) -> Wait:
        return self._gate.wait(self._moment)

    def happen(self) -> None:
        self._gate.happen(self._moment)


def _send_signals(gate: Gate, moments: list[Moment]) -> None:
    for moment in moments:
        assert isinstance(moment.record, Turn)
        gate.wait(moment).block()
        sleep(0.1 if moment.index else 2)  # for the program to get to where it waited, and to set its handlers
        os.kill(os.getpid(), moment.record.value)
        sleep(0.01)
        gate.happen(moment)


def _print(data: bytes) -> None:
    with suppress(AttributeError, OSError, ValueError):
        sys.stdout.write(data.decode(errors="replace"))
