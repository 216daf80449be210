"""Tie each receive to its send, and each tool to the model call that asked for it."""

import json
from collections import defaultdict, deque
from collections.abc import Iterator
from itertools import islice, takewhile

from backtrail.model.conversation import ToolCall
from backtrail.model.run import Gap
from backtrail.model.step import Step
from backtrail.wire.format import parse_json

LOOK_BACK = 200  # requests for one tool that are still open


def link_messages(steps: list[Step]) -> None:
    """To the oldest open send of the same message, or else of any message that was meant for this agent."""
    agents: dict[str | None, str | None] = {}
    sends: dict[tuple[object, ...], deque[Step]] = defaultdict(deque)
    taken: set[Step] = set()
    for step in steps:
        agent = agents[step.id] = step.name if step.kind == "agent" else agents.get(step.parent)
        if step.kind not in ("send", "receive"):
            continue
        content = json.dumps(step.input, sort_keys=True, default=repr)
        recipient, sender = (step.name, agent) if step.kind == "send" else (agent, step.name)
        keys = [(content, recipient, sender), (content, recipient), (content,), (recipient, sender, step.channel, 0)]
        if step.kind == "send":
            for key in (*keys, (recipient, "message", step.channel, 0)):
                sends[key].append(step)
            continue
        for queue in filter(None, map(sends.get, keys)):
            while queue and queue[0] in taken:
                queue.popleft()
            if queue:
                taken.add(queue[0])
                step.link = queue[0].id
                if step.name == "message":
                    step.name = agents[step.link] or step.name
                break


def link_tools(steps: list[Step], gaps: list[Gap], ranks: dict[Step, int]) -> list[Step]:
    """Gives a step for each tool that is known to have run only from what the models were told."""
    asked: dict[str, deque[tuple[Step, ToolCall]]] = defaultdict(deque)
    askers: dict[str, tuple[Step, ToolCall]] = {}
    inferred = []
    for step in steps:
        if step.kind == "tool" and (requests := asked.get(step.name)):
            if request := _request_for(step, requests):
                requests.remove(request)
                askers.pop(request[1].id, None)
                step.link = request[0].id
        elif step.kind == "llm":
            for message in reversed([*takewhile(lambda message: message.role != "assistant", reversed(step.messages))]):
                if request := askers.pop(message.tool_call_id, None) if message.tool_call_id else None:
                    asked[request[1].name].remove(request)
                    inferred.append(tool := _inferred(*request, ranks))
                    tool.status, tool.output, tool.end = "ok", parse_json(message.content), step.start
            for call in step.reply.tool_calls if step.reply else ():
                asked[call.name].append((step, call))
                askers[call.id] = step, call
    return inferred + [_inferred(*request, ranks) for request in _acted_on(askers, gaps)]


def _request_for(tool: Step, requests: deque[tuple[Step, ToolCall]]) -> tuple[Step, ToolCall] | None:
    def misfit(request: tuple[Step, ToolCall]) -> tuple[int, bool, bool]:
        asker, call = request
        wanted, given = (each if isinstance(each, dict) else {} for each in (call.arguments, tool.input))
        differing = sum(given.get(key) != value for key, value in wanted.items())
        return differing, asker.parent != tool.parent, asker.lane != tool.lane

    return min(reversed([*islice(reversed(requests), LOOK_BACK)]), key=misfit, default=None)


def _acted_on(unanswered: dict[str, tuple[Step, ToolCall]], gaps: list[Gap]) -> Iterator[tuple[Step, ToolCall]]:
    """A call that gets no answer only asks for structured output, unless the program wrote something nearby."""
    written_in = {gap.step for gap in gaps if gap.topic in ("file written", "database")}
    uncontrolled = {gap.subject for gap in gaps if gap.topic == "tool"}
    for asker, call in unanswered.values():
        is_forced = (asker.parameters or {}).get("tool_choice") not in (None, "auto", {"type": "auto"})
        if call.name in uncontrolled and asker.parent in written_in and not is_forced:
            yield asker, call


def _inferred(asker: Step, call: ToolCall, ranks: dict[Step, int]) -> Step:
    position = next(index for index, each in enumerate(asker.reply.tool_calls if asker.reply else ()) if each is call)
    start = asker.end or asker.start
    step = Step(
        id=f"{asker.id}-{position + 1}",
        parent=asker.parent,
        kind="tool",
        name=call.name,
        status="ok",
        input=call.arguments,
        start=start,
        end=start,
        lane=asker.lane,
        inferred=True,
        link=asker.id,
    )
    ranks[step] = ranks[asker]
    return step
