"""Pair each step of one run with the step of another that was doing the same job."""

from collections import defaultdict
from collections.abc import Hashable
from itertools import islice

from backtrail.analysis.content import Content
from backtrail.analysis.facts import Fact, is_random, without_noise
from backtrail.model.run import Run
from backtrail.model.step import Step

SAME_PROMPT = 0.3
WINDOW = 30  # candidates that are compared with a step whose question has no exact match


def align(run: Run, content: Content, other_run: Run, other: Content) -> dict[Step, Step]:
    """By question first, so that parallel work may arrive in any order, and then by likeness."""
    ours, theirs = _Described(run, content), _Described(other_run, other)
    free: dict[Hashable, dict[Step, None]] = defaultdict(dict)
    for step in other.steps:
        free[theirs.role[step]][step] = free[theirs.role[step], theirs.question[step]][step] = None
    pairs: dict[Step, Step] = {}

    def pair(step: Step, match: Step) -> None:
        pairs[step] = match
        del free[theirs.role[match]][match], free[theirs.role[match], theirs.question[match]][match]

    for step in content.steps:
        if same := free.get((ours.role[step], ours.question[step])):
            pair(step, next(iter(same)))

    unshared = set(ours.prompt.values()) ^ set(theirs.prompt.values())
    following = {previous: step for step, previous in other.previous.items()}
    for step in content.steps:
        candidates = free.get(ours.role[step])
        if step in pairs or not candidates:
            continue
        previous = content.previous.get(step)
        # A conversation that has been paired stays paired.
        if previous in pairs:
            if (match := following.get(pairs[previous])) and match in candidates:
                pair(step, match)
            continue
        alike = [each for each in islice(candidates, WINDOW) if (each in other.previous) == (previous is not None)]
        # An unnamed agent is known by its prompt, which may have been edited or rewritten.
        rewritten = [each for each in alike if theirs.prompt[each] in unshared and ours.prompt[step] in unshared]
        alike = [
            each for each in alike if _likeness(ours.prompt[step], theirs.prompt[each]) >= SAME_PROMPT
        ] or rewritten
        if alike:
            pair(
                step,
                max(
                    alike,
                    key=lambda each: (
                        ours.prompt[step] == theirs.prompt[each],
                        _likeness(ours.facts[step], theirs.facts[each]),
                    ),
                ),
            )
    return pairs


class _Described:
    def __init__(self, run: Run, content: Content) -> None:
        unnamed = {step.name for step in run.steps if step.kind == "agent" and step.inferred}
        self.role: dict[Step, Hashable] = {}
        self.facts: dict[Step, frozenset[Fact]] = {}
        self.prompt: dict[Step, frozenset[Fact]] = {}
        self.question: dict[Step, int] = {}
        for step in content.steps:
            # Unnamed agents are numbered in order of arrival, and a model may be swapped for another.
            agent = None if step.agent in unnamed else step.agent
            self.role[step] = step.kind, None if step.kind == "llm" else step.name, agent
            self.facts[step] = frozenset(fact for fact in content.asked[step].all if not is_random(fact))
            self.prompt[step] = frozenset(() if agent else content.reader.read(without_noise(step.system_prompt)).all)
            previous = content.previous.get(step)
            self.question[step] = hash((self.facts[step], previous and self.question[previous]))


def _likeness(ours: frozenset[Fact], theirs: frozenset[Fact]) -> float:
    return len(ours & theirs) / len(ours | theirs) if ours or theirs else 1
