"""How a run tells its caller what it is doing."""

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

_log = logging.getLogger("vulnmark")

Advance = Callable[[str], None]
"""Counts one piece of work as done. The line says which, and how it went."""


class Progress:
    """Sends notices to the `vulnmark` logger, and shows nothing else. Subclass it to show more."""

    def notice(self, line: str) -> None:
        """Something that the user should read now."""
        _log.warning("%s", line)

    @contextmanager
    def stage(self, label: str, total: int) -> Iterator[Advance]:
        """Open while `total` pieces of work are done."""
        yield lambda line: _log.debug("%s: %s", label, line)


LOG_ONLY = Progress()


def some(names: Iterable[str], shown: int = 5) -> str:
    """The first few names, for a line of a message."""
    names = list(names)
    return ", ".join(names[:shown]) + (f" (and {len(names) - shown} more)" if len(names) > shown else "")
