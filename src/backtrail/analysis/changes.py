"""Tell a change of facts or actions from a change of wording, between two steps that do the same job."""

import re
from collections.abc import Hashable
from functools import cache
from typing import NamedTuple

from backtrail.analysis.content import answer
from backtrail.analysis.facts import PROSE_FIELDS, Fact, Facts, is_identifier, is_random
from backtrail.analysis.graph import Graph
from backtrail.analysis.wording import brief, listed
from backtrail.model.conversation import ToolCall
from backtrail.model.step import Step

_CHOICES = re.compile(r"\b[\w-]+['\"`]?(?:(?:,|,? or| ?[|/]) ?['\"`]?[\w-]+['\"`]?)+")
_NAMES_AN_ID = re.compile(r"(?:^|_)(?:id|ref|reference|ticket|confirmation|nonce)$|[a-z]Id$")
_NEGATED = re.compile(r"(?:\b(?:not|no|never|cannot|unable to)|n['\u2019]t) (?:(?:be|been|an?|the|yet) )?(\w+)")
_REFUSAL = re.compile(r"\b(?:den(?:y|ied)|reject(?:ed)?|declined?|refused?|ineligible|invalid|failed)\b")


class Change(NamedTuple):
    gained: set[Fact]
    lost: set[Fact]
    now: str  # what the step did, and what the other did, each to follow "it"
    before: str
    certainty: float = 1  # that this is more than wording
    is_only_identifiers: bool = False


class Comparer:
    """In prose, a word counts only if it matters elsewhere: a field of one run holds it, and none of the other."""

    def __init__(self, ours: Graph, theirs: Graph, named: set[Fact]) -> None:
        self._ours, self._theirs = ours.content, theirs.content
        self._sources, self._children = ours.sources, ours.run.children
        self._telling = named | (_in_fields(ours) ^ _in_fields(theirs))
        self._unshared = _everything(ours) ^ _everything(theirs)
        self._our_actions, self._their_actions = (
            {self._action(graph, call) for step in graph.run.steps if step.reply for call in step.reply.tool_calls}
            for graph in (ours, theirs)
        )
        self._graphs = ours, theirs

    def questions(self, step: Step, other: Step) -> tuple[set[Fact], set[Fact]]:
        """The facts that only `step` was told, and those that only `other` was."""
        ours, theirs = self._ours.asked[step], self._theirs.asked[other]
        gained, lost = self._meant(ours) - theirs.all, self._meant(theirs) - ours.all
        return (gained, lost) if gained or lost else _moved(ours, theirs)

    def answers(self, step: Step, other: Step) -> Change | None:
        if _fate(step) != _fate(other):
            return Change(set(), set(), _fate(step) or _gave(step), _fate(other) or _gave(other))
        ours, theirs = self._ours.answered[step], self._theirs.answered[other]
        verb = _verb(step)
        if step.kind in ("tool", "http") and not any(each.kind != "http" for each in self._children[step.id]):
            gained, lost = _steady(ours.all - theirs.all), _steady(theirs.all - ours.all)  # a tool does not reword
        elif change := self._actions(step, other):
            return change
        elif step.reply and other.reply and (step.reply.tool_calls or other.reply.tool_calls):
            return None  # the same calls, perhaps in another order
        else:
            choices = _choices(step.system_prompt)
            gained, lost = self._meant(ours, choices) - theirs.all, self._meant(theirs, choices) - ours.all
        if not gained and not lost:
            gained, lost = _moved(ours, theirs)
        if not gained and not lost:
            return self._turn_of_phrase(step, other)
        now = f"{verb} {listed(gained)}" if gained else _gave(step) if not ours.all else f"left out {listed(lost)}"
        before = f"{verb} {listed(lost)}" if lost else _gave(other) if not theirs.all else "did not"
        keyed = {fact for key, fact in ours.fields | theirs.fields if _NAMES_AN_ID.search(key)}
        are_ids = bool(gained) and all(is_identifier(fact) and "=" not in str(fact) for fact in (gained | lost) - keyed)
        return Change(gained, lost, now, before, self._certainty(step, gained, lost, ours), are_ids)

    def _certainty(self, step: Step, gained: set[Fact], lost: set[Fact], ours: Facts) -> float:
        """A model may mention, or not, a thing that it was told."""
        if step.kind != "llm" or (gained and lost) or not ours.all or gained - self._sources[step].keys():
            return 1
        return 0.8 if any(isinstance(fact, float) or fact in self._telling for fact in lost) else 0.3

    def _turn_of_phrase(self, step: Step, other: Step) -> Change | None:
        ours, theirs = self._ours.answered[step].all, self._theirs.answered[other].all
        if bool(ours) != bool(theirs) or _shape(step) != _shape(other):
            return Change(set(), set(), _gave(step), _gave(other))
        our_text, their_text = (str(answer(each))[:10_000].lower() for each in (step, other))
        turned = (set(_NEGATED.findall(our_text)) ^ set(_NEGATED.findall(their_text))) & ours & theirs
        if turned or bool(_REFUSAL.search(our_text)) != bool(_REFUSAL.search(their_text)):
            return Change(set(), set(), _gave(step), _gave(other), 0.8)
        return None

    def _actions(self, step: Step, other: Step) -> Change | None:
        ours, theirs = self._graphs
        our_calls, their_calls = (each.reply.tool_calls if each.reply else () for each in (step, other))
        new = [call for call in our_calls if self._action(ours, call) not in self._their_actions]
        missing = [call for call in their_calls if self._action(theirs, call) not in self._our_actions]
        if not new and not missing:
            return None
        gained, lost = (self._ours.reader.read([call.arguments for call in calls]).all for calls in (new, missing))
        now = f"called {_spell(new[0])}" if new else f"did not call {missing[0].name}"
        return Change(gained - lost, lost - gained, now, f"called {_spell(missing[0])}" if missing else "did not")

    def _action(self, graph: Graph, call: ToolCall) -> Hashable:
        facts = graph.content.reader.read(call.arguments)
        fields = frozenset(pair for pair in facts.fields if not is_random(pair[1]))
        return call.name, fields, frozenset(self._meant(facts) - facts.firm)

    def _meant(self, facts: Facts, choices: frozenset[str] = frozenset()) -> set[Fact]:
        fields = {fact for key, fact in facts.fields if key not in PROSE_FIELDS}
        return _steady(
            {
                fact
                for fact in facts.all
                if facts.weight(fact) >= 0.9
                or fact in fields
                or fact in self._telling
                or fact in choices
                or len(facts.all) == 1
                or (fact in facts.names and fact in self._unshared)
            }
        )


