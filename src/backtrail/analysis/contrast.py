"""Find the steps that gave different facts from a passing run's, when asked the same question.

Many things differ between two runs. So each change is first traced back to the changes that explain it, and one that
nothing explains is a cause. It counts for as much as it had consequences.
"""

from bisect import bisect_right
from collections.abc import Iterator
from itertools import islice

from backtrail.analysis.align import align
from backtrail.analysis.arithmetic import follows
from backtrail.analysis.changes import LIKELY, POSSIBLE, Change, Comparer, verb
from backtrail.analysis.content import answer
from backtrail.analysis.evidence import Evidence
from backtrail.analysis.facts import Fact, is_identifier, is_random, without_noise
from backtrail.analysis.graph import NEVER, Graph, Trail
from backtrail.analysis.wording import brief, quoted
from backtrail.model.step import EFFECTS, MESSAGES, Step

FELT = 0.85  # a later step repeated the change, or acted on it
ASKED_OTHERWISE = 0.75  # the program put another question
STEERED = 0.7  # a step that was handed the change answered otherwise
SHARED = 0.55  # that step itself, which may after all be at fault
EXTRA = 0.55
FRESH_ID = 0.45  # many identifiers are made up anew in each run
UNFELT = 0.3
FIRST = 0.05
MOST_HANDED = 200
RECENT = 20  # steps whose results the program's own code is taken to have at hand


