"""The flags that commands share, and how flags become keywords of the API."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, is_dataclass
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from vulnmark.runs.options import RunOptions

AllowPaths = Annotated[Sequence[Path], Parameter(name="--allow-path", show_default=False)]
Prices = Annotated[tuple[str, ...], Parameter(name="--price", show_default=False)]
SEVERAL = Parameter(consume_multiple=True, show_default=False)


@Parameter(name="*", group="Model calls")
@dataclass(frozen=True)
class ModelFlags:
    temperature: float = RunOptions.temperature
    """Sampling temperature. A model that rejects it runs without."""
    max_tokens: int | None = RunOptions.max_tokens
    """Cap on the tokens of one reply, reasoning included."""
    reasoning_effort: str | None = RunOptions.reasoning_effort
    """How hard a reasoning model thinks, in the provider's words, such as low, medium or high."""
    timeout: float = RunOptions.timeout
    """Seconds to wait for one reply."""
    retries: int = RunOptions.retries
    """Further tries after a passing failure."""
    provider_concurrency: str = "auto"
    """Requests in flight per provider: a number, or auto to adapt to rate limits."""
    max_cost: float | None = RunOptions.max_cost
    """The budget in US dollars. Work that it cannot pay for is not started, and the run can be resumed."""
    prices: Prices = ()
    """MODEL=INPUT,OUTPUT: a model's price, in US dollars a million tokens. Repeatable."""


@Parameter(name="*", group="Contestant")
@dataclass(frozen=True)
class ContestantFlags:
    name: str | None = None
    """What reports call this model with these settings. It needs a single -m."""
    system_prompt: Path | None = None
    """A file whose text is the system prompt. In repair it replaces the agent's own."""


def keywords_of(flags: Mapping[str, Any], *own: str) -> dict[str, Any]:
    """A command's `locals()`, less those that it handles itself, as keywords for its call of the API."""
    keywords: dict[str, Any] = {}
    for name, value in flags.items():
        if name not in own:
            keywords |= vars(value) if is_dataclass(value) else {name: value}
    return keywords
