"""A model that the user wrote, or a baseline, held to the same contract as the others."""

import asyncio
import time

from vulnmark.models.ledger import Bill, Ledger
from vulnmark.models.messages import Model, ModelError, ModelStopped, Reply, Request
from vulnmark.models.names import is_baseline


class CustomModel:
    """Timed and billed, but not retried: only its author knows which of its failures pass."""

    def __init__(self, name: str, model: Model, ledger: Ledger) -> None:
        self._name = name
        self._model = model
        self._ledger = ledger
        self._stopped: ModelStopped | None = None

    async def generate(self, request: Request) -> Reply:
        if self._stopped:
            raise ModelStopped(str(self._stopped), self._stopped.kind)
        async with self._ledger.meter.charging(self._name, request) as bill:
            return await self._try(request, bill)

    async def _try(self, request: Request, bill: Bill) -> Reply:
        started = time.perf_counter()
        deadline = asyncio.timeout(self._ledger.policy.timeout_s)
        try:
            async with deadline:
                reply: object = await self._model.generate(request)
            if not isinstance(reply, Reply):
                raise TypeError(f"generate() returned {type(reply).__name__}, not a Reply")
            reply = self._ledger.scrubber.reply(reply)
        except Exception as error:
            bill.timed_out = deadline.expired()
            raise self._as_model_error(error, deadline.expired()) from error
        bill.cost_usd = reply.call.cost_usd
        if reply.call.cost_usd is None and not is_baseline(self._name):
            self._ledger.announce_unknown_price(self._name)
        latency_s = reply.call.latency_s or round(time.perf_counter() - started, 4)
        return reply.model_copy(update={"call": reply.call.model_copy(update={"latency_s": latency_s})})

    def _as_model_error(self, error: Exception, timed_out: bool) -> ModelError:
        scrub = self._ledger.scrubber.message
        if timed_out:
            return ModelError(f"no reply within {self._ledger.policy.timeout_s:g} s", "timeout")
        if isinstance(error, ModelStopped):
            if not self._stopped:
                self._ledger.announce(f"{self._name} is stopped: {error}")
            self._stopped = ModelStopped(scrub(str(error)), error.kind)
            return self._stopped
        if isinstance(error, ModelError):
            return ModelError(scrub(str(error)), error.kind)
        return ModelError(scrub(f"{type(error).__name__}: {error}"))