class Contrast:
    """`same` holds the steps that did just as they did in the passing run, and so are cleared."""

    def __init__(self, graph: Graph, passing: Graph, named: set[Fact]) -> None:
        self._graph, self._passing = graph, passing
        self.pairs = align(graph.run, graph.content, passing.run, passing.content)
        self._ours = {other: step for step, other in self.pairs.items()}
        self._comparer = Comparer(graph, passing, named)
        changes = {step: self._comparer.answers(step, other) for step, other in self.pairs.items()}
        self._changes = {step: change for step, change in changes.items() if change}
        self._followers: set[Step] = set()
        self._doubted: set[Step] = set()  # handed a change, which may or may not explain its own
        self._steering: set[Step] = set()
        self._felt: dict[Step, set[Fact]] = {}  # with the facts that were felt, where that is known

        self._shown = graph.printed.all | named
        self._ends = [step.end or NEVER for step in graph.finished]
        self._credit_code(graph.printed.all - passing.printed.all - graph.stated.keys(), NEVER - 1)
        for step in reversed(graph.finished):
            if change := self._changes.get(step):
                if change.gained & named:
                    change.is_only_identifiers = False
                if shown := change.gained & self._shown:
                    self._felt.setdefault(step, set()).update(shown)
                self._explain(step, change)
                if change.certainty >= POSSIBLE and not change.is_only_identifiers:
                    made = {fact for fact in self._from_the_program(step)[0] if not graph.sources[step].get(fact)}
                    self._credit_code(made, step.start)
        self.same = self.pairs.keys() - self._changes.keys()

    def evidence(self, trails: dict[Step, Trail], suspicious: set[Step]) -> Iterator[Evidence]:
        """`suspicious` steps count as changed, though their results may not have: a late one, for example."""
        graph, first = self._graph, FIRST
        upstream: dict[Step, float] = {}  # the strongest cause at each step or before it
        went_missing = min((step.start for step in suspicious), default=NEVER)  # which leaves no edge to follow
        for step in graph.finished:
            before = max((upstream.get(edge.source, 0) for edge in graph.causes[step]), default=0)
            before = FELT if step.start > went_missing else before
            found = self._weigh(step, before, is_last=step in trails and trails[step].next is None)
            strength = found.strength if found else 0
            upstream[step] = max(before, strength)
            if found:
                yield found._replace(strength=strength + first * (strength >= ASKED_OTHERWISE))
                first = 0 if strength >= ASKED_OTHERWISE else first

    def _explain(self, step: Step, change: Change) -> None:
        """Pass the blame for `change` back. Later steps have been seen to already."""
        other = self.pairs[step]
        gained, lost = change.gained, change.lost
        if step.kind in ("tool", "http") and not self._graph.run.children[step.id]:
            gained, lost = self._comparer.questions(step, other)  # a tool answers otherwise when it is asked otherwise
            self._pass_back(step, change, gained, lost)
            if any(fact for fact in gained | lost if not is_random(fact)):
                self._followers.add(step)
            elif gained:
                self._doubted.add(step)
            return
        if self._pass_back(step, change, gained, lost):
            self._followers.add(step)
            return
        given, withheld = self._from_the_program(step)
        if change.certainty < POSSIBLE or gained & given or lost & withheld:
            return
        handed = self._changes_handed_to(step)
        if firm := [each for each in handed if each not in self.pairs or self._is_firm(each, step)]:
            self._followers.add(step)
            for each in firm:
                self._felt.setdefault(each, set())
        elif suspects := self._could_explain(step, change, handed):
            self._doubted.add(step)
            self._steering.update(suspects)

    def _credit_code(self, made: set[Fact], time: int) -> None:
        """The program's own code made these facts by `time`, perhaps out of a result that had changed."""
        graph, made = self._graph, {fact for fact in made if isinstance(fact, float)}
        before = graph.finished[max((end := bisect_right(self._ends, time)) - RECENT, 0) : end] if made else []
        changed = [each for each in before if each in self._changes and self._changes[each].is_real]
        figures = [fact for each in before for fact in graph.introduced[each] if isinstance(fact, float)]
        for each in changed:
            gained = self._changes[each].gained
            others = [figure for figure in figures if figure not in gained]
            if any(follows(fact, [*others, *gained]) and not follows(fact, others) for fact in islice(made, 5)):
                self._felt.setdefault(each, set())
            elif float in map(_kind, gained) and time < NEVER - 1:
                self._steering.add(each)

    def _pass_back(self, step: Step, change: Change, gained: set[Fact], lost: set[Fact]) -> bool:
        """Whether `step` only repeats facts that it alone was told, or lacks facts that it alone was not."""
        is_explained, rest = False, gained | lost
        for source, more, fewer in self._origins(step, gained, lost):
            self._felt.setdefault(source, set()).update(more | fewer)
            if source not in self.pairs:
                is_explained = True
                continue
            own = self._changes.setdefault(
                source, Change(certainty=0, is_only_identifiers=bool(more) and all(map(is_random, more)))
            )
            own.gained |= more
            own.lost |= fewer
            if not change.is_only_identifiers:
                is_sure = not any(map(is_random, more | fewer))
                own.certainty = max(own.certainty, change.certainty * (1 if is_sure else LIKELY))
                own.is_only_identifiers &= step.kind not in ("tool", "http")  # it made a tool answer otherwise
            # An id that is made up in each run is repeated all along, and explains no other change beside it.
            is_explained |= not own.is_only_identifiers
            rest -= more | fewer
        return is_explained or (bool(gained | lost) and not rest)

    def _origins(self, step: Step, gained: set[Fact], lost: set[Fact]) -> Iterator[tuple[Step, set[Fact], set[Fact]]]:
        """The steps that brought in `gained` and that dropped `lost`, each with its share of both."""
        other = self.pairs[step]
        ours, theirs = self._graph.sources[step], self._passing.sources[other]
        for fact in gained:
            if (
                fact not in theirs
                and (source := ours.get(fact))
                and source is not step
                and not self._said_both_times(source, fact)
            ):
                yield source, {fact}, set()
        untold = {fact for fact in lost if fact in theirs and fact not in ours}
        for carrier in self._handed(self._passing, other) if untold else ():
            if source := self._ours.get(carrier):
                said_before, said_now = self._passing.content.answered[carrier], self._graph.content.answered[source]
                if dropped := (untold & said_before.all) - said_now.all:
                    yield source, set(), dropped

    def _said_both_times(self, step: Step | None, fact: Fact) -> bool:
        if step is None or step not in self.pairs:
            return False
        return (
            fact in self._passing.content.answered[self.pairs[step]].all
            and fact in self._graph.content.answered[step].all
        )

    def _changes_handed_to(self, step: Step) -> list[Step]:
        handed = list(self._handed(self._graph, step))
        for each in handed[:]:
            # A reply in plain words may carry a change that shows in no fact.
            if each.kind == "llm" and not self._is_changed(each) and self._graph.content.answered[each].is_plain:
                handed += self._handed(self._graph, each)
        return list(filter(self._is_changed, handed))

    def _could_explain(self, step: Step, change: Change, handed: list[Step]) -> list[Step]:
        """Those of the `handed` changes that are likeliest to have led to this one."""
        told = self._graph.sources[step]
        due = [fact for fact in change.lost if isinstance(fact, float) or is_identifier(fact)][:5]
        if not handed:
            return []
        if due and not any(fact not in told and follows(fact, told) for fact in islice(change.gained, 5)):
            news = {fact for each in handed for fact in self._changes[each].gained}
            if all(fact in told and fact not in news for fact in due):
                return []  # it had the right answer in front of it
            if all(follows(fact, told) for fact in due):
                return [each for each in handed if float not in map(_kind, self._changes[each].gained)]
        kinds = set(map(_kind, change.gained))
        return [each for each in handed if kinds & set(map(_kind, self._changes[each].gained))] or handed

    def _is_changed(self, step: Step) -> bool:
        return self._changes[step].is_real if step in self._changes else step not in self.pairs and step.kind in EFFECTS

    def _is_firm(self, handed: Step, step: Step) -> bool:
        """Whether a change is sure to matter to a step that it is handed to."""
        change = self._changes[handed]
        is_inside = self._graph.scope(handed) is step or any(each is step for each in self._graph.run.ancestors(handed))
        # What a model chose to pass on, it took to be of use.
        return change.is_qualitative or is_inside or handed.kind == "llm" or handed.kind in MESSAGES

    def _handed(self, graph: Graph, step: Step) -> Iterator[Step]:
        """The steps whose results reached this one, in any turn of its conversation."""

        def sources(turn: Step | None) -> Iterator[Step]:
            while turn:
                previous = graph.content.previous.get(turn)
                edges = (edge for edge in graph.causes[turn] if edge.kind != "sequential")
                yield from (edge.source for edge in edges if edge.source is not previous)
                turn = previous

        return islice(sources(step), MOST_HANDED)

    def _weigh(self, step: Step, upstream: float, *, is_last: bool) -> Evidence | None:
        if step not in self.pairs:
            message = f"The passing run {self._passing.run.label} has no such step."
            is_explained = upstream >= EXTRA or step.kind == "phase"
            return None if is_explained else Evidence(step, "extra_step", EXTRA, message)
        change = self._changes.get(step)
        if change is None or not change.certainty:
            return None
        question = self._new_question(step)
        if question and change.certainty >= POSSIBLE and not change.is_only_identifiers:
            is_explained = upstream >= STEERED and not _has_another_prompt(step, self.pairs[step])
            strength = 0 if upstream >= ASKED_OTHERWISE else SHARED if is_explained else ASKED_OTHERWISE
            return Evidence(step, "changed", strength, self._sentence(step, change, question)) if strength else None
        sees_shared_state = step.kind not in EFFECTS | MESSAGES and step.input is None
        if step in self._followers or (upstream >= STEERED and sees_shared_state):
            return None
        if change.is_only_identifiers:
            strength = FRESH_ID if step in self._felt else UNFELT
        elif step in self._doubted:
            strength = SHARED
        elif step in self._felt or is_last or (change.is_qualitative and not change.is_only_order):
            strength = FELT
        else:
            strength = STEERED if step in self._steering or step.kind == "llm" else UNFELT
        return Evidence(step, "changed", strength * change.certainty, self._sentence(step, change, None))

    def _from_the_program(self, step: Step) -> tuple[set[Fact], set[Fact]]:
        """What the question gained and lost, though no step's answer changed so."""
        gained, lost = self._comparer.questions(step, self.pairs[step])
        traced = {fact for _, more, fewer in self._origins(step, gained, lost) for fact in more | fewer}
        # A fact that both were told, in some turn, is no news.
        ours, theirs = self._graph.sources[step], self._passing.sources[self.pairs[step]]
        traced |= {fact for fact in gained | lost if fact in ours and fact in theirs and step.kind == "llm"}
        gained, lost = ({fact for fact in side - traced if not is_random(fact)} for side in (gained, lost))
        return gained, lost

    def _new_question(self, step: Step) -> str | None:
        other = self.pairs[step]
        if _has_another_prompt(step, other):
            return f"Its system prompt is {brief(step.system_prompt, 120)}, and was {brief(other.system_prompt, 120)}."
        gained, lost = self._from_the_program(step)
        now, before = (
            quoted(graph.content.question[each], facts, graph.content.reader)
            for graph, each, facts in ((self._graph, step, gained), (self._passing, other, lost))
        )
        if gained:
            return f"The program gave it {now}" + (f" in place of {before}." if lost else ".")
        return f"The program did not give it {before}." if lost else None

    def _sentence(self, step: Step, change: Change, question: str | None) -> str:
        felt = self._felt.get(step, set())
        now, before = (
            quoted(answer(each), facts & felt or facts, graph.content.reader)
            for graph, each, facts in (
                (self._graph, step, change.gained),
                (self._passing, self.pairs[step], change.lost),
            )
        )
        now, before = change.deeds or (
            f"{verb(step)} {now}" if change.gained else f"left out {before}",
            f"{verb(step)} {before}" if change.lost else "did not",
        )
        subject = "it" if question or step in self._doubted else "the same call"
        return f"It {now}. In the passing run {self._passing.run.label}, {subject} {before}. {question or ''}".rstrip()


def _has_another_prompt(step: Step, other: Step) -> bool:
    return without_noise(step.system_prompt) != without_noise(other.system_prompt)


def _kind(fact: Fact) -> object:
    return float if isinstance(fact, float) else is_identifier(fact)
