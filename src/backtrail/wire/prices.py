"""What a call cost, by the price list that ships in genai-prices. Nothing is fetched."""

from datetime import UTC, datetime
from typing import NamedTuple

from backtrail.model.conversation import Usage

HOUR = 3600 * 10**9  # some prices change with the time of day
BELOW_ANY_TIER = 30_000  # input tokens; a longer prompt may cost more a token


class Rates(NamedTuple):
    """US dollars. Asking the price list takes a hundred times as long as this sum."""

    request: float
    fresh: float
    output: float
    cache_read: float
    cache_write: float

    def cost(self, tokens: Usage) -> float:
        fresh = max(tokens.input - tokens.cache_read - tokens.cache_write, 0)
        cached = tokens.cache_read * self.cache_read + tokens.cache_write * self.cache_write
        return round(self.request + fresh * self.fresh + tokens.output * self.output + cached, 12)


def rates(model: str, hour: int) -> Rates | None:
    """None for a model that the list doesn't have."""
    request = cost(model, Usage(), hour)
    if request is None:
        return None
    one_of_each = Usage(1), Usage(0, 1), Usage(1, cache_read=1), Usage(1, cache_write=1)
    return Rates(request, *((cost(model, token, hour) or 0) - request for token in one_of_each))


def cost(model: str, tokens: Usage, hour: int) -> float | None:
    import genai_prices  # slow to import

    try:
        usage = genai_prices.Usage(
            input_tokens=tokens.input,
            output_tokens=tokens.output,
            cache_read_tokens=tokens.cache_read,
            cache_write_tokens=tokens.cache_write,
        )
        price = genai_prices.calc_price(usage, model, genai_request_timestamp=datetime.fromtimestamp(hour * 3600, UTC))
    except (LookupError, ValueError):
        return None
    return float(price.total_price)
