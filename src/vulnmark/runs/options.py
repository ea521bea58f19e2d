"""The options of every run that calls models. The command line and the API both check them here."""

import re
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from numbers import Real
from pathlib import Path
from typing import TypedDict, TypeVar, cast

from vulnmark.errors import UsageError
from vulnmark.files import StrPath
from vulnmark.models.ledger import CallPolicy
from vulnmark.models.messages import Settings
from vulnmark.models.prices import UserPrice

ItemT = TypeVar("ItemT", bound=StrPath)
ChoiceT = TypeVar("ChoiceT", bound=str)


class RunKeywords(TypedDict, total=False):
    """`RunOptions`, as the API's functions take them."""

    temperature: float
    max_tokens: int | None
    reasoning_effort: str | None
    timeout: float
    retries: int
    provider_concurrency: int | str
    max_cost: float | None
    prices: Sequence[str]
    workers: int
    repeats: int


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    temperature: float = 0.0
    max_tokens: int | None = None
    reasoning_effort: str | None = None
    timeout: float = 600.0
    retries: int = 3
    provider_concurrency: int | str = "auto"
    max_cost: float | None = None
    prices: Sequence[str] = ()
    """Each is MODEL=INPUT,OUTPUT, in US dollars a million tokens."""
    workers: int = 4
    repeats: int = 1

    def __post_init__(self) -> None:
        check_number("temperature", self.temperature, 0, 2)
        check_number("timeout", self.timeout, 0.001)
        check_count("retries", self.retries, 0)
        check_count("repeats", self.repeats)
        if self.max_tokens is not None:
            check_count("max-tokens", self.max_tokens)
        if self.max_cost is not None:
            check_number("max-cost", self.max_cost, 0)
        object.__setattr__(self, "workers", worker_count(self.workers))
        self.policy  # noqa: B018

    @cached_property
    def settings(self) -> Settings:
        effort = str(self.reasoning_effort or "").strip().lower()
        return Settings(float(self.temperature), self.max_tokens, effort or None)

    @cached_property
    def policy(self) -> CallPolicy:
        width = str(self.provider_concurrency).strip().lower()
        fixed = int(width) if width.isdecimal() else None
        if not fixed and width != "auto":
            raise UsageError("--provider-concurrency takes auto or a whole number from 1 up.")
        return CallPolicy(
            self.timeout, self.retries, fixed, self.workers, prices=dict(map(_price, as_list(self.prices)))
        )


def _price(given: str) -> tuple[str, UserPrice]:
    model, _, rates = str(given).rpartition("=")
    found = re.fullmatch(r"\s*\$?(\d*\.?\d+)\s*[,/:]\s*\$?(\d*\.?\d+)\s*", rates)
    if not (found and model.strip()):
        raise UsageError(
            f"--price takes MODEL=INPUT,OUTPUT in dollars a million tokens, as in a/b=0.5,2, not {given!r}."
        )
    return model.strip(), UserPrice(float(found[1]), float(found[2]))


def check_number(flag: str, value: object, lowest: float, highest: float = sys.float_info.max) -> None:
    if isinstance(value, bool) or not (isinstance(value, Real) and lowest <= float(value) <= highest):
        limit = f"to {highest:g}" if highest < sys.float_info.max else "up"
        raise UsageError(f"--{flag} takes a number from {lowest:g} {limit}, not {value!r}.")


def check_count(flag: str, value: object, lowest: int = 1) -> None:
    if type(value) is not int or value < lowest:
        raise UsageError(f"--{flag} takes a whole number from {lowest} up, not {value!r}.")


def check_rate(value: float | None) -> None:
    if value is not None and not (isinstance(value, int | float) and 0 <= value <= 1):
        raise UsageError("--fail-under takes a rate from 0 to 1, such as 0.8 for 80%.")


def one_of(flag: str, value: object, choices: Iterable[ChoiceT]) -> ChoiceT:
    """The choice that `value` names, in any letter case."""
    by_name = {choice.lower(): choice for choice in choices}
    if chosen := by_name.get(str(value).strip().lower()):
        return chosen
    raise UsageError(f"--{flag} takes {', '.join(by_name.values())}, not {value!r}.")


def day_of(flag: str, value: date | str | None) -> date | None:
    try:
        return None if value is None else date.fromisoformat(str(value).strip()[:10])
    except ValueError:
        raise UsageError(f"--{flag} takes a day as YYYY-MM-DD, not {value!r}.") from None


def path_or_none(path: StrPath | None) -> Path | None:
    return None if path is None else Path(path)


def worker_count(workers: int) -> int:
    """Under 1 acts as 1, as in secure-code-bench."""
    if type(workers) is not int:
        raise UsageError(f"--workers takes a whole number, not {workers!r}.")
    return max(1, workers)


def as_list(given: ItemT | Iterable[ItemT]) -> list[ItemT]:
    """One name or path may stand for a list of one."""
    is_many = isinstance(given, Iterable) and not isinstance(given, str)
    return list(cast(Iterable[ItemT], given)) if is_many else [cast(ItemT, given)]


def model_names(models: str | Iterable[str]) -> list[str]:
    names = list(dict.fromkeys(str(name).strip() for name in as_list(models)))
    if not names or "" in names:
        raise UsageError("Name at least one model with --model. A name cannot be empty.")
    for name in names:
        if "," in name:
            raise UsageError(f"{name} is not one model. Give each a flag of its own: -m FIRST -m SECOND")
    return names
