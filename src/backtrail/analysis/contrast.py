"""Find the steps that gave different facts from a passing run's, when asked the same question."""

from collections.abc import Iterator

from backtrail.analysis.align import align
from backtrail.analysis.changes import Change, Comparer
from backtrail.analysis.evidence import Evidence
from backtrail.analysis.facts import Fact, without_noise
from backtrail.analysis.graph import Graph, Trail
from backtrail.analysis.wording import brief, listed
from backtrail.model.step import EFFECTS, MESSAGES, Step

FELT = 0.85  # a change to the answer to the same question, which something later acted on
UNFELT = 0.6
ASKED_OTHERWISE = 0.68  # the question changed, and no earlier step explains that
EXTRA = 0.6
FRESH_ID = 0.45  # many identifiers are made up anew in each run
FIRST = 0.05


class Contrast:
    """`same` holds the steps that did just as they did in the passing run, and so are cleared."""

    def __init__(self, graph: Graph, passing: Graph, named: set[Fact]) -> None:
        self._graph, self._label, self._named = graph, passing.run.label, named
        self.pairs = align(graph.run, graph.content, passing.run, passing.content)
        comparer = Comparer(graph, passing, named)
        changes = {step: comparer.answers(step, other) for step, other in self.pairs.items()}
        self._changes = {step: change for step, change in changes.items() if change}
        self._questions = {step: comparer.questions(step, other) for step, other in self.pairs.items()}
        self.same = self.pairs.keys() - self._changes.keys()

    def evidence(self, trails: dict[Step, Trail], suspicious: set[Step]) -> Iterator[Evidence]:
        """`suspicious` steps count as changed, though their results may not have: a late one, for example."""
        graph, (felt, decisive) = self._graph, self._consequences()
        tainted: set[Step] = set()  # changed, or downstream of a change
        asked_otherwise: set[Step] = set()
        first = FIRST
        for step in graph.finished:
            follows = any(edge.source in tainted for edge in graph.causes[step])
            if self._is_asked_otherwise(step, tainted) or graph.content.previous.get(step) in asked_otherwise:
                asked_otherwise.add(step)
            change = self._changes.get(step)
            is_fresh_id = bool(change and change.is_only_identifiers and not change.gained & decisive)
            is_real = change is not None and change.certainty >= 0.5 and not is_fresh_id
            if follows or is_real or step in suspicious or step not in self.pairs:
                tainted.add(step)
            if step not in trails:
                continue
            if step not in self.pairs and not follows and step.kind != "phase":
                yield Evidence(step, "extra_step", EXTRA, f"The passing run {self._label} has no such step.")
            elif change and step not in asked_otherwise:
                strength = FRESH_ID if is_fresh_id else FELT + first if step in felt else UNFELT
                yield Evidence(step, "changed", strength * change.certainty, self._sentence(change))
                first = 0 if is_real and step in felt else first
            elif change and not is_fresh_id and (not follows or self._adds_its_own(step, change)):
                strength = ASKED_OTHERWISE * change.certainty / (2 if follows else 1)
                yield Evidence(step, "changed", strength, self._asked_differently(step, change))

    def _is_asked_otherwise(self, step: Step, tainted: set[Step]) -> bool:
        causes = self._graph.causes[step]
        if step not in self.pairs or any(self._questions[step]):
            return True
        if step.kind == "llm":
            # What it was handed may have changed in a way that shows in no fact.
            handed = (self._changes.get(edge.source) for edge in causes if edge.carries_value)
            return _has_other_prompt(step, self.pairs[step]) or any(
                change and not (change.gained or change.lost) for change in handed
            )
        # A scope's code can see more than its arguments: the results of its own steps, and shared state.
        sees_more = step.kind not in EFFECTS | MESSAGES or self._graph.run.children[step.id]
        return bool(sees_more) and any(edge.source in tainted for edge in causes)

    def _adds_its_own(self, step: Step, change: Change) -> bool:
        return step.kind == "llm" and bool(change.gained & self._graph.introduced[step])

    def _consequences(self) -> tuple[set[Step], set[Fact]]:
        """The changes that something later repeated or acted on, and the facts that made a tool answer otherwise."""
        graph, felt, decisive = self._graph, set(), set(self._named)
        later = graph.printed.all | self._named
        for step in reversed(graph.finished):
            change = self._changes.get(step)
            if change and (not change.gained or not later or change.gained & later):
                felt.add(step)
            if step.kind in EFFECTS | MESSAGES:
                later |= graph.content.answered[step].all
            if step.kind in ("tool", "http"):
                later |= graph.content.asked[step].all
                if change and (not change.is_only_identifiers or change.gained & decisive):
                    decisive |= self._questions[step][0]
        return felt, decisive

    def _sentence(self, change: Change) -> str:
        return f"It {change.now}. In the passing run {self._label}, the same call {change.before}."

    def _asked_differently(self, step: Step, change: Change) -> str:
        (gained, lost), other = self._questions[step], self.pairs[step]
        if _has_other_prompt(step, other):
            asked = f"Its system prompt is {brief(step.system_prompt, 120)}, and was {brief(other.system_prompt, 120)}."
        elif gained:
            asked = f"It was given {listed(gained)}" + (f" in place of {listed(lost)}." if lost else " as well.")
        else:
            asked = f"It was not given {listed(lost)}." if lost else "What led up to it differs too."
        return f"It {change.now}. In the passing run {self._label}, it {change.before}. {asked}"


def _has_other_prompt(step: Step, other: Step) -> bool:
    ours, theirs = step.system_prompt, other.system_prompt
    return ours != theirs and without_noise(ours) != without_noise(theirs)
