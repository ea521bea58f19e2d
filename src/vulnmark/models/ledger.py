"""What the models of one run share: how calls are made, who is billed, and what the user was told."""

import json
from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from typing import Protocol
from urllib.parse import quote

from vulnmark.models.environment import without_credentials
from vulnmark.models.messages import Call, ModelStopped, Reply, Request
from vulnmark.models.prices import UserPrice

_HIDDEN = "[key]"
_MESSAGE_CHARACTERS = 600


@dataclass(frozen=True)
class CallPolicy:
    timeout_s: float = 600.0
    retries: int = 3
    provider_concurrency: int | None = None
    """Requests in flight per provider. None adapts to rate limits, from `starting_concurrency`."""
    starting_concurrency: int = 1
    first_backoff_s: float = 1.0
    """The wait before the first retry, which doubles with each further one."""
    prices: Mapping[str, UserPrice] = field(default_factory=dict)
    """By model spec. They win over the table."""


@dataclass
class Bill:
    """What one try cost. The model fills it in."""

    cost_usd: float | None = None
    """None if nothing is known to have been billed."""
    call: Call | None = None
    """What was charged for, also if its price is unknown."""
    timed_out: bool = False
    """The provider may have finished the reply, and billed it, after we stopped waiting."""


class Meter(Protocol):
    @property
    def limit(self) -> float | None:
        """The budget in US dollars, if there is one."""

    def charging(self, model: str, request: Request) -> AbstractAsyncContextManager[Bill]:
        """Wraps each try. Entering may wait for money to come free, or raise `OutOfBudget`."""


class Ledger:
    """Tells the user each thing once, remembers which models are stopped, and keeps keys out of both."""

    def __init__(
        self, policy: CallPolicy, meter: Meter, keys: Iterable[str], notify: Callable[[str], None]
    ) -> None:
        self.policy = policy
        self.meter = meter
        self._keys = sorted(filter(_is_secret, keys), key=len, reverse=True)
        self._spellings = dict.fromkeys(
            spelling.encode()
            for key in self._keys
            for spelling in (key, json.dumps(key)[1:-1], key.replace("/", "\\/"), quote(key, safe=""))
        )
        self._notify = notify
        self._announced: set[str] = set()
        self._stops: dict[str, tuple[str, str]] = {}

    def announce(self, line: str) -> None:
        if line not in self._announced:
            self._announced.add(line)
            self._notify(self.scrubbed(line))

    def stop(self, spec: str, reason: str, kind: str) -> ModelStopped:
        """Send the model no more calls. Returns the error to raise for the call at hand."""
        if spec not in self._stops:
            self._stops[spec] = reason, kind
            self.announce(f"{spec} is stopped: {reason}")
        return ModelStopped(reason, kind)

    def raise_if_stopped(self, spec: str) -> None:
        if spec in self._stops:
            raise ModelStopped(*self._stops[spec])

    def scrubbed(self, text: str) -> str:
        """One short printable line. It is cut last, so that no part of a key survives the cut."""
        for key in self._keys:
            text = text.replace(key, _HIDDEN)
        line = " ".join(without_credentials(text[: 10 * _MESSAGE_CHARACTERS]).split())
        line = "".join(filter(str.isprintable, line))
        return line if len(line) <= _MESSAGE_CHARACTERS else f"{line[:_MESSAGE_CHARACTERS]}..."

    def scrubbed_bytes(self, content: bytes) -> bytes:
        """JSON or text from a provider, on its way into a sandbox."""
        for spelling in self._spellings:
            content = content.replace(spelling, _HIDDEN.encode())
        return content

    def scrubbed_reply(self, reply: Reply) -> Reply:
        original = scrubbed = reply.model_dump_json()
        for key in self._keys:
            scrubbed = scrubbed.replace(json.dumps(key)[1:-1], _HIDDEN)
        return reply if scrubbed == original else Reply.model_validate_json(scrubbed)


def _is_secret(key: str) -> bool:
    """Local servers take placeholders such as `none` or `password`, which answers may rightly contain."""
    return len(key) >= 16 or (len(key) >= 8 and not key.isalpha())
