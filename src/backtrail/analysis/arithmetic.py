"""Whether a figure could have been worked out from others."""

from collections.abc import Iterable, Iterator
from itertools import permutations

from backtrail.analysis.facts import Fact

# With more figures than these, some sum would fit by chance.
MOST_FOR_ONE_STEP = 20
MOST_FOR_TWO_STEPS = 8


def follows(fact: Fact, known: Iterable[Fact]) -> bool:
    """Whether rounding, or a step or two of arithmetic, gives `fact` from the latest of the `known` figures."""
    if not isinstance(fact, float):
        return False
    figures = [each for each in known if isinstance(each, float)][-MOST_FOR_ONE_STEP:]
    decimals = len(f"{fact:.15g}".partition(".")[2])
    rounding = 0.51 * 10 ** -max(decimals, 2 if abs(fact) < 100 else 0)
    if any(abs(result - fact) <= rounding for result in _one_step(figures)):
        return True
    return len(figures) <= MOST_FOR_TWO_STEPS and any(abs(result - fact) < 0.0051 for result in _two_steps(figures))


def _one_step(figures: list[float]) -> Iterator[float]:
    yield sum(figures)
    for a in figures:
        yield from (a, a * 100, a / 100)
    for a, b in permutations(figures, 2):
        yield from (a + b, a - b, a * b, a * b / 100, a * (1 + b / 100), a * (1 - b / 100), a / b if b else a)
        if 0 < b < 1:
            yield from (a * (1 + b), a * (1 - b))


def _two_steps(figures: list[float]) -> Iterator[float]:
    for a, b, c in permutations(figures, 3):
        yield from (a + b * c, (a + b) * c, (a - b) * c, a + b + c, a + b - c, a - b - c, a * b * c)
