"""The flags of every command that calls a model."""

from dataclasses import dataclass

from cyclopts import Parameter

from vulnmark.runs.options import RunOptions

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
    """Start no new work once this many US dollars are spent. The run can be resumed."""
