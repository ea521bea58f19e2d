"""Errors that are shown to the user as a message, with no traceback."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class VulnmarkError(Exception):
    """Bad input or a broken set-up. The message names the file, the place and the cause."""


class UsageError(VulnmarkError):
    """Flags that contradict each other."""


class Interrupted(BaseException):
    """A signal stopped the run. Finished work is on disk."""

    def __init__(self, signal_number: int) -> None:
        super().__init__(signal_number)
        self.exit_code = 128 + signal_number


@contextmanager
def needs_extra(extra: str, feature: str) -> Iterator[None]:
    """Wrap the imports of an optional dependency, so that a missing one names its remedy."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise VulnmarkError(
            f"{feature} needs the '{extra}' extra ({error.name} is missing). "
            f"Install it from your clone of vulnmark: pip install '.[{extra}]'"
        ) from error


def nearest(word: str, known: Iterable[str]) -> str:
    """The end of a message about a mistyped word. Empty if nothing is near it."""
    return "".join(f" Did you mean {match}?" for match in get_close_matches(word.lower(), list(known), 1))
