"""The limits on one attempt's time and cost, whichever agent makes it."""

from collections.abc import Sequence
from dataclasses import dataclass

from vulnmark.models.messages import Call, ModelError


@dataclass(frozen=True)
class AttemptLimits:
    seconds: float | None = None
    """Waits for a rate limit, a retry or the budget do not count."""
    cost_usd: float | None = None

    def seconds_left(self, used: float) -> float | None:
        return None if self.seconds is None else max(0.0, self.seconds - used)

    def is_spent_by(self, calls: Sequence[Call]) -> bool:
        """Raises `ModelError` if there is a limit, and a call's cost is unknown."""
        if self.cost_usd is None:
            return False
        if any(call.cost_usd is None and not call.was_turned_away for call in calls):
            raise ModelError(
                "a call's cost is unknown, so --max-attempt-cost cannot hold. Give --price.", "unpriced"
            )
        return round(sum(call.cost_usd or 0 for call in calls), 9) >= self.cost_usd
