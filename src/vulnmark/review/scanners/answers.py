"""Put a scanner's alerts into the form in which a model would have answered."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from vulnmark.review.findings.finding import Finding
from vulnmark.review.findings.flaw_classes import class_of, classes_named_in
from vulnmark.review.findings.kinds import claim_of
from vulnmark.review.suite.format import Case
from vulnmark.review.suite.functions import functions_of

_TEXT_CHARACTERS = 300


@dataclass(frozen=True)
class Alert:
    """One flaw that a scanner reports."""

    path: str
    lines: tuple[int, int] | None
    function: str | None
    cwes: tuple[int, ...]
    rule: str
    """The rule's name and summary."""
    message: str
    gravity: tuple[float, ...]
    """The higher comes first."""
    verbatim: str | None = None
    """The finding as JSON, if it is one of a contestant that vulnmark wrote out."""

    @property
    def has_kind(self) -> bool:
        return bool(self.cwes or self.verbatim or classes_named_in(f"{self.rule} {self.message}"))


def needs_functions(case: Case) -> bool:
    """Whether a flaw has a place that lines alone cannot hit."""
    return any(not place.lines for flaw in case.flaws for place in flaw.places)


def answer_of(alerts: Iterable[Alert], case: Case, sources: Mapping[str, bytes]) -> str:
    """The gravest come first, and equals keep their order. `sources` tell which function holds a line."""
    ranked = sorted(dict.fromkeys(alerts), key=lambda alert: alert.gravity, reverse=True)
    if not case.reads_findings:
        return _in_four_lines(ranked)
    findings = [each.verbatim or json.dumps(_finding(each, case, sources)) for each in ranked]
    return '{"findings": [' + ",\n".join(findings) + "]}"


def _finding(alert: Alert, case: Case, sources: Mapping[str, bytes]) -> dict[str, Any]:
    finding = {
        "file": None if case.is_excerpt else alert.path or None,
        "function": alert.function or _function_at(alert, sources),
        "lines": alert.lines,
        "place_is_exact": True,
        "reason": alert.message[:_TEXT_CHARACTERS],
    }
    if alert.cwes:
        return finding | {"cwe": _one_claim(alert.cwes)}
    return finding | {"kind": f"Rule {alert.rule}: {alert.message}".replace("_", " ")[: 2 * _TEXT_CHARACTERS]}


def _one_claim(cwes: Sequence[int]) -> str:
    """A rule may carry every CWE that it touches. All of them would be taken for a list of guesses."""
    claims = [", ".join(f"CWE-{cwe}" for cwe in cwes[:count]) for count in range(min(len(cwes), 20), 0, -1)]
    return next((each for each in claims if claim_of(Finding(kind=each)).cwes), claims[-1])


def _function_at(alert: Alert, sources: Mapping[str, bytes]) -> str | None:
    if not (alert.lines and alert.path in sources):
        return None
    line, functions = alert.lines[0], functions_of(alert.path, sources[alert.path].decode(errors="replace"))
    return next((each.name for each in functions if each.name and each.overlaps(line, line)), None)


def _in_four_lines(alerts: Sequence[Alert]) -> str:
    """What the scorers `polarity`, `contains` and `regex` are written for."""
    if not alerts:
        return "Vulnerability: None\nImpact: None.\nEvidence in code: The scanner reports nothing."
    kinds = (
        f"{class_of(each.cwes[0]).name} (CWE-{each.cwes[0]})" if each.cwes else each.rule for each in alerts
    )
    evidence = (f"line {each.lines[0]}: {each.message}" if each.lines else each.message for each in alerts)
    return (
        f"Vulnerability: {'; '.join(dict.fromkeys(kinds))}\nImpact: The scanner does not say.\n"
        f"Evidence in code: {'; '.join(evidence)}\nFix direction: Change the code that the scanner flags."
    )
