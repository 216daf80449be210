"""`with backtrail.record():`, which records what runs inside it, on any thread or task that it starts."""

import os
import sys
from collections import deque
from contextlib import ExitStack
from types import TracebackType
from typing import TYPE_CHECKING, Self

from backtrail.experiments.provenance import describe
from backtrail.journal.folder import RunFolder, store_directory
from backtrail.journal.records import Exit, Uncaught
from backtrail.journal.writer import Writer, warn
from backtrail.model.failure import capture
from backtrail.recording import process
from backtrail.runtime.clock import now
from backtrail.runtime.context import Place, at, current
from backtrail.runtime.lanes import lane_key
from backtrail.runtime.markup import phase

if TYPE_CHECKING:
    from backtrail.control.plan import Plan

LANE = lane_key("block")

_previous: str | None = None  # the run of the block that this process entered last
_to_replay: "deque[tuple[RunFolder | None, Writer, Plan]]" = deque()
_between_blocks: Place | None = None


class Recording:
    """`id` names the run, for `backtrail.load`. It is None if the run could not be stored."""

    def __init__(self, name: str | None, expect: str | None) -> None:
        self.id: str | None = None
        self._name, self._expect = name, expect
        self._stack = ExitStack()

    def __enter__(self) -> Self:
        outer = current()
        if outer and (_between_blocks is None or outer.session is not _between_blocks.session):
            self.id = outer.session.run_id  # a recording is on already, so this block is a part of it
            self._stack.enter_context(phase(self._name or "recording"))
            return self
        folder, writer, plan = _to_replay.popleft() if _to_replay else (*self._create(), None)
        self.id = folder.id if folder else None
        self._place = process.begin(folder, writer, LANE, plan)
        self._ends_rerun = bool(plan and folder)
        self._process = os.getpid()
        self._stack.push(self._finish)
        self._stack.enter_context(at(self._place))
        return self

    def __exit__(self, cls: type[BaseException] | None, error: BaseException | None, at: TracebackType | None) -> None:
        self._stack.__exit__(cls, error, at)

    def _create(self) -> tuple[RunFolder | None, Writer]:
        global _previous
        is_interactive = sys.argv[:1] in ([""], ["-"]) or hasattr(sys, "ps1") or "ipykernel" in sys.modules
        begin = describe([] if is_interactive else sys.orig_argv, sys.executable, self._name, self._expect)
        begin.is_block, begin.follows, begin.hash_seed = True, _previous, os.environ.get("PYTHONHASHSEED")
        try:
            folder, writer = RunFolder.create(store_directory(), begin)
        except OSError as error:
            warn(f"this block is not recorded, because {store_directory()} cannot be written: {error}.")
            return None, Writer(None)
        _previous = folder.id
        return folder, writer

    def _finish(self, _type: object, error: BaseException | None, _traceback: object) -> None:
        session = self._place.session
        session.flush()
        if os.getpid() != self._process:
            return
        if error and not isinstance(error, SystemExit):
            session.write(Uncaught(now(), capture(error)))
        if self._ends_rerun:  # what follows the block was never recorded, so it must not run
            sys.stdout.flush()
            os._exit(_exit_code(error))
        session.write(Exit(now(), _exit_code(error)))
        session.writer.close()


def record(name: str | None = None, *, expect: str | None = None) -> Recording:
    """Record the enclosed code as one run. It fails if it raises, gives a false outcome, or doesn't print `expect`."""
    return Recording(name, expect)


def replay_blocks(folder: RunFolder, writer: Writer, plan: "Plan") -> Place:
    """Have the program's blocks replayed in turn, up to the one in `plan`. Gives the place of the code between them."""
    from backtrail.control.fence import Fence
    from backtrail.control.plan import Plan

    global _between_blocks
    _to_replay.extend((None, Writer(None), Plan(path)) for path in plan.earlier_blocks or ())
    _to_replay.append((folder, writer, plan))
    _between_blocks = process.begin(None, Writer(None), lane_key("between blocks"))
    _between_blocks.session.past = fence = Fence(writer)
    _between_blocks.session.interceptors.append(fence)
    return _between_blocks


def _exit_code(error: BaseException | None) -> int:
    if not isinstance(error, SystemExit):
        return int(error is not None)
    return error.code % 256 if isinstance(error.code, int) else int(error.code is not None)
