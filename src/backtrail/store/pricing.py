"""Put a cost on each model call."""

from backtrail.model.run import Run
from backtrail.wire.prices import cost


def priced(run: Run) -> Run:
    for step in run.steps:
        if step.tokens and step.model:
            step.cost = cost(step.model, step.tokens, step.start)
    return run
