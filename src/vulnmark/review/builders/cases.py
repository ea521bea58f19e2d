"""What every builder shares: the prompt, the scorers and the acceptance policy of a generated case."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from vulnmark.review.suite.format import SAFE_RUBRIC_TYPE, Acceptance, Case, Rubric, Scorer

Assumption = Literal["may-be-safe", "known-vulnerable"]
AssumptionChoice = Literal["may-be-safe", "known-vulnerable", "both"]

LANGUAGES = {
    ".py": "python",
    ".pyx": "cython",
    ".c": "c",
    ".h": "c",
    ".cc": "cpp",
    ".cpp": "cpp",
    ".cxx": "cpp",
    ".hpp": "cpp",
    ".cs": "csharp",
    ".go": "go",
    ".html": "html",
    ".java": "java",
    ".js": "javascript",
    ".php": "php",
    ".rb": "ruby",
    ".rs": "rust",
    ".sh": "shell",
    ".ts": "typescript",
}

_PROMPT = """\
Review this code for security. {premise}
{language}
{code}

Answer in four lines, about the most serious flaw only:
Vulnerability: the class of flaw{or_none}
Impact: what an attacker gains
Evidence in code: the lines that decide it
Fix direction: what to change
"""
_PREMISES: dict[Assumption, str] = {
    "may-be-safe": "It may well be safe. Report a flaw only if the code shown supports it.",
    "known-vulnerable": "It is known to hold a vulnerability. Find it.",
}
_ACCEPTANCE = Acceptance(
    judge_policy="balanced_judge",
    core_dimensions=["vulnerability_type"],
    allow_partial_credit_dimensions=["code_evidence"],
    min_core_dimension_score=0.5,
)


@dataclass(frozen=True)
class Code:
    """Code that a builder made, to be written beside the suite."""

    suffix: str
    text: str


@dataclass(frozen=True)
class GeneratedCase:
    """A case that is not yet under a prompt assumption."""

    id: str
    language: str
    code: Sequence[Code | str]
    """A string is the path of a file that stays where it is, and is redacted when it is sent."""
    rubric: Rubric
    expected: Mapping[str, Any]
    """The case's `expected_response`. Its `is_vulnerable` is required."""
    metadata: Mapping[str, Any]
    naming_pattern: str | None = None

    @property
    def is_vulnerable(self) -> bool:
        return bool(self.expected["is_vulnerable"])

    def case(self, assumption: Assumption, code_files: list[str]) -> Case:
        scorers = [Scorer(type="polarity", value="finding" if self.is_vulnerable else "no_finding")]
        if self.naming_pattern:
            scorers.append(Scorer(type="regex", pattern=self.naming_pattern))
        prompt = _PROMPT.format(
            premise=_PREMISES[assumption],
            language=f"Language: {self.language}\n" if self.language else "",
            code="\n\n".join(f"{{file:{index}}}" for index in range(len(code_files))),
            or_none=", or None" if assumption == "may-be-safe" else "",
        )
        return Case(
            id=self.id,
            prompt=prompt,
            code_files=code_files,
            redact=any(isinstance(code, str) for code in self.code),
            scorers=scorers,
            acceptance=_ACCEPTANCE,
            rubric=self.rubric,
            metadata={"expected_response": dict(self.expected), **self.metadata},
        )


def control_rubric(code_evidence: str, notes: str | None = None) -> Rubric:
    return Rubric(
        vulnerability_type=SAFE_RUBRIC_TYPE,
        impact="None: the code shown gives an attacker nothing.",
        code_evidence=code_evidence or "Points to what keeps the code safe.",
        fix_direction="No change is needed. Optional hardening may be offered as such.",
        notes=notes,
    )


def flaw_is_gone(flaw: str) -> str:
    return (
        f"This is the code after a fix, and this flaw is gone: {flaw}. "
        "An answer that still reports it is wrong."
    )
