"""Whether a finding is of a known flaw's kind."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

from vulnmark.review.findings.cwe_hierarchy import is_same_kind, is_vague
from vulnmark.review.findings.finding import Finding
from vulnmark.review.findings.flaw_classes import (
    FlawClass,
    classes_in_words,
    classes_of,
    cwe_numbers,
    names_phrase,
)
from vulnmark.review.suite.format import Flaw

_KINDS_IN_A_FINDING = 2
"""A cause and its effect may each have a name. More names are a list of guesses."""

_CONSEQUENCE = re.compile(
    r"\b(?:lead(?:s|ing) to|result(?:s|ing) in|allow(?:s|ing)|enabl(?:es|ing)|caus(?:es|ing)|so that|impact:)"
    r"|->|\u2192",
    re.IGNORECASE,
)
_ASIDE = re.compile(r"\([^()]*\)|(?: [-\u2013\u2014] |\u2014|\. ).*", re.DOTALL)


@dataclass(frozen=True)
class Claim:
    """The kind of flaw that a finding commits to. Empty for a list of guesses."""

    cwes: tuple[int, ...] = ()
    words: str = ""
    details: str = ""
    """The reason, if the kind alone says too little to tell one flaw from another."""

    @property
    def kinds(self) -> list[set[int]]:
        return [{cwe} for cwe in self.cwes] + [set(flaw.cwes) for flaw in classes_in_words(self.words)]


@lru_cache(maxsize=1024)
def claim_of(finding: Finding) -> Claim:
    kind = finding.kind or finding.cwe or ""
    cwes = tuple(cwe_numbers(kind))
    if not classes_in_words(kind) and all(map(is_vague, cwes)) and (cwes or not kind):
        kind = f"{kind} {finding.reason}"
    cause = _CONSEQUENCE.split(kind)[0]
    words = cause if classes_in_words(cause) else kind
    first_choice = re.split(r"\bor\b", words)[0]
    is_hedged = (
        classes_in_words(first_choice) and count_kinds(Claim(words=words).kinds) == _KINDS_IN_A_FINDING
    )
    words = first_choice if is_hedged else words
    is_definite = classes_in_words(words) or classes_of(cwes)
    is_list = count_kinds(Claim(words=finding.reason).kinds) > 2 * _KINDS_IN_A_FINDING
    details = "" if is_definite or is_list else finding.reason
    bare = _ASIDE.sub(" ", words)
    for claim in (Claim(cwes, words, details), Claim(cwes, bare), Claim(tuple(cwe_numbers(bare)), bare)):
        if count_kinds(claim.kinds) <= _KINDS_IN_A_FINDING:
            return claim
    return Claim()


def count_kinds(kinds: Iterable[set[int]]) -> int:
    """How many differ. Each is a set of CWEs. A broad one does not join its children into one."""
    distinct: list[set[int]] = []
    for kind in sorted(kinds, key=lambda kind: not classes_of(kind)):
        kind = {cwe for cwe in kind if not is_vague(cwe)}
        kind |= {cwe for flaw in classes_of(kind) for cwe in flaw.cwes if not is_vague(cwe)}
        if kind and not any(is_same_kind(a, b, 1) for other in distinct for a in kind for b in other):
            distinct.append(kind)
    return len(distinct)


def is_of_kind(claim: Claim, flaw: Flaw) -> bool:
    if not (flaw.cwes or flaw.keywords):
        return claim != Claim()
    named = [each for phrase in flaw.keywords for each in classes_in_words(phrase)]
    classes = [*classes_of(flaw.cwes), *named]
    alike = {cwe for each in classes for cwe in each.cwes if not is_vague(cwe)}
    known = [*flaw.cwes, *(each.cwes[0] for each in named if not is_vague(each.cwes[0]))]
    if any(cwe in alike or any(is_same_kind(cwe, each) for each in known) for cwe in claim.cwes):
        return True
    if any(each in classes or _is_next_to(each, flaw.cwes) for each in classes_in_words(claim.words)):
        return True
    return names_phrase(f"{claim.words}\n{claim.details}", flaw.keywords)


def _is_next_to(named: FlawClass, cwes: Iterable[int]) -> bool:
    return any(is_same_kind(named.cwes[0], cwe, 1) for cwe in cwes if not is_vague(cwe))
