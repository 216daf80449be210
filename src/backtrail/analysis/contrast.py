"""Find the steps that gave different facts from a passing run's, when asked the same question."""

from collections.abc import Iterator

from backtrail.analysis.align import align
from backtrail.analysis.changes import Change, Comparer
from backtrail.analysis.evidence import Evidence
from backtrail.analysis.facts import Fact, without_noise
from backtrail.analysis.graph import Graph, Trail
from backtrail.analysis.wording import brief, listed
from backtrail.model.step import EFFECTS, MESSAGES, Step

NONE, IDENTIFIERS, FACTS = range(3)  # what has changed upstream of a step


class Contrast:
    """`same` holds the steps that did just as they did in the passing run, and so are cleared."""

    def __init__(self, graph: Graph, passing: Graph, named: set[Fact]) -> None:
        self._graph, self._label = graph, passing.run.label
        self.pairs = align(graph.run, graph.content, passing.run, passing.content)
        comparer = Comparer(graph, passing, named)
        self._changes = {step: comparer.answers(step, other) for step, other in self.pairs.items()}
        self._questions = {step: comparer.questions(step, other) for step, other in self.pairs.items()}
        self.same = {step for step, change in self._changes.items() if change is None}

    def evidence(self, trails: dict[Step, Trail], suspicious: set[Step]) -> Iterator[Evidence]:
        """`suspicious` steps count as changed, though their results may not have: a late one, for example."""
        graph, echoed = self._graph, self._echoed()
        changed: dict[Step, int] = {}
        asked_otherwise: set[Step] = set()
        first = 0.05
        for step in graph.finished:
            upstream = max((changed.get(edge.source, NONE) for edge in graph.causes[step]), default=NONE)
            change = self._changes.get(step)
            if self._is_asked_otherwise(step, changed) or graph.content.previous.get(step) in asked_otherwise:
                asked_otherwise.add(step)
            own = NONE if not change or change.certainty < 0.5 else IDENTIFIERS if change.is_only_identifiers else FACTS
            changed[step] = max(upstream, FACTS if step in suspicious or step not in self.pairs else own)
            if step not in trails:
                continue
            if step not in self.pairs:
                if not upstream and step.kind != "phase":
                    yield Evidence(step, "extra_step", 0.6, f"The passing run {self._label} has no such step.")
            elif change and step not in asked_otherwise:
                is_felt = not change.gained or bool(change.gained & echoed[step])
                strength = (0.85 if is_felt else 0.6 if own == FACTS else 0.4) - 0.2 * (own == IDENTIFIERS and is_felt)
                yield Evidence(step, "changed", (strength + first) * change.certainty, self._sentence(change))
                first = 0 if is_felt and own == FACTS else first
            elif change and upstream != FACTS:
                yield Evidence(step, "changed", 0.68 * change.certainty, self._asked_differently(step, change))
            elif change and self._made_up(step, change):
                yield Evidence(step, "changed", 0.3, self._asked_differently(step, change))

    def _is_asked_otherwise(self, step: Step, changed: dict[Step, int]) -> bool:
        if step not in self.pairs or any(self._questions[step]):
            return True
        if step.kind == "llm":
            return without_noise(step.system_prompt) != without_noise(self.pairs[step].system_prompt) or self._lacks(
                step
            )
        # A scope's code can see more than its arguments: the results of its own steps, and shared state.
        sees_more = step.kind not in EFFECTS | MESSAGES or self._graph.run.children[step.id]
        return bool(sees_more) and any(changed.get(edge.source) == FACTS for edge in self._graph.causes[step])

    def _lacks(self, step: Step) -> bool:
        """Whether a model was handed the very result that changed, though that shows in no fact."""
        handed = (
            edge.source for edge in self._graph.causes[step] if edge.carries_value
        )
        return any((change := self._changes.get(each)) and not (change.gained or change.lost) for each in handed)

    def _made_up(self, step: Step, change: Change) -> bool:
        return step.kind == "llm" and bool(change.gained & self._graph.introduced[step])

    def _echoed(self) -> dict[Step, set[Fact]]:
        """For each changed step, the new facts that something later repeated or acted on."""
        graph, echoed = self._graph, {}
        later = set(graph.printed.all)
        for step in reversed(graph.finished):
            if change := self._changes.get(step):
                echoed[step] = change.gained & later if later or step is not graph.finished[-1] else change.gained
            if step.kind in EFFECTS | MESSAGES:
                later |= graph.content.answered[step].all
            if step.kind in ("tool", "http"):
                later |= graph.content.asked[step].all
        return echoed

    def _sentence(self, change: Change) -> str:
        return f"It {change.now}. In the passing run {self._label}, the same call {change.before}."

    def _asked_differently(self, step: Step, change: Change) -> str:
        (gained, lost), other = self._questions[step], self.pairs[step]
        if without_noise(step.system_prompt) != without_noise(other.system_prompt):
            asked = f"Its system prompt is {brief(step.system_prompt, 120)}, and was {brief(other.system_prompt, 120)}."
        elif gained:
            asked = f"It was given {listed(gained)}" + (f" in place of {listed(lost)}." if lost else " as well.")
        else:
            asked = f"It was not given {listed(lost)}." if lost else "What led up to it differs too."
        return f"It {change.now}. In the passing run {self._label}, it {change.before}. {asked}"
