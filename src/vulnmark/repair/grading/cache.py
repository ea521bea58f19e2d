"""Test results kept by content, so that the same tests never run twice over the same code."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from vulnmark.durable import write_atomically
from vulnmark.sandbox.contract import digest_of
from vulnmark.tasks.build import BuiltTask
from vulnmark.tasks.workspace import Edits
from vulnmark.version import __version__

_StoredT = TypeVar("_StoredT", bound=BaseModel)


class GradeCache:
    """For one built task."""

    def __init__(self, built: BuiltTask) -> None:
        self._built = built
        self._in_making: dict[Path, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def kept(
        self,
        kind: type[_StoredT],
        edits: Edits,
        make: Callable[[], Awaitable[_StoredT]],
        worth_keeping: Callable[[_StoredT], bool],
    ) -> _StoredT:
        key = digest_of(__version__, self._built.environment.digest, self._built.task.digest, edits)
        path = self._built.cache / "grades" / f"{kind.__name__.lower()}-{key}.json"
        async with self._in_making[path]:
            try:
                return kind.model_validate_json(path.read_bytes())
            except (FileNotFoundError, ValidationError):
                made = await make()
            if worth_keeping(made):
                await asyncio.to_thread(write_atomically, path, made.model_dump_json())
            return made
