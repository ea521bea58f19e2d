"""Give each call of the API a blocking form and an async one."""

import asyncio
import inspect
from collections.abc import Callable, Coroutine, Iterable
from functools import wraps
from typing import Any, ParamSpec, TypeVar, get_args

from vulnmark.errors import UsageError, nearest
from vulnmark.runs.scheduler import run_blocking

P = ParamSpec("P")
T = TypeVar("T")
_Async = Callable[P, Coroutine[Any, Any, T]]


def of_async(function: _Async[P, T]) -> tuple[Callable[P, T], _Async[P, T]]:
    @wraps(function)
    async def awaited(*args: P.args, **kwargs: P.kwargs) -> T:
        _check_keywords(function, kwargs)
        return await function(*args, **kwargs)

    @wraps(function)
    def blocking(*args: P.args, **kwargs: P.kwargs) -> T:
        return run_blocking(awaited(*args, **kwargs))

    return blocking, awaited


def of_blocking(function: Callable[P, T]) -> tuple[Callable[P, T], _Async[P, T]]:
    @wraps(function)
    def blocking(*args: P.args, **kwargs: P.kwargs) -> T:
        _check_keywords(function, kwargs)
        return function(*args, **kwargs)

    @wraps(function)
    async def awaited(*args: P.args, **kwargs: P.kwargs) -> T:
        return await asyncio.to_thread(blocking, *args, **kwargs)

    return blocking, awaited


def _check_keywords(function: Callable[..., object], given: Iterable[str]) -> None:
    """Python lets any name into `**keywords`. A mistyped `max_cost` must not mean no limit."""
    known: list[str] = []
    for name, parameter in inspect.signature(function).parameters.items():
        is_group = parameter.kind is parameter.VAR_KEYWORD
        known += get_args(parameter.annotation)[0].__annotations__ if is_group else [name]
    for name in given:
        if name not in known:
            raise UsageError(f"{function.__name__}() takes no {name}.{nearest(name, known)}")
