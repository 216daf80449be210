"""Say the same facts in other words each time, as a real model does."""

import random

OPENINGS = ["", "Sure! ", "Certainly. ", "Here is what I found: ", "Okay, so ", "Thanks for waiting. ", "Summary:\n1. "]
CLOSINGS = ["", " Hope that helps!", " Let me know if you need more.", " That is all 3 points covered.", " No problem."]


class Rewording:
    def __init__(self, seed):
        self._chance = random.Random(seed)

    def __call__(self, *phrasings):
        """One of the phrasings, between words that say nothing."""
        return "".join(map(self._chance.choice, (OPENINGS, phrasings, CLOSINGS)))

    def figure(self, number):
        return self._chance.choice(["{:g}", "{:.2f}", "{:,.2f}"]).format(number)

    def shuffled(self, items):
        return self._chance.sample(items, len(items))
