"""Weigh each change that no other explains, by the consequences that it had."""

from collections.abc import Iterator

from backtrail.analysis.content import answer
from backtrail.analysis.contrast.changes import POSSIBLE, Change, verb
from backtrail.analysis.contrast.consequences import Consequences
from backtrail.analysis.evidence import Evidence
from backtrail.analysis.facts import without_noise
from backtrail.analysis.graph import NEVER, Trail
from backtrail.analysis.wording import brief, quoted
from backtrail.model.step import COMPARED, EFFECTS, Step

FELT = 0.85  # a later step repeated the change, or acted on it
ASKED_OTHERWISE = 0.75  # the program put another question
STEERED = 0.7  # a step that was handed the change answered otherwise
SHARED = 0.55  # that step itself, which may after all be at fault
EXTRA = 0.55
FRESH_ID = 0.45  # many identifiers are made up anew in each run
UNFELT = 0.3
FIRST = 0.05


def causes(traced: Consequences, trails: dict[Step, Trail], suspicious: set[Step]) -> Iterator[Evidence]:
    """`suspicious` steps count as changed, though their results may not have: a late one, for example."""
    graph, first = traced.graph, FIRST
    upstream: dict[Step, float] = {}  # the strongest cause at each step or before it
    went_missing = min((step.start for step in suspicious), default=NEVER)  # which leaves no edge to follow
    for step in graph.finished:
        before = max((upstream.get(edge.source, 0) for edge in graph.causes[step]), default=0)
        before = FELT if step.start > went_missing else before
        found = _weigh(traced, step, before, is_last=step in trails and trails[step].next is None)
        strength = found.strength if found else 0
        upstream[step] = max(before, strength)
        if found:
            yield found._replace(strength=strength + first * (strength >= ASKED_OTHERWISE))
            first = 0 if strength >= ASKED_OTHERWISE else first


def _weigh(traced: Consequences, step: Step, upstream: float, *, is_last: bool) -> Evidence | None:
    if step not in traced.pairs:
        message = f"The passing run {traced.passing.run.label} has no such step."
        is_explained = upstream >= EXTRA or step.kind == "phase"
        return None if is_explained else Evidence(step, "extra_step", EXTRA, message)
    change = traced.changes.get(step)
    if change is None or not change.certainty:
        return None
    question = _new_question(traced, step)
    if question and change.certainty >= POSSIBLE and not change.is_only_identifiers:
        is_explained = upstream >= STEERED and not _has_another_prompt(step, traced.pairs[step])
        strength = 0 if upstream >= ASKED_OTHERWISE else SHARED if is_explained else ASKED_OTHERWISE
        return Evidence(step, "changed", strength, _sentence(traced, step, change, question)) if strength else None
    sees_shared_state = step.kind not in EFFECTS | COMPARED and step.input is None
    if step in traced.followers or (upstream >= STEERED and sees_shared_state):
        return None
    if change.is_only_identifiers:
        strength = FRESH_ID if step in traced.felt else UNFELT
    elif step in traced.doubted:
        strength = SHARED
    elif step in traced.felt or is_last or (change.is_qualitative and not change.is_only_order):
        strength = FELT
    else:
        strength = STEERED if step in traced.steering or step.kind == "llm" else UNFELT
    return Evidence(step, "changed", strength * change.certainty, _sentence(traced, step, change, None))


def _new_question(traced: Consequences, step: Step) -> str | None:
    other = traced.pairs[step]
    if _has_another_prompt(step, other):
        return f"Its system prompt is {brief(step.system_prompt, 120)}, and was {brief(other.system_prompt, 120)}."
    gained, lost = traced.from_the_program(step)
    now, before = (
        quoted(graph.content.question[each], facts, graph.content.reader)
        for graph, each, facts in ((traced.graph, step, gained), (traced.passing, other, lost))
    )
    if gained:
        return f"The program gave it {now}" + (f" in place of {before}." if lost else ".")
    return f"The program did not give it {before}." if lost else None


def _sentence(traced: Consequences, step: Step, change: Change, question: str | None) -> str:
    felt = traced.felt.get(step, set())
    now, before = (
        quoted(answer(each), facts & felt or facts, graph.content.reader)
        for graph, each, facts in (
            (traced.graph, step, change.gained),
            (traced.passing, traced.pairs[step], change.lost),
        )
    )
    now, before = change.deeds or (
        f"{verb(step)} {now}" if change.gained else f"left out {before}",
        f"{verb(step)} {before}" if change.lost else "did not",
    )
    subject = "it" if question or step in traced.doubted else "the same call"
    return f"It {now}. In the passing run {traced.passing.run.label}, {subject} {before}. {question or ''}".rstrip()


def _has_another_prompt(step: Step, other: Step) -> bool:
    return without_noise(step.system_prompt) != without_noise(other.system_prompt)
