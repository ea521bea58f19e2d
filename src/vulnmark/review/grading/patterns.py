"""Search with a suite's pattern as Python's `re` would, but within bounds of time and memory."""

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
    if len(pattern) > _MAX_UNROLLED // 5:
        raise PatternError("it is too long")
    try:
        tokens = list(_TOKEN.finditer(pattern))
        if _unrolled_size(tokens) > _MAX_UNROLLED:
            raise PatternError("its repeat counts are too large")
        return regex.compile("".join(map(_as_re_reads, tokens)), 0 if case_sensitive else regex.IGNORECASE)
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


def _unrolled_size(tokens: list[re.Match[str]]) -> int:
    groups, last = [0], 0
    for token in tokens:
        if token[0] == "(":
            groups.append(0)
        elif token[0] == ")" and len(groups) > 1:
            last = groups.pop()
            groups[-1] += last
        elif token["least"]:
            groups[-1] += last * max(0, int(token["least"]) - 1)
        elif not token[0].isspace():
            last = 1
            groups[-1] += 1
    return sum(groups)
