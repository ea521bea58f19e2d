"""What tokens cost, by the offline table of genai-prices."""

from datetime import UTC, datetime
from functools import lru_cache
from typing import TYPE_CHECKING

from vulnmark.errors import VulnmarkError
from vulnmark.models.messages import Usage
from vulnmark.models.routing import split_spec

if TYPE_CHECKING:
    from genai_prices.types import ModelPrice


def cost_of(usage: Usage, price: "ModelPrice") -> float | None:
    """The dollars that one call cost. None if its tokens were not counted."""
    import genai_prices

    # No prompt has no tokens, so a zero comes from a server that does not count.
    if not usage.input_tokens or usage.output_tokens is None:
        return None
    read, written = usage.cached_input_tokens or 0, usage.cache_write_tokens or 0
    counts = genai_prices.Usage(
        # Some gateways leave cached tokens out of the total, which the library would refuse.
        input_tokens=max(usage.input_tokens, read + written),
        output_tokens=usage.output_tokens,
        cache_read_tokens=read,
        cache_write_tokens=written,
    )
    return float(price.calc_price(counts)["total_price"])


def estimate_cost(spec: str, input_tokens: int, output_tokens: int) -> float | None:
    """The cost of that many tokens over many calls, so at the rates for short prompts. None is unknown."""
    try:
        price = find_price(*split_spec(spec))
    except VulnmarkError:
        return None
    if price is None:
        return None
    each = price.calc_price(Usage(input_tokens=1, output_tokens=1))
    return float(input_tokens * each["input_price"] + output_tokens * each["output_price"])


@lru_cache(maxsize=1024)
def find_price(provider: str, model: str) -> "ModelPrice | None":
    if provider == "local":
        return None
    # The table takes a while to import, which a run that is told its costs need not pay.
    from genai_prices.data_snapshot import get_snapshot

    try:
        price = (
            get_snapshot().find_provider_model(model, None, provider, None)[1].get_prices(datetime.now(UTC))
        )
        if price.input_mtok is not None and price.output_mtok is not None:
            return price
    except LookupError:
        pass
    vendor, _, name = model.partition("/")
    # A suffix such as `:free` changes the price, so the vendor's own is no guide to it.
    return find_price(vendor, name) if provider == "openrouter" and name and ":" not in name else None
