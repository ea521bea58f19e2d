"""What a run has spent, and whether it may spend more."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from vulnmark.models.ledger import Bill
from vulnmark.models.messages import OutOfBudget, Request
from vulnmark.models.names import is_baseline


class Budget:
    """The `Meter` of every model in a run. `limit` is in US dollars, and None is no limit."""

    def __init__(self, limit: float | None = None) -> None:
        self.limit = limit
        self.spent_usd = 0.0

    @property
    def is_spent(self) -> bool:
        return self.limit is not None and self.spent_usd >= self.limit

    @asynccontextmanager
    async def charging(self, model: str, request: Request) -> AsyncIterator[Bill]:
        if self.is_spent and not is_baseline(model):
            raise OutOfBudget
        bill = Bill()
        try:
            yield bill
        finally:
            self.spent_usd += bill.cost_usd or 0.0
