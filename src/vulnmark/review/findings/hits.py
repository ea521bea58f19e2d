"""Hold an answer's findings against the flaws that a case is known to have, or to have had."""

from collections.abc import Sequence
from typing import TypedDict

from vulnmark.review.findings.finding import Finding
from vulnmark.review.findings.kinds import claim_of, count_kinds, is_of_kind
from vulnmark.review.findings.places import is_at
from vulnmark.review.suite.format import Case, Flaw

FINDINGS_COUNTED = 5

_FINDINGS_READ = 1000
_KINDS_AT_A_PLACE = 3
_KINDS_WITH_NO_PLACE = 2


class Hits(TypedDict):
    """A record's `hits`. Ranks count from 1."""

    rank: int | None
    """Of the first finding that hits a flaw which the case asks about."""
    given: int
    unverified: list[int]
    """Indexes of the findings that match no known flaw."""
    tasks: dict[str, int | None]
    """The rank for each flaw that the case asks about."""


def hits_of(findings: Sequence[Finding], case: Case) -> Hits:
    read, is_excerpt = findings[:_FINDINGS_READ], case.is_excerpt
    matches = [(flaw, _matching(read, flaw, is_excerpt)) for flaw in case.flaws]
    # After a fix, a finding that fits a flaw which is still there is no false alarm.
    still_true = {index for flaw, found in matches if flaw.state == "other" for index in found}
    by_id: dict[str, set[int]] = {}
    for flaw, found in matches:
        if flaw.state != "other":
            by_id.setdefault(flaw.id or case.id, set()).update(
                found - still_true if flaw.state == "fixed" else found
            )
    ranks = {name: min(found) + 1 if found else None for name, found in by_id.items()}
    known = {index for _, found in matches for index in found}
    return Hits(
        rank=min(filter(None, ranks.values()), default=None),
        given=len(findings),
        unverified=[index for index in range(len(findings)) if index not in known],
        tasks=ranks,
    )


def _matching(findings: Sequence[Finding], flaw: Flaw, is_excerpt: bool) -> set[int]:
    """An excerpt is its own place, so there a finding need only not name another."""
    placed, unplaced = set(), set()
    for index, finding in enumerate(findings):
        names_function = finding.function and not finding.is_function_inferred
        if is_at(finding, flaw.places) if flaw.places else (finding.lines or names_function):
            placed.add(index)
        elif not flaw.places or (is_excerpt and not names_function):
            unplaced.add(index)
    counted: set[int] = set()
    for group, most in ((placed, _KINDS_AT_A_PLACE), (unplaced, _KINDS_WITH_NO_PLACE)):
        kinds = [claim_of(findings[index]).kinds for index in group]
        if count_kinds(each[0] for each in kinds if each) <= most:
            counted |= group
    return {index for index in counted if is_of_kind(claim_of(findings[index]), flaw)}
