import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from backtrail.model.conversation import Usage
from backtrail.wire import prices

HOUR = 490_000
COUNTS = st.integers(0, prices.BELOW_ANY_TIER // 3)


@pytest.mark.parametrize("model", ["gpt-4o-mini", "claude-sonnet-4-5", "gemini-2.5-pro", "deepseek-chat"])
@settings(max_examples=20)
@given(COUNTS, COUNTS, COUNTS, COUNTS)
def test_rates_give_what_the_price_list_gives(model, fresh, output, read, written):
    tokens = Usage(fresh + read + written, output, read, written)
    assert prices.rates(model, HOUR).cost(tokens) == pytest.approx(prices.cost(model, tokens, HOUR))


def test_an_unknown_model_has_no_price():
    assert prices.rates("our-own-model", HOUR) is None
