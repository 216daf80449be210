"""Build a Run from a run's records."""

import signal
from bisect import bisect_left
from itertools import islice

from backtrail.journal.records import (
    EFFECT,
    ROOT,
    Begin,
    Context,
    Log,
    Note,
    Offer,
    Outcome,
    Process,
    Tag,
    Text,
    Turn,
    Uncaught,
    Violation,
)
from backtrail.journal.tape import Entry, Tape
from backtrail.model.run import Gap, LogLine, Printed, Run
from backtrail.model.selector import assign_addresses
from backtrail.model.step import Attempt, MemoryAccess, Step
from backtrail.model.values import Value, readable
from backtrail.runtime.drivers import DEFERRED
from backtrail.store import links, memory, unnamed_agents
from backtrail.store.exchanges import ExchangeReader, is_exchange, may_be_retried


def step_id(id: int) -> str:
    return f"{id:016x}"


def assemble(tape: Tape) -> Run:
    """Costs are left for `Store.priced`, since the price list is slow to load."""
    began = next((entry.start.time for entry in tape.entries.values()), 0)
    begin = tape.begin or Begin(began, None, [], "", "")
    root = Step(id=step_id(ROOT), parent=None, kind="run", name=begin.name or "run", start=begin.time)
    steps, ranks = _steps(tape, root)
    texts = sorted((text for text in tape.all(Text) if text.stream == "stdout"), key=lambda text: text.time)
    run = Run(
        id=tape.id,
        steps=steps,
        status="unknown",
        name=begin.name,
        command=begin.command,
        cwd=begin.cwd,
        git_commit=begin.git_commit,
        python=next((process.python for process in tape.all(Process)), None),
        packages={name: version for context in tape.all(Context) for name, version in context.packages.items()},
        tags={tag.key: tag.value for tag in tape.all(Tag)},
        rerun_of=begin.rerun_of,
        is_request=begin.serves,
        printed=[Printed(step_id(text.step), text.time, text.data.decode(errors="replace")) for text in texts],
        gaps=[Gap("journal", damage) for damage in tape.damage]
        + [Gap(note.topic, note.subject, step_id(note.step), note.source) for note in tape.all(Note)],
    )
    _conclude(run, tape, begin)
    _mark_overdue(steps, tape)
    links.link_messages(steps)
    undeclared = {offer.name for offer in tape.all(Offer)}
    unseen = undeclared - {step.name for step in steps if step.kind == "tool"}
    rank_of = {step.id: rank for step, rank in ranks.items()}
    for tool in links.link_tools(steps, unseen, run.gaps):
        steps.append(tool)
        ranks[tool] = rank_of[tool.link or ""]
        if tool.name in unseen and not tape.entries[int(tool.link or "", 16)].covered:
            run.gaps.append(Gap("tool", tool.name, tool.id))
    steps.sort(key=lambda step: ranks[step])
    steps[:] = unnamed_agents.add(steps)
    _inherit_names(steps)
    _unwrap_agents(steps)
    assign_addresses(steps)
    steps[1:] = sorted(steps[1:], key=lambda step: step.start)
    memory.link_accesses(steps)
    for violation in tape.all(Violation):
        step = run.by_id.get(step_id(violation.step), root)
        step.violations += (f"{violation.message} ({violation.source})",)
    for log in sorted(tape.all(Log), key=lambda log: log.time):
        step = run.by_id.get(step_id(log.step), root)
        run.logs.append(LogLine(step.id, log.time, log.level, log.logger, log.message, log.source))
    return run


def _steps(tape: Tape, root: Step) -> tuple[list[Step], dict[Step, int]]:
    """The steps in start order, and the order for addresses, which in a rerun is that of the recording."""
    steps, ranks, reader = {ROOT: root}, {root: -1}, ExchangeReader()
    failed: dict[int, Step] = {}  # the last call of each lane, if it may be sent again
    rank, is_rerun = 0, bool(tape.begin and tape.begin.rerun_of)
    for id, entry in tape.entries.items():
        if entry.got_no_message:
            continue
        parent = steps.get(entry.start.parent, root)
        step = steps[id] = _step(entry, parent)
        rank = ranks[step] = max(entry.start.origin_time or (rank if is_rerun else step.start), ranks.get(parent, 0))
        if entry.start.kind == "receive" and entry.start.is_effect:
            step.start = step.end or step.start  # the wait for a message is no part of its handling
            step.link = step_id(send) if (send := entry.send) and send in tape.entries else None
        elif is_exchange(entry):
            reader.read(entry, step)
            previous = failed.pop(step.lane, None)
            if previous and (previous.parent, previous.input) == (step.parent, step.input):
                step.retries = (*previous.retries, _attempt(previous))
                step.start, ranks[step] = previous.start, ranks.pop(previous)
                del steps[int(previous.id, 16)]
            if may_be_retried(entry):
                failed[step.lane] = step
    return [root, *sorted(islice(steps.values(), 1, None), key=lambda step: step.start)], ranks


