"""Processes on different machines disagree on the time. Shift each, so that no step comes before its cause."""

from collections import defaultdict
from collections.abc import Iterable

MOST_ROUNDS = 20  # each settles one more hop

Moment = tuple[int, int]  # a process, and a time by its clock


def offsets(orderings: Iterable[tuple[Moment, Moment]]) -> dict[int, int]:
    """The least to add to each process's times, for the first of each pair to come before the second."""
    needed: dict[tuple[int, int], int] = {}
    for (cause, before), (effect, after) in orderings:
        if cause != effect:
            needed[cause, effect] = max(needed.get((cause, effect), -(1 << 63)), before - after + 1)
    shifts: dict[int, int] = defaultdict(int)
    for _ in range(MOST_ROUNDS):
        is_settled = True
        for (cause, effect), lead in needed.items():
            if shifts[effect] < shifts[cause] + lead:
                shifts[effect], is_settled = shifts[cause] + lead, False
        if is_settled:
            break
    return {process: shift for process, shift in shifts.items() if shift}
