"""What a call cost, by the price list that ships in genai-prices. Nothing is fetched."""

from datetime import UTC, datetime
from functools import cache

from backtrail.model.conversation import Usage


def cost(model: str, tokens: Usage, time: int) -> float | None:
    """US dollars at the prices of the day of `time`, or None for a model that the list doesn't have."""
    return _cost(model, tokens, time // (3600 * 10**9)) if _is_listed(model) else None


@cache
def _is_listed(model: str) -> bool:
    return _cost(model, Usage(), 0) is not None


def _cost(model: str, tokens: Usage, hour: int) -> float | None:
    import genai_prices  # slow to import, and most commands need no price

    usage = genai_prices.Usage(
        input_tokens=tokens.input,
        output_tokens=tokens.output,
        cache_read_tokens=tokens.cache_read,
        cache_write_tokens=tokens.cache_write,
    )
    try:
        price = genai_prices.calc_price(usage, model, genai_request_timestamp=datetime.fromtimestamp(hour * 3600, UTC))
    except (LookupError, ValueError):
        return None
    return float(price.total_price)
