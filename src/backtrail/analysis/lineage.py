"""Trace the facts in a symptom back to the steps that first stated them, and on to what those were told."""

from collections.abc import Iterator
from heapq import heappop, heappush

from backtrail.analysis.arithmetic import follows
from backtrail.analysis.content import answer
from backtrail.analysis.evidence import Evidence
from backtrail.analysis.facts import Fact, is_flag, is_identifier, is_random
from backtrail.analysis.graph import NEVER, Graph
from backtrail.analysis.symptom import Symptom
from backtrail.analysis.wording import in_order, listed, quoted
from backtrail.model.step import EFFECTS, Step

SOURCE = 0.5  # a wrong total depends on all of its inputs alike, so sources tie
DERIVED = 0.45
UNSUPPORTED = 0.6
CHOSE_THE_CALL = 0.3
FAINTEST = 0.35
NEARER = 0.85  # where the wrong text is no figure, each step back is that much less likely


def trace(graph: Graph, symptom: Symptom) -> Iterator[Evidence]:
    answered, named = graph.content.answered, symptom.facts.all if symptom.is_named else set()
    is_a_sum = _has_figures(symptom.facts.all)
    weights: dict[Step, float] = {}
    traced: dict[Step, set[Fact]] = {}
    position, expanded = {step: number for number, step in enumerate(graph.run.steps)}, set()
    pending: list[tuple[float, int]] = []

    def follow(sources: dict[Fact, Step | None], weight: float, until: int) -> None:
        for fact, source in sources.items():
            if source and (source.end or NEVER) <= until:
                share = answered[source].weight(fact)
                if source.kind == "llm" and share < 0.9 and fact not in answered[source].firm and fact not in named:
                    # A model's own words are mostly phrasing, unless they are all that it had to say.
                    share = (
                        0.9 if not is_a_sum and answered[source].is_plain and source is not symptom.step else share / 2
                    )
                elif not is_a_sum and source.kind != "llm":
                    share = max(share, 0.95)
                traced.setdefault(source, set()).add(fact)
                if source not in weights:
                    heappush(pending, (-weight * share, -position[source]))

    seeds = _seeds(graph, symptom)
    best = max((answered[source].weight(fact) for fact, source in seeds.items() if source), default=1)
    follow(seeds, 1 / best if symptom.is_named else 0.8, NEVER)
    while pending:
        weight, latest = heappop(pending)
        step = graph.run.steps[-latest]
        if step in weights:
            continue
        weights[step] = -weight
        if id(graph.sources[step]) not in expanded:  # the calls of one conversation share theirs
            expanded.add(id(graph.sources[step]))
            follow(
                _inputs(graph, step),
                -weight * (1 if is_a_sum else NEARER),
                step.start if step.kind in EFFECTS else step.end or NEVER,
            )
    askers: dict[Step, tuple[float, Step]] = {}
    for step, share in weights.items():
        if share < FAINTEST:
            continue
        yield _weigh(graph, step, traced[step], min(share, 1), symptom)
        if step.kind == "tool" and (asker := graph.run.by_id.get(step.link or "")) and asker not in weights:
            askers.setdefault(asker, (share, step))
    for asker, (share, tool) in askers.items():
        yield Evidence(asker, "source", share * CHOSE_THE_CALL, f"It asked for {tool.name}, and chose its arguments.")
    if symptom.is_named and (first := _first_given(graph, {fact for fact in seeds if seeds[fact] is None} & named)):
        message = "The wrong text first appears in its input, so the program's own code or prompt put it there."
        yield Evidence(first, "from_code", DERIVED, message)


def _seeds(graph: Graph, symptom: Symptom) -> dict[Fact, Step | None]:
    step, introduced = symptom.step, graph.introduced.get(symptom.step, ())
    seeds: dict[Fact, Step | None] = {}
    for fact in symptom.facts.all:
        said_before = graph.stated[fact][1] if fact in graph.stated else None
        seeds[fact] = step if fact in introduced else graph.sources[step].get(fact) or said_before
    unexplained = {fact for fact, source in seeds.items() if source is None}
    if symptom.is_named and (len(unexplained) == len(seeds) or _has_figures(unexplained)):
        # Code between the steps made the value, out of whatever it had by then.
        first = _first_given(graph, unexplained)
        earlier = (each for each in graph.finished if (each.end or NEVER) <= (first.start if first else NEVER))
        seeds |= {fact: each for each in earlier for fact in graph.introduced[each] if _is_like(fact, unexplained)}
    return seeds


def _first_given(graph: Graph, facts: set[Fact]) -> Step | None:
    asked = graph.content.asked
    return next(
        (
            step
            for step in graph.content.steps
            if any(asked[step].weight(fact) > 0.5 for fact in facts & asked[step].all)
        ),
        None,
    )


def _inputs(graph: Graph, step: Step) -> dict[Fact, Step | None]:
    """What a step had to go on. A scope has the results of its own steps too."""
    inputs = dict(graph.sources[step])
    for child in graph.run.children[step.id]:
        for fact in graph.content.answered[child].all if child in graph.introduced else ():
            inputs[fact] = child if fact in graph.introduced[child] else graph.sources[child].get(fact)
    return inputs


def _weigh(graph: Graph, step: Step, facts: set[Fact], weight: float, symptom: Symptom) -> Evidence:
    answered = graph.content.answered
    top = max(map(answered[step].weight, facts))
    facts = {fact for fact in facts if answered[step].weight(fact) == top}
    facts = facts & symptom.facts.all or facts
    said = quoted(answer(step), facts, graph.content.reader)
    role = f"It brought in {said}" if facts & symptom.facts.all else f"It supplied {said} to the steps that follow"
    inputs = _inputs(graph, step)
    hard = [fact for fact in facts if answered[step].weight(fact) >= 0.9 and not is_random(fact) and not is_flag(fact)]
    if step.kind == "llm" and hard and not all(follows(fact, inputs) for fact in in_order(hard)[:5]):
        return Evidence(
            step, "unsupported", weight * UNSUPPORTED, f"{role}. It was not told that, nor a simple sum for it."
        )
    operands = [fact for fact, source in inputs.items() if source and answered[source].weight(fact) == 1]
    if operands and _has_figures(facts):
        return Evidence(step, "source", weight * DERIVED, f"{role}, after it was given {listed(operands, 4)}.")
    return Evidence(step, "source", weight * SOURCE, f"{role}.")


def _has_figures(facts: set[Fact]) -> bool:
    return any(isinstance(fact, float) for fact in facts)


def _is_like(fact: Fact, wanted: set[Fact]) -> bool:
    return (
        isinstance(fact, float) if _has_figures(wanted) else not is_identifier(fact) or any(map(is_identifier, wanted))
    )
