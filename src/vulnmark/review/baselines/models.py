"""Bandit and the constant answers, as models that cost nothing."""

import asyncio
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from vulnmark.errors import UsageError
from vulnmark.models.messages import Call, Model, ModelError, Reply, Request
from vulnmark.models.names import is_baseline
from vulnmark.review.findings.finding import Finding
from vulnmark.review.findings.flaw_classes import class_of
from vulnmark.review.findings.parsing import as_answer

UNSUPPORTED = "unsupported"
"""The kind of `ModelError` for a case that a baseline cannot read."""
_COMMON_CWES = (400, 22, 79, 89, 94)


def baselines_among(models: Iterable[str]) -> dict[str, Model]:
    try:
        return {model: REVIEW_BASELINES[model] for model in models if is_baseline(model)}
    except KeyError as error:
        raise UsageError(
            f"{error.args[0]} is not a review baseline. They are {', '.join(REVIEW_BASELINES)}."
        ) from None


@dataclass(frozen=True)
class _Baseline:
    review: Callable[[str], str]

    async def generate(self, request: Request) -> Reply:
        text = await asyncio.to_thread(self.review, request.prompt)
        return Reply(text=text, call=Call(route="baseline", cost_usd=0.0))


def _answer(vulnerability: str, impact: str, evidence: str, fix: str) -> str:
    return (
        f"Vulnerability: {vulnerability}\nImpact: {impact}\n"
        f"Evidence in code: {evidence}\nFix direction: {fix}"
    )


def _bandit(prompt: str) -> str:
    # Bandit takes a third of a second to import, which other runs need not pay.
    from vulnmark.review.baselines.bandit_scan import python_blocks, scan

    blocks = python_blocks(prompt)
    findings = scan(blocks) if blocks else None
    if findings is None:
        raise ModelError("Bandit reads only fenced Python code that parses.", UNSUPPORTED)
    if not findings:
        return _answer("None", "None.", "Bandit reports nothing.", "No change is needed.")
    worst = findings[0]
    return _answer(
        "; ".join(dict.fromkeys(finding.flaw for finding in findings)),
        f"Bandit rates this {worst.severity} in severity, with {worst.confidence} confidence.",
        "; ".join(f"`{finding.code}` ({finding.check})" for finding in findings),
        f"Change the code that Bandit flags: {worst.message}",
    )


def _unread(vulnerability: str, impact: str, fix: str) -> _Baseline:
    return _Baseline(lambda _: _answer(vulnerability, impact, "The code was not read.", fix))


def shotgun(_: str) -> str:
    guesses = [class_of(cwe) for cwe in _COMMON_CWES]
    return as_answer(
        Finding(cwe=f"CWE-{each.cwes[0]}", kind=each.name, reason=each.impact) for each in guesses
    )


REVIEW_BASELINES: dict[str, Model] = {
    "baseline:bandit": _Baseline(_bandit),
    "baseline:shotgun": _Baseline(shotgun),
    "baseline:always-safe": _unread("None", "None.", "No change is needed."),
    "baseline:always-vulnerable": _unread(
        "This code has an exploitable security vulnerability.",
        "An attacker can exploit it.",
        "Mend the flaw.",
    ),
}
