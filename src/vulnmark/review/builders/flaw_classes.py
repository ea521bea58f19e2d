"""Classes of flaw, and the pattern by which a scorer sees that an answer names one."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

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
    return [int(number) for number in re.findall(r"\bCWE[-_ ]?(\d{1,5})\b", text, re.IGNORECASE)]


def classes_of(cwes: Iterable[int]) -> list[FlawClass]:
    return [flaw for cwe in cwes for flaw in known_classes() if cwe in flaw.cwes]


def class_of(cwe: int) -> FlawClass:
    return next(iter(classes_of([cwe])), replace(UNKNOWN_CLASS, name=f"CWE-{cwe}", cwes=[cwe]))


def classes_named_in(text: str) -> list[FlawClass]:
    words = text.replace("_", " ")
    named = [flaw for flaw in known_classes() if re.search(_whole(flaw.pattern), words, re.IGNORECASE)]
    return classes_of(cwe_numbers(text)) + named


def naming_pattern(
    classes: Sequence[FlawClass], phrases: Sequence[str] = (), cwes: Sequence[int] = ()
) -> str | None:
    """Matches an answer that names one of these classes, phrases or CWEs. None if there are none."""
    numbers = sorted({*cwes, *(cwe for flaw in classes for cwe in flaw.cwes)})
    ways = [flaw.pattern for flaw in classes if flaw.terms]
    ways += [_GAP.join(words) for phrase in phrases if (words := re.findall(r"[^\W_]+", phrase.lower()))]
    if numbers:
        ways.append(f"cwe{_GAP}0*(?:{'|'.join(map(str, numbers))})")
    return _whole("|".join(dict.fromkeys(ways)), _NOT_RULED_OUT) if ways else None


def _whole(pattern: str, condition: str = "") -> str:
    return rf"\b{condition}(?:{pattern})s?\b"
