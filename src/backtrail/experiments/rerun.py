"""Execute a recorded program again, against its recording."""

import os
import shutil
import tempfile
from collections.abc import Sequence
from contextlib import suppress

import msgspec
from msgspec.structs import replace

from backtrail.control.plan import PLAN_FILE, Plan
from backtrail.experiments.launch import NothingRecorded, execute
from backtrail.experiments.verdict import Replay, judge
from backtrail.journal.folder import RunFolder
from backtrail.journal.records import Begin, Context, Note, Process, Text
from backtrail.journal.tape import Entry, Tape
from backtrail.model.errors import BacktrailError
from backtrail.model.run import Run
from backtrail.model.secrets import unmask, variable_mask
from backtrail.model.selector import Selector
from backtrail.runtime.clock import now
from backtrail.store.assemble import assemble
from backtrail.store.steps import step_id


class _Impossible(Exception):
    """The argument says why the program cannot be started at all."""


def replay(
    folder: RunFolder,
    *,
    live: Sequence[str] = (),
    speed: float | None = None,
    service: str | None = None,
    stdout: int | None,
) -> Replay:
    """`live` selects the calls that may execute if they have changed. `stdout` is the program's descriptor.

    `service` names the one request to replay, in a run that went through services.
    """
    if speed is not None and not 0 < speed < float("inf"):
        raise BacktrailError(f"The speed must be a number above 0, such as 1 for the recorded pace, not {speed}.")
    tape = Tape(folder)
    request = _request(tape, service)
    tape = tape.of_request(request.start.id) if request else tape
    recording = assemble(tape)
    try:
        begin = _startable(tape)
        plan = _plan(folder, tape, recording, live, speed)
        if request:
            if request.start.input["body"] is None:
                raise _Impossible("the body of its request was streamed or over 16 MB, and was not kept")
            plan = replace(plan, earlier_blocks=(), request=request.start.id, request_lane=request.process)
        rerun = _execute(folder.store, begin, tape, plan, stdout)
    except (_Impossible, NothingRecorded) as error:
        return Replay(recording, None, "not_replayable", str(error).rstrip("."))
    except OSError as error:
        raise BacktrailError(f"The rerun cannot be stored in {folder.store}: {error.strerror}.") from error
    return judge(tape, recording, Tape(rerun))


def _request(tape: Tape, service: str | None) -> Entry | None:
    requests = {step_id(id): entry for id, entry in tape.entries.items() if entry.is_request}
    if service is None:
        return next(iter(requests.values()), None) if tape.begin and tape.begin.serves else None
    run = assemble(tape)
    steps = [step for step in run.steps if step.id in requests]
    if not steps:
        raise BacktrailError(f"Run {run.label} went through no service that has backtrail's middleware.")
    named = [step for step in steps if service.strip().casefold() in map(str.casefold, (step.name, step.address))]
    if len(named) != 1:
        problem = f"'{service}' handled {len(named)} requests" if named else f"No service is called '{service}'"
        raise BacktrailError(
            f"{problem}. Name one of:" + "".join(f"\n  {step.address}" for step in (named or steps)[:10])
        )
    return requests[named[0].id]


def _startable(tape: Tape) -> Begin:
    begin = tape.begin
    if begin is None:
        raise _Impossible("the journal that names its command is damaged")
    if tape.live:
        raise _Impossible("it is still being recorded")
    if not begin.command:
        raise _Impossible("it was recorded in a notebook or at a prompt, so there is no command to run again")
    if not os.path.isdir(begin.cwd):
        raise _Impossible(f"its working directory, {begin.cwd}, is gone")
    return begin


def _plan(folder: RunFolder, tape: Tape, recording: Run, live: Sequence[str], speed: float | None) -> Plan:
    permitted = set()
    for text in live:
        try:
            steps = recording.select(text)
        except BacktrailError:
            if not _may_name_a_new_call(text):
                raise
            steps = []
        permitted |= {step.id for step in steps} | {attempt.id for step in steps for attempt in step.retries}
    uncontrolled = (recording.by_id[gap.step] for gap in recording.gaps if gap.topic == "tool" and gap.step)
    unsafe = {int(step.link, 16): step.address for step in uncontrolled if step.link and step.id not in permitted}
    return Plan(
        folder.path,
        speed,
        frozenset(id for id in tape.entries if step_id(id) in permitted),
        tuple(text for text in live if text.strip() not in recording.by_id),
        unsafe,
        _earlier_blocks(folder),
    )


def _may_name_a_new_call(text: str) -> bool:
    with suppress(BacktrailError):
        return Selector.parse(text).n is None
    return False


def _earlier_blocks(folder: RunFolder) -> tuple[str, ...] | None:
    begin, paths = folder.begin(), []
    if not (begin and begin.is_block):
        return None
    while begin.follows:
        earlier = RunFolder(folder.store, begin.follows)
        paths.append(earlier.path)
        if (begin := earlier.begin()) is None:
            raise _Impossible(f"the program first enters the block of run {earlier.id[:8]}, which has been removed")
    return tuple(reversed(paths))


def _execute(store: str, begin: Begin, tape: Tape, plan: Plan, stdout: int | None) -> RunFolder:
    # The recorded interpreter has the program's packages. If it is gone, the one on PATH is the best guess.
    executable = shutil.which(begin.executable) or shutil.which(os.path.basename(begin.executable))
    if executable is None:
        raise _Impossible(f"its command, {begin.executable}, is gone")
    command = [executable, *(unmask(word, os.environ) for word in begin.command[1:])]
    folder, writer = RunFolder.create(store, replace(begin, time=now(), name=None, rerun_of=tape.id))
    plan_file = os.path.join(folder.path, PLAN_FILE)
    environment = _environment(begin, tape)
    try:
        with open(plan_file, "wb") as file:
            file.write(msgspec.json.encode(plan))
        with tempfile.TemporaryFile() as stdin:
            stdin.writelines(text.data for text in tape.all(Text) if text.stream == "stdin")
            stdin.seek(0)
            execute(folder, writer, command, environment, plan_file, cwd=begin.cwd, stdin=stdin, stdout=stdout)
    finally:
        with suppress(OSError):
            os.remove(plan_file)
    return folder


def _environment(begin: Begin, tape: Tape) -> dict[str, str]:
    """The user's own, with what it lacks filled in: recorded settings, and a placeholder for each credential."""
    recorded = {name: variable_mask(name) for process in tape.all(Process) for name in process.credentials}
    for context in tape.all(Context):
        recorded |= {name: unmask(value, os.environ) for name, value in context.variables.items() if value is not None}
    wrappers = os.pathsep.join(note.subject for note in tape.all(Note) if note.topic == "python")
    seed = {"PYTHONHASHSEED": begin.hash_seed} if begin.hash_seed else {}
    return recorded | dict(os.environ) | seed | {"PWD": begin.cwd, "BACKTRAIL_OUTSIDERS": wrappers}