def _attempt(step: Step) -> Attempt:
    return Attempt(step.id, (step.retries and step.retries[-1].end) or step.start, step.end, step.error)


def _step(entry: Entry, parent: Step) -> Step:
    start, end = entry.start, entry.end
    step = Step(
        id=step_id(start.id),
        parent=parent.id,
        kind=start.kind,
        name=start.name,
        input=start.input,
        start=start.time,
        source=start.source,
        lane=start.lane,
        is_effect=start.is_effect,
        origin=None if start.origin is None else step_id(start.origin),
    )
    if end:
        step.status, step.output, step.error, step.end = end.status, end.output, end.error, end.time
    if start.details:
        step.access, step.channel = start.details.get("access"), start.details.get("channel")
        step.is_automatic = "automatic" in start.details
        step.memory = MemoryAccess(start.details.get("version")) if start.kind == "memory" else None
    if start.kind == "tool":
        step.access = step.access or "write"
    elif start.kind == "llm":
        step.model = start.name
    if (start.details or {}).get(EFFECT) == "process" and entry.pieces:
        step.output = _process_output(entry)
    elif entry.pieces and step.output is None:  # a generator's result is what it yielded
        items = [piece.value for piece in entry.pieces if not (type(piece.value) is dict and DEFERRED in piece.value)]
        step.output = items or None
    return step


def _process_output(entry: Entry) -> dict[str, Value]:
    parts: dict[str, list[Value]] = {}
    for name, value in (piece.value for piece in entry.pieces[1:]):
        parts.setdefault(name, []).append(value)
    return {name: values[0] if name == "exit" else readable(b"".join(values)) for name, values in parts.items()}


def _conclude(run: Run, tape: Tape, begin: Begin) -> None:
    root, exit = run.root, tape.exit
    outcomes = sorted(tape.all(Outcome), key=lambda outcome: outcome.time)
    marks = [outcome for outcome in outcomes if outcome.marked]
    failure = next((outcome for outcome in outcomes if not outcome.passed and not outcome.marked), None)
    root.input, root.output = {"command": begin.command}, run.stdout
    root.error = next((uncaught.error for uncaught in tape.all(Uncaught)), None)
    run.tested = bool(outcomes or begin.expect)
    if exit:
        run.exit_code, root.end = exit.code, exit.time
        root.status = "error" if exit.code else "ok"

    if marks:
        run.status = "ok" if marks[-1].passed else "failed"
        run.reason = None if marks[-1].passed else marks[-1].reason or "was marked as failed"
    elif exit is None and (tape.live or tape.begin is None or any("be written" in each for each in tape.damage)):
        run.status = "running" if tape.live else "unknown"
    elif exit is None or exit.code < 0:
        run.status, run.reason = "crashed", f"was killed by {_signal_name(-exit.code)}" if exit else "never ended"
    elif exit.code:
        run.status, run.reason = (
            "failed",
            f"raised {root.error}"
            if root.error
            else "gave a server error"
            if begin.serves
            else f"exited with status {exit.code}",
        )
    elif failure:
        run.status, run.reason = "failed", "gave a failed outcome" + (f": {failure.reason}" if failure.reason else "")
    elif begin.expect and begin.expect not in run.stdout:
        run.status, run.reason = ("unknown", None) if tape.damage else ("failed", f"did not print '{begin.expect}'")
    else:
        run.status = "ok"


def _signal_name(number: int) -> str:
    return next((each.name for each in signal.Signals if each == number), f"signal {number}")


def _mark_overdue(steps: list[Step], tape: Tape) -> None:
    timeouts = sorted((turn.time, step_id(turn.step)) for turn in tape.all(Turn) if turn.timed_out)
    if not timeouts:
        return
    parents = {step.id: step.parent for step in steps}
    around: dict[str, set[str]] = {}
    for waiter in {waiter for _, waiter in timeouts}:
        id: str | None = waiter
        while id:
            around.setdefault(waiter, set()).add(id)
            id = parents.get(id)
    for step in steps[1:]:
        during = range(bisect_left(timeouts, (step.start,)), bisect_left(timeouts, (step.end or 1 << 63,)))
        step.overdue_at = next((timeouts[at][0] for at in during if step.id not in around[timeouts[at][1]]), None)


def _unwrap_agents(steps: list[Step]) -> None:
    """A function that runs an agent is how that agent is used as a tool, and no tool of its own."""
    around_agents = {step.parent for step in steps if step.kind == "agent" and not step.inferred}
    for step in steps:
        if step.kind == "tool" and step.id in around_agents:
            step.kind = "step"


def _inherit_names(steps: list[Step]) -> None:
    seen: dict[str | None, Step] = {}
    for step in steps:
        parent = seen.get(step.parent, step)
        step.agent = step.name if step.kind == "agent" else parent.agent
        step.phase = step.name if step.kind == "phase" else parent.phase
        seen[step.id] = step
