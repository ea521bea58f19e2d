"""The models of one run, sharing each provider's limit and one budget."""

import asyncio
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from types import MappingProxyType

from vulnmark.models.environment import load_environment
from vulnmark.models.ledger import CallPolicy, Ledger, Meter
from vulnmark.models.limiter import Limiter
from vulnmark.models.messages import Model, ModelError, ModelStopped, Reply, Request
from vulnmark.models.names import is_baseline
from vulnmark.models.prices import find_price
from vulnmark.models.routed import RoutedModel
from vulnmark.models.routing import DEFAULT_BASE_URLS, Route, key_variable, resolve


class ModelPool:
    """Gives the `Model` for a spec. Close it after use. Names in `custom` win over routing."""

    def __init__(
        self,
        policy: CallPolicy,
        meter: Meter,
        notify: Callable[[str], None],
        custom: Mapping[str, Model] = MappingProxyType({}),
    ) -> None:
        self._environment = load_environment()
        keys = (self._environment.get(key_variable(provider), "") for provider in DEFAULT_BASE_URLS)
        self._ledger = Ledger(policy, meter, keys, notify)
        self._custom = {name: CustomModel(name, model, self._ledger) for name, model in custom.items()}
        self._routed: dict[str, RoutedModel] = {}
        fixed = policy.provider_concurrency
        self._limiters = {
            provider: Limiter(fixed or policy.starting_concurrency, adapts=fixed is None)
            for provider in DEFAULT_BASE_URLS
        }

    async def close(self) -> None:
        for model in self._routed.values():
            await model.close()

    def check(self, specs: Iterable[str]) -> None:
        """Raise `VulnmarkError` for what is sure to fail, with no call made."""
        for spec in specs:
            self.get(spec)

    def get(self, spec: str) -> Model:
        if spec in self._custom:
            return self._custom[spec]
        if spec not in self._routed:
            route = resolve(spec, self._environment)
            self._announce(route)
            self._routed[spec] = RoutedModel(route, self._limiters[route.provider], self._ledger)
        return self._routed[spec]

    def _announce(self, route: Route) -> None:
        if route.missing_key:
            self._ledger.announce(
                f"{route.missing_key} is not set, so {route.spec} goes to OpenRouter as {route.model}."
            )
        # OpenRouter reports each call's cost, and needs no table.
        needs_table = self._ledger.meter.limit is not None and route.provider != "openrouter"
        if needs_table and find_price(route.provider, route.model) is None:
            self._ledger.announce_unknown_price(route.spec)


@dataclass(frozen=True)
class CustomModel:
    """A user's own model, or a baseline. It is not retried: only its author knows which failures pass."""

    name: str
    model: Model
    ledger: Ledger

    async def generate(self, request: Request) -> Reply:
        self.ledger.raise_if_stopped(self.name)
        async with self.ledger.meter.charging(self.name, request) as bill:
            started, deadline = time.perf_counter(), asyncio.timeout(self.ledger.policy.timeout_s)
            try:
                async with deadline:
                    reply: object = await self.model.generate(request)
                if not isinstance(reply, Reply):
                    raise TypeError(f"generate() returned {type(reply).__name__}, not a Reply")
                reply = self.ledger.scrubbed_reply(reply)
            except Exception as error:
                bill.timed_out = deadline.expired()
                raise self._as_model_error(error, deadline.expired()) from error
            bill.cost_usd = reply.call.cost_usd
        if reply.call.cost_usd is None and not is_baseline(self.name):
            self.ledger.announce_unknown_price(self.name)
        latency_s = reply.call.latency_s or round(time.perf_counter() - started, 4)
        return reply.model_copy(update={"call": reply.call.model_copy(update={"latency_s": latency_s})})

    def _as_model_error(self, error: Exception, timed_out: bool) -> ModelError:
        if timed_out:
            return ModelError(f"no reply within {self.ledger.policy.timeout_s:g} s", "timeout")
        if isinstance(error, ModelStopped):
            return self.ledger.stop(self.name, self.ledger.scrubbed(str(error)), error.kind)
        if isinstance(error, ModelError):
            return ModelError(self.ledger.scrubbed(str(error)), error.kind)
        return ModelError(self.ledger.scrubbed(f"{type(error).__name__}: {error}"))
