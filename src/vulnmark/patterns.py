"""Search with a suite's or a model's pattern within bounds of time and memory."""

import asyncio
import re
from functools import lru_cache

import regex

from vulnmark.limits import PATTERN_SECONDS

_QUICK_SECONDS = 0.02
# `regex` writes out each required repeat when it compiles, and compiling has no timeout.
_MAX_UNROLLED = 100_000
_TOKEN = re.compile(
    r"\\[NpP]\{[^{}]*\}|\\.|(?P<set>\[\^?+\]?+(?:\\.|[^\]\\])*+\])|\{(?P<least>\d*+)(?:,\d*)?\}|.", re.DOTALL
)


class PatternError(Exception):
    pass


@lru_cache(maxsize=4096)
def compile_pattern(pattern: str, case_sensitive: bool) -> regex.Pattern[str]:
    """It reads `pattern` as Python's `re` would."""
    if is_too_large(pattern):
        raise PatternError("it is too long, or its repeat counts are too large")
    try:
        return regex.compile(_TOKEN.sub(_as_re_reads, pattern), 0 if case_sensitive else regex.IGNORECASE)
    except Exception as error:  # Beside its own error, `regex` lets out half a dozen built-in ones.
        raise PatternError(str(error)) from error


async def search(pattern: regex.Pattern[str], text: str) -> bool:
    try:
        try:
            return bool(pattern.search(text, timeout=_QUICK_SECONDS, concurrent=False))
        except TimeoutError:
            # The rare slow search moves off the event loop, so that other cases go on.
            return bool(
                await asyncio.to_thread(pattern.search, text, timeout=PATTERN_SECONDS, concurrent=True)
            )
    except (TimeoutError, MemoryError) as error:
        raise PatternError(f"matching was stopped after {PATTERN_SECONDS} s") from error


def _as_re_reads(token: re.Match[str]) -> str:
    """To `re`, `{e}` and `[[:alpha:]` are plain text. To `regex` they would be fuzzy and POSIX syntax."""
    if token["set"]:
        return "[" + re.sub(r"\\.|\[", lambda part: r"\[" if part[0] == "[" else part[0], token[0][1:])
    return r"\{" if token[0] == "{" else token[0]


def is_too_large(pattern: str) -> bool:
    """To compile, with its required repeats written out. Only nested repeats multiply."""
    if len(pattern) > _MAX_UNROLLED // 5:
        return True
    groups, last = [0], 0
    for token in _TOKEN.finditer(pattern):
        if token[0] == "(":
            groups.append(0)
        elif token[0] == ")" and len(groups) > 1:
            last = groups.pop()
            groups[-1] += last
        elif token["least"]:
            times = max(1, int(token["least"].lstrip("0")[:9] or 0))
            groups[-1] += last * (times - 1)
            last *= times
        elif not token[0].isspace():
            last = 1
            groups[-1] += 1
    return sum(groups) > _MAX_UNROLLED