def _moved(ours: Facts, theirs: Facts) -> tuple[set[Fact], set[Fact]]:
    """The same values in other fields, or a flag that has turned."""
    gained, lost = (
        {
            f"{key}={fact:.15g}" if isinstance(fact, float) else f"{key}={fact}"
            for key, fact in pairs
            if _is_keyed(key, fact)
        }
        for pairs in (ours.fields - theirs.fields, theirs.fields - ours.fields)
    )
    return (set(gained), set(lost)) if gained and lost else (set(), set())


def _is_keyed(key: str, fact: Fact) -> bool:
    return fact in ("true", "false") or (key not in PROSE_FIELDS and not is_random(fact))


def _steady(facts: set[Fact]) -> set[Fact]:
    return {fact for fact in facts if not is_random(fact)}


def _in_fields(graph: Graph) -> set[Fact]:
    content = graph.content
    found: set[Fact] = {step.name.lower() for step in content.steps}
    for step in content.steps:
        if step.kind in ("tool", "http"):
            found |= content.asked[step].firm | content.answered[step].firm
    return found


def _everything(graph: Graph) -> set[Fact]:
    return set().union(
        *(facts.all for side in (graph.content.asked, graph.content.answered) for facts in side.values())
    )


@cache
def _choices(prompt: str) -> frozenset[str]:
    """The labels that a prompt lists, as in "answer billing, delivery or other"."""
    lists = (found for found in _CHOICES.findall(prompt[:10_000]) if re.search(r" or |[|/]|,.*,", found))
    return frozenset(word for found in lists for word in re.findall(r"\w+", found.lower()))


def _shape(step: Step) -> object:
    result = answer(step)
    if step.kind == "llm":  # whether it is JSON, which code will go on to parse
        return isinstance(result, str) and result.strip()[:1] + result.strip()[-1:] in ("{}", "[]")
    return (type(result), result.keys() if isinstance(result, dict) else None) if step.kind == "tool" else None


def _fate(step: Step) -> str | None:
    if step.error and step.status == "error":
        return f"failed with {step.error.type}"
    if step.finish_reason in ("length", "max_tokens", "max_output_tokens"):
        return "was cut short"
    return {"cancelled": "was cancelled", "unfinished": "never finished"}.get(step.status)


def _verb(step: Step) -> str:
    return {"llm": "said", "send": "sent", "receive": "received"}.get(step.kind, "returned")


def _gave(step: Step) -> str:
    return f"{_verb(step)} {brief(answer(step))}"


def _spell(call: ToolCall) -> str:
    return f"{call.name} with {brief(call.arguments, 100)}"
