"""A provider's model behind the one retry policy, with its limits and its bill."""

import asyncio
import importlib
import random
import time

from vulnmark.models import names
from vulnmark.models.failures import FATAL, CallFailure
from vulnmark.models.ledger import Bill, Ledger
from vulnmark.models.limiter import Limiter, Slot
from vulnmark.models.messages import Call, ModelError, Reply, Request, ToolResults
from vulnmark.models.prices import cost_of, find_price
from vulnmark.models.protocols.wire import Adapter
from vulnmark.models.routing import Route, key_variable, url_variable

_LONGEST_BACKOFF_S = 30
_LONGEST_SILENT_WAIT_S = 10
_LONGEST_RETRY_AFTER_S = 900


class RoutedModel:
    def __init__(self, route: Route, limiter: Limiter, ledger: Ledger) -> None:
        self._route = route
        self._limiter = limiter
        self._ledger = ledger
        self._policy = ledger.policy
        self._adapter: Adapter | None = None
        self._was_reached = False
        self._paused_until = 0.0
        self._efforts_without_temperature: set[str | None] = set()

    async def close(self) -> None:
        if self._adapter:
            await self._adapter.close()
            self._adapter = None

    async def generate(self, request: Request) -> Reply:
        adapter = self._adapter or await self._open_adapter()
        failures = 0
        while True:
            slot = await self._admit()
            temperature = self._temperature(request)
            try:
                async with self._ledger.meter.charging(self._route.spec, request) as bill:
                    # The model may have been stopped while this call waited for money.
                    self._ledger.raise_if_stopped(self._route.spec)
                    outcome = await self._try(adapter, request, temperature, slot, bill)
            finally:
                self._limiter.release()
            if isinstance(outcome, Reply):
                return outcome
            if temperature is not None and outcome.rejects("temperature"):
                self._efforts_without_temperature.add(request.settings.reasoning_effort)
                continue
            # A 429 that our own search for the limit provoked does not use up a retry.
            provoked = outcome.kind == "rate_limited" and self._limiter.was_too_wide_for(slot)
            failures += not (provoked and self._policy.retries)
            self._raise_if_final(outcome, failures)
            await asyncio.sleep(self._backoff_s(outcome, failures))

    async def _open_adapter(self) -> Adapter:
        """An SDK takes seconds to import, which must not run down the clocks of requests in flight."""
        module = await asyncio.to_thread(
            importlib.import_module, f"vulnmark.models.protocols.{self._route.protocol}"
        )
        self._adapter = self._adapter or module.Adapter(self._route)
        return self._adapter

    async def _admit(self) -> Slot:
        while True:
            self._ledger.raise_if_stopped(self._route.spec)
            if (pause_s := self._paused_until - time.monotonic()) > 0:
                await asyncio.sleep(pause_s)
                continue
            slot = await self._limiter.acquire()
            if self._paused_until <= time.monotonic():
                return slot
            self._limiter.release()

    def _temperature(self, request: Request) -> float | None:
        effort = request.settings.reasoning_effort
        if self._route.takes_temperature(effort) and effort not in self._efforts_without_temperature:
            return request.settings.temperature
        self._ledger.announce(f"{self._route.spec} takes no temperature here, so it runs without.")
        return None

    async def _try(
        self, adapter: Adapter, request: Request, temperature: float | None, slot: Slot, bill: Bill
    ) -> Reply | CallFailure:
        started = time.perf_counter()
        try:
            reply = await self._send(adapter, request, temperature)
            self._limiter.succeeded()
        except CallFailure as failure:
            self._was_reached |= failure.kind != "unreachable"
            if failure.kind == "rate_limited":
                self._limiter.rate_limited(slot)
            if failure.call:
                self._bill(failure.call, bill)
            bill.timed_out = failure.kind == "timeout"
            return failure
        self._was_reached = True
        call = reply.call
        call.route = self._route.provider
        call.latency_s = round(time.perf_counter() - started, 4)
        # Behind an alias or a router, only the reply tells that OpenRouter dropped the temperature.
        dropped = self._route.provider == "openrouter" and not names.takes_temperature(
            call.answered_by or "", request.settings.reasoning_effort
        )
        call.temperature = None if dropped else temperature
        self._bill(call, bill)
        self._warn_if_tools_may_be_lost(request, call)
        return self._ledger.scrubbed_reply(reply)

    def _warn_if_tools_may_be_lost(self, request: Request, call: Call) -> None:
        """A server whose chat template has no place for tools drops them, and reports no error."""
        is_opening = len(request.messages) == 1
        if self._route.provider == "local" and request.tools and is_opening and call.stop == "end":
            self._ledger.announce(
                f"{self._route.spec} answered without calling a tool. If it always does, check that "
                "the server's chat template supports tools before you trust its score."
            )

    async def _send(self, adapter: Adapter, request: Request, temperature: float | None) -> Reply:
        try:
            async with asyncio.timeout(self._policy.timeout_s):
                reply = await adapter.send(request, temperature)
        except TimeoutError:
            raise CallFailure("timeout", f"no reply within {self._policy.timeout_s:g} s") from None
        except CallFailure as failure:
            if failure.kind != "refused" and failure.kind != "context_overflow":
                raise
            if "cyber_policy" in failure.message:
                self._ledger.announce(
                    f"{self._route.spec} refused under OpenAI's cyber_policy. "
                    "If every call is refused, your access may be suspended."
                )
            call = failure.call or Call()
            call.stop, call.stop_detail = failure.kind, self._ledger.scrubbed(failure.message)
            return Reply(call=call)
        is_empty = reply.call.stop == "end" and not reply.text.strip()
        # An agent that has done its work may have nothing to add.
        if is_empty and not any(isinstance(message, ToolResults) for message in request.messages):
            raise CallFailure("empty_reply", "the reply is empty", call=reply.call)
        return reply

    def _bill(self, call: Call, bill: Bill) -> None:
        route = self._route
        if call.cost_usd is None and call.usage.input_tokens:
            price = find_price(route.provider, call.answered_by or route.model)
            price = price or find_price(route.provider, route.model)
            call.cost_usd = cost_of(call.usage, price) if price else None
        bill.cost_usd = call.cost_usd
        if call.cost_usd is None and call.stop not in ("refused", "context_overflow"):
            self._ledger.announce_unknown_price(route.spec)

    def _raise_if_final(self, failure: CallFailure, failures: int) -> None:
        is_last = failures > self._policy.retries or not failure.passing
        spec, message = self._route.spec, self._ledger.scrubbed(failure.message)
        if failure.kind in FATAL or (is_last and not self._was_reached):
            raise self._ledger.stop(spec, f"{_remedy(failure, self._route)} {message}", failure.kind)
        if failure.passing and (failure.retry_after_s or 0) > _LONGEST_RETRY_AFTER_S:
            reason = f"the provider asks to wait {failure.retry_after_s:.0f} s. {message}"
            raise self._ledger.stop(spec, reason, failure.kind)
        if failure.kind == "rate_limited" and failure.retry_after_s:
            self._pause(failure.retry_after_s)
        if is_last:
            raise ModelError(message + (f" (tried {failures} times)" if failures > 1 else ""), failure.kind)

    def _pause(self, seconds: float) -> None:
        """The limit is the model's, so its other calls wait too. Other models go on."""
        now = time.monotonic()
        if seconds > _LONGEST_SILENT_WAIT_S and self._paused_until <= now:
            self._ledger.announce(f"{self._route.spec} is rate limited: waiting {seconds:.0f} s as asked.")
        self._paused_until = max(self._paused_until, now + seconds)

    def _backoff_s(self, failure: CallFailure, failures: int) -> float:
        if failure.retry_after_s is not None:
            return failure.retry_after_s * random.uniform(1, 1.2)
        doubled = self._policy.first_backoff_s * 2.0 ** min(max(failures - 1, 0), 16)
        return min(doubled, _LONGEST_BACKOFF_S) * random.uniform(0.5, 1)


def _remedy(failure: CallFailure, route: Route) -> str:
    key, url = key_variable(route.provider), url_variable(route.provider)
    remedies = {
        "bad_key": f"access was denied; check {key}.",
        "unknown_model": f"{route.provider} does not serve {route.model}; check the name and {url}.",
        "quota_exhausted": f"the {route.provider} account is out of credit or over its limit.",
        "redirected": f"set {url} to the final address.",
    }
    return remedies.get(failure.kind, f"the server cannot be reached; check {url}.")
