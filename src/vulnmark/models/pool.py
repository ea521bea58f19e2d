"""The models of one run, sharing each provider's limit and one budget."""

from collections.abc import Callable, Iterable, Mapping
from types import MappingProxyType
from typing import Self

from vulnmark.models.custom import CustomModel
from vulnmark.models.environment import load_environment
from vulnmark.models.ledger import CallPolicy, Ledger, Meter
from vulnmark.models.limiter import Limiter
from vulnmark.models.messages import Model
from vulnmark.models.prices import find_price
from vulnmark.models.routed import RoutedModel
from vulnmark.models.routing import DEFAULT_BASE_URLS, Route, key_variable, resolve
from vulnmark.models.secrets import Scrubber


class ModelPool:
    """An async context manager. Names in `custom` win over routing."""

    def __init__(
        self,
        policy: CallPolicy,
        meter: Meter,
        notify: Callable[[str], None],
        custom: Mapping[str, Model] = MappingProxyType({}),
    ) -> None:
        self._environment = load_environment()
        keys = (self._environment.get(key_variable(provider), "") for provider in DEFAULT_BASE_URLS)
        self._ledger = Ledger(policy, meter, Scrubber(keys), notify)
        self._custom = {name: CustomModel(name, model, self._ledger) for name, model in custom.items()}
        self._routed: dict[str, RoutedModel] = {}
        fixed = policy.provider_concurrency
        self._limiters = {
            provider: Limiter(fixed or policy.starting_concurrency, adapts=fixed is None)
            for provider in DEFAULT_BASE_URLS
        }

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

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
