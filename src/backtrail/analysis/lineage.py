"""Trace the facts in a symptom back to the steps that first stated them, and on to what those were told."""

from collections.abc import Iterator
from heapq import heappop, heappush
from itertools import count, permutations

from backtrail.analysis.evidence import Evidence
from backtrail.analysis.facts import Fact, is_identifier, is_random
from backtrail.analysis.graph import NEVER, Graph
from backtrail.analysis.symptom import Symptom
from backtrail.analysis.wording import listed
from backtrail.model.step import EFFECTS, Step

SOURCE = 0.5  # a wrong total depends on all of its inputs alike, so sources tie
DERIVED = 0.45
UNSUPPORTED = 0.6
MOST_OPERANDS = 20


def trace(graph: Graph, symptom: Symptom) -> Iterator[Evidence]:
    answered, named = graph.content.answered, symptom.facts.all if symptom.is_named else set()
    weights: dict[Step, float] = {}
    traced: dict[Step, set[Fact]] = {}
    order, expanded = count(), set()
    pending: list[tuple[float, int, Step]] = []

    def follow(sources: dict[Fact, Step | None], weight: float, until: int) -> None:
        for fact, source in sources.items():
            if source and (source.end or NEVER) <= until:
                share = answered[source].weight(fact)
                if source.kind == "llm" and share < 0.9 and fact not in answered[source].firm and fact not in named:
                    share /= 2  # a model's own words are mostly phrasing
                traced.setdefault(source, set()).add(fact)
                if source not in weights:
                    heappush(pending, (-weight * share, next(order), source))

    seeds = _seeds(graph, symptom)
    best = max((answered[source].weight(fact) for fact, source in seeds.items() if source), default=1)
    follow(seeds, 1 / best if symptom.is_named else 0.8, NEVER)
    while pending:
        weight, _, step = heappop(pending)
        if step in weights:
            continue
        weights[step] = -weight
        if id(graph.sources[step]) not in expanded:  # the calls of one conversation share theirs
            expanded.add(id(graph.sources[step]))
            follow(_inputs(graph, step), -weight, step.start if step.kind in EFFECTS else step.end or NEVER)
    for step, share in weights.items():
        yield _weigh(graph, step, traced[step], min(share, 1), symptom)


def _seeds(graph: Graph, symptom: Symptom) -> dict[Fact, Step | None]:
    step, introduced = symptom.step, graph.introduced.get(symptom.step, ())
    seeds: dict[Fact, Step | None] = {}
    for fact in symptom.facts.all:
        said_before = graph.stated[fact][1] if fact in graph.stated else None
        seeds[fact] = step if fact in introduced else graph.sources[step].get(fact) or said_before
    unexplained = {fact for fact, source in seeds.items() if source is None}
    if symptom.is_named and (len(unexplained) == len(seeds) or _has_figures(unexplained)):
        # Code between the steps made the value, out of whatever it had by then.
        first = next((each for each in graph.content.steps if unexplained & graph.content.asked[each].all), None)
        earlier = (each for each in graph.finished if (each.end or NEVER) <= (first.start if first else NEVER))
        seeds |= {fact: each for each in earlier for fact in graph.introduced[each] if _is_like(fact, unexplained)}
    return seeds


def _inputs(graph: Graph, step: Step) -> dict[Fact, Step | None]:
    """What a step had to go on. A scope has the results of its own steps too."""
    inputs = dict(graph.sources[step])
    for child in graph.run.children[step.id]:
        for fact in graph.content.answered[child].all if child in graph.introduced else ():
            inputs[fact] = child if fact in graph.introduced[child] else graph.sources[child].get(fact)
    return inputs


def _weigh(graph: Graph, step: Step, facts: set[Fact], weight: float, symptom: Symptom) -> Evidence:
    answered = graph.content.answered[step]
    top = max(map(answered.weight, facts))
    facts = {fact for fact in facts if answered.weight(fact) == top}
    said = listed(facts)
    role = (
        f"It is the first to say {said}"
        if facts & symptom.facts.all
        else f"It supplied {said}, on which the result rests"
    )
    inputs = _inputs(graph, step)
    figures = [fact for fact in inputs if isinstance(fact, float)]
    if step.kind == "llm" and top >= 0.9 and not any(is_random(fact) or _follows(fact, figures) for fact in facts):
        return Evidence(step, "unsupported", weight * UNSUPPORTED, f"{role}. Nothing that it was told says that.")
    operands = [
        fact for fact in figures if (source := inputs[fact]) and graph.content.answered[source].weight(fact) == 1
    ]
    if operands and _has_figures(facts):
        return Evidence(step, "source", weight * DERIVED, f"{role}, but it worked that out from {listed(operands, 4)}.")
    return Evidence(step, "source", weight * SOURCE, f"{role}.")


def _follows(fact: Fact, figures: list[float]) -> bool:
    """Whether rounding or a step or two of arithmetic gives `fact`."""
    if not isinstance(fact, float):
        return False
    figures = figures[-MOST_OPERANDS:]
    results = [*figures, sum(figures), *(figure * 100 for figure in figures), *(figure / 100 for figure in figures)]
    for a, b in permutations(figures, 2):
        results += (a + b, a - b, a * b, a * b / 100, a * (1 + b / 100), a * (1 - b / 100), a / b if b else a)
    for a, b, c in permutations(figures, 3) if len(figures) <= 8 else ():
        if any(abs(result - fact) < 0.0051 for result in (a + b * c, (a + b) * c, (a - b) * c, a + b - c, a * b * c)):
            return True
    decimals = len(f"{fact:.15g}".partition(".")[2])
    return any(abs(result - fact) <= 0.51 * 10 ** -max(decimals, 2 if abs(fact) < 100 else 0) for result in results)


def _has_figures(facts: set[Fact]) -> bool:
    return any(isinstance(fact, float) for fact in facts)


def _is_like(fact: Fact, wanted: set[Fact]) -> bool:
    return (
        isinstance(fact, float) if _has_figures(wanted) else not is_identifier(fact) or any(map(is_identifier, wanted))
    )
