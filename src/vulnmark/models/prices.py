"""What tokens cost, by the user's price or else the offline table of genai-prices."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache
from types import MappingProxyType
from typing import TYPE_CHECKING

from vulnmark.errors import VulnmarkError
from vulnmark.models.messages import Usage
from vulnmark.models.routing import split_spec

if TYPE_CHECKING:
    from genai_prices.types import ModelPrice


@dataclass(frozen=True)
class UserPrice:
    """Dollars for a million tokens. Cached tokens cost as much as other input."""

    input: float
    output: float


FREE = UserPrice(0.0, 0.0)


def cost_of(usage: Usage, price: "UserPrice | ModelPrice | None") -> float | None:
    """The dollars that one call cost. None if there is no price, or its tokens were not counted."""
    if isinstance(price, UserPrice) and price == FREE:
        return 0.0
    # No prompt has no tokens, so a zero comes from a server that does not count.
    if price is None or not usage.input_tokens or usage.output_tokens is None:
        return None
    if isinstance(price, UserPrice):
        return (usage.input_tokens * price.input + usage.output_tokens * price.output) / 1e6
    import genai_prices

    read, for_an_hour = usage.cached_input_tokens or 0, usage.cache_write_1h_tokens or 0
    # Some gateways leave a part out of its total, which the library would refuse.
    written = max(usage.cache_write_tokens or 0, for_an_hour)
    counts = genai_prices.Usage(
        input_tokens=max(usage.input_tokens, read + written),
        output_tokens=usage.output_tokens,
        cache_read_tokens=read,
        cache_write_tokens=written,
        cache_write_1h_tokens=for_an_hour,
    )
    return float(price.calc_price(counts)["total_price"])


def estimate_cost(
    spec: str, input_tokens: int, output_tokens: int, prices: Mapping[str, UserPrice] = MappingProxyType({})
) -> float | None:
    """The cost of that many tokens over many calls, so at the rates for short prompts. None is unknown."""
    price = prices.get(spec) or _short_prompt_price(spec)
    return (input_tokens * price.input + output_tokens * price.output) / 1e6 if price else None


@lru_cache(maxsize=1024)
def _short_prompt_price(spec: str) -> UserPrice | None:
    try:
        price = find_price(*split_spec(spec))
    except VulnmarkError:
        return None
    if price is None or isinstance(price, UserPrice):
        return price
    each = price.calc_price(Usage(input_tokens=1, output_tokens=1))
    return UserPrice(float(each["input_price"] * 10**6), float(each["output_price"] * 10**6))


@lru_cache(maxsize=1024)
def find_price(provider: str, model: str) -> "UserPrice | ModelPrice | None":
    if provider == "local":
        return FREE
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
