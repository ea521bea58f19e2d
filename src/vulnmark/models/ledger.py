"""What the models of one run share: how calls are made, who is billed, and what the user was told."""

from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import Protocol

from vulnmark.models.messages import Request
from vulnmark.models.secrets import Scrubber


@dataclass(frozen=True)
class CallPolicy:
    timeout_s: float = 600.0
    retries: int = 3
    provider_concurrency: int | None = None
    """Requests in flight per provider. None adapts to rate limits, from `starting_concurrency`."""
    starting_concurrency: int = 1
    first_backoff_s: float = 1.0
    """The wait before the first retry, which doubles with each further one."""


@dataclass
class Bill:
    """What one try cost. The model fills it in."""

    cost_usd: float | None = None
    """None if nothing is known to have been billed."""
    timed_out: bool = False
    """The provider may have finished the reply, and billed it, after we stopped waiting."""


class Meter(Protocol):
    @property
    def limit(self) -> float | None:
        """The budget in US dollars, if there is one."""

    def charging(self, model: str, request: Request) -> AbstractAsyncContextManager[Bill]:
        """Wraps each try. Entering may wait for money to come free, or raise `OutOfBudget`."""


class Ledger:
    def __init__(
        self, policy: CallPolicy, meter: Meter, scrubber: Scrubber, notify: Callable[[str], None]
    ) -> None:
        self.policy = policy
        self.meter = meter
        self.scrubber = scrubber
        self._notify = notify
        self._announced: set[str] = set()

    def announce(self, line: str) -> None:
        if line not in self._announced:
            self._announced.add(line)
            self._notify(self.scrubber.message(line))

    def announce_unknown_price(self, spec: str) -> None:
        if self.meter.limit is not None:
            self.announce(f"{spec}: the price is unknown, so its calls do not count towards --max-cost.")
