"""Classes of flaw, and the words by which a text names one."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from pathlib import Path

import regex
import yaml

from vulnmark.files import read_text
from vulnmark.review.suite.format import Rubric

_GAP = r"\W{0,3}"
# "No SQL injection" names the class only to rule it out, but "no CSRF check" reports it.
_NOT_RULED_OUT = (
    r"(?:(?<!\b(?:no|not|not an?|not vulnerable to|rather than) (?:(?:os|heap|stack|remote) )?)"
    r"|(?=(?:[\w-]+ ){1,3}(?:check|protection|token|defen[cs]e|guard|limit|is performed|is enforced)))"
)


@dataclass(frozen=True)
class FlawClass:
    name: str
    cwes: Sequence[int]
    terms: str
    impact: str
    fix: str

    @property
    def pattern(self) -> str:
        # Gaps inside a repeated group must not be empty, or one long word could be split in many ways.
        return self.terms.replace(r"\w+ ", r"\w+\W{1,3}").replace(" ", _GAP)

    def rubric(self, code_evidence: str, notes: str | None = None) -> Rubric:
        return Rubric(
            vulnerability_type=self.name,
            impact=self.impact,
            code_evidence=code_evidence,
            fix_direction=self.fix,
            notes=notes,
        )


UNKNOWN_CLASS = FlawClass(
    name="a security flaw that the code shows",
    cwes=(),
    terms="",
    impact="A consequence that follows from the flaw in the code.",
    fix="A change that removes the flaw and keeps the code's purpose.",
)


@cache
def known_classes() -> list[FlawClass]:
    table = yaml.load(read_text(Path(__file__).with_suffix(".yml")), yaml.CSafeLoader)
    return [FlawClass(**entry) for entry in table]


def cwe_numbers(text: str) -> list[int]:
    return [
        int(number) for number in re.findall(r"\bCWE[-_ :\u2010-\u2015]{0,2}(\d{1,5})\b", text, re.IGNORECASE)
    ]


def classes_of(cwes: Iterable[int]) -> list[FlawClass]:
    return [flaw for cwe in cwes for flaw in known_classes() if cwe in flaw.cwes]


def class_of(cwe: int) -> FlawClass:
    return next(iter(classes_of([cwe])), replace(UNKNOWN_CLASS, name=f"CWE-{cwe}", cwes=[cwe]))


def classes_named_in(text: str) -> list[FlawClass]:
    """By their CWEs, and then in words."""
    return [*classes_of(cwe_numbers(text)), *classes_in_words(text)]


@lru_cache(maxsize=4096)
def classes_in_words(text: str) -> tuple[FlawClass, ...]:
    """Those that the text names and does not rule out, in its order."""
    found = ((_search(flaw.pattern, text), flaw) for flaw in known_classes())
    starts = [(match.start(), flaw) for match, flaw in found if match]
    return tuple(flaw for _, flaw in sorted(starts, key=lambda pair: pair[0]))


def names_phrase(text: str, phrases: Iterable[str]) -> bool:
    """One word may stand between two of a phrase's, as in "empty HMAC key"."""
    gap = rf"(?:{_GAP}|\W{{1,3}}\w+\W{{1,3}})"
    ways = [gap.join(words) for phrase in phrases if (words := re.findall(r"[^\W_]+", phrase.lower()))]
    return bool(ways and _search("|".join(ways), text.replace("_", " ")))


def is_only_ruled_out(text: str) -> bool:
    """As in "no SQL injection"."""
    if classes_in_words(text):
        return False
    return any(_search(flaw.pattern, text, condition="") for flaw in known_classes())


def _search(pattern: str, text: str, condition: str = _NOT_RULED_OUT) -> "regex.Match[str] | None":
    return _compiled(pattern, condition).search(text)


@lru_cache(maxsize=1024)
def _compiled(pattern: str, condition: str) -> "regex.Pattern[str]":
    return regex.compile(rf"\b(?=(?:{pattern})s?\b){condition}", regex.IGNORECASE)
