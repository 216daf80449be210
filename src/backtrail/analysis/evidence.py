"""One reason to suspect one step."""

from typing import NamedTuple

from backtrail.model.step import Step


class Evidence(NamedTuple):
    step: Step
    detector: str
    strength: float  # from 0 to 1: how far this alone would go to convict
    message: str
