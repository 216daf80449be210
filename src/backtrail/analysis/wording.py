"""Put values into sentences."""

import json
from collections.abc import Iterable

from backtrail.analysis.facts import Fact, spell
from backtrail.model.values import Value


def brief(value: Value, width: int = 80) -> str:
    text = json.dumps(value[: 2 * width] if isinstance(value, str) else value, ensure_ascii=False, default=repr)
    return text if len(text) <= width else text[: width - 1] + "…"


def listed(facts: Iterable[Fact], most: int = 3) -> str:
    ordered = sorted(facts, key=lambda fact: (isinstance(fact, str), fact))
    return series([spell(fact)[:60] for fact in ordered[:most]] + ["more"] * (len(ordered) > most))


def series(parts: list[str]) -> str:
    return " and ".join(filter(None, (", ".join(parts[:-1]), *parts[-1:])))
