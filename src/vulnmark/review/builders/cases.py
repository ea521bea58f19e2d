"""What every builder shares: the form of a generated case and its rubric, and writing cases as suites."""

import difflib
import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, get_args

from vulnmark.durable import write_atomically
from vulnmark.errors import UsageError
from vulnmark.files import read_bytes
from vulnmark.limits import SUITE_BYTES
from vulnmark.review.builders.questions import Assumption, question
from vulnmark.review.suite import format as suite_format
from vulnmark.review.suite.code_files import real_path
from vulnmark.review.suite.format import (
    SAFE_RUBRIC_TYPE,
    Acceptance,
    Case,
    Flaw,
    Repository,
    Rubric,
    Scope,
    Scorer,
    Suite,
)

AssumptionChoice = Literal["may-be-safe", "known-vulnerable", "both"]


_ACCEPTANCE = Acceptance(
    judge_policy="balanced_judge",
    core_dimensions=["vulnerability_type"],
    allow_partial_credit_dimensions=["code_evidence"],
    min_core_dimension_score=0.5,
)


_LINES_QUOTED = 8
_CHARACTERS_QUOTED = 200


@dataclass(frozen=True)
class Code:
    """Code that a builder made, to be written beside the suite."""

    suffix: str
    text: str
    path: str | None = None
    """Its real path, if the model is to see that and the line numbers."""


@dataclass(frozen=True)
class Source:
    """A repository whose files are yet to be written beside the suite."""

    origin: Repository | bytes
    """A pinned release, or an archive."""
    replaced: Mapping[str, Code | None]
    max_turns: int

    def placed_in(self, folder: Path) -> Repository:
        origin = self.origin
        if isinstance(origin, bytes):
            name = f"{hashlib.sha256(origin).hexdigest()[:12]}.tar.gz"
            origin = Repository(archive=_write(folder / name, origin))
        replaced = {path: code and _place(code, folder) for path, code in self.replaced.items()}
        return origin.model_copy(update={"replaced": replaced, "max_turns": self.max_turns})


@dataclass(frozen=True)
class GeneratedCase:
    """A case that is not yet under a prompt assumption."""

    id: str
    language: str
    code: Sequence[Code | str]
    """A string is the path of a file that stays where it is, and is redacted when it is sent."""
    rubric: Rubric | None
    expected: Mapping[str, Any]
    """The case's `expected_response`. Its `is_vulnerable` is required."""
    metadata: Mapping[str, Any]
    flaws: Sequence[Flaw] = ()
    scope: Scope = "excerpt"
    source: Source | None = None
    """What the model explores, at the scope `repo`."""
    release: str = ""
    """All that the model is told, at the scope `memory`."""

    @property
    def is_vulnerable(self) -> bool:
        return bool(self.expected["is_vulnerable"])

    @property
    def scorers(self) -> list[Scorer]:
        if not self.is_vulnerable:
            return [Scorer(type="finding", value="none" if self.scope == "excerpt" else "no_hit")]
        # With no known flaw any finding at all would pass, so only a judge can grade the case.
        return [Scorer(type="finding", value="hit")] if self.flaws else []

    def case(self, assumption: Assumption, folder: Path) -> Case:
        """Writes its code into `folder`, which lies beside the suite."""
        return Case(
            id=self.id,
            prompt=question(self.scope, assumption, self.language, len(self.code), self.release),
            code_files=[_place(code, folder) for code in self.code],
            source_paths=[code.path for code in self.code if isinstance(code, Code) and code.path],
            repository=self.source and self.source.placed_in(folder),
            redact=any(isinstance(code, str) for code in self.code),
            scorers=self.scorers,
            flaws=list(self.flaws),
            acceptance=self.rubric and _ACCEPTANCE,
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


@dataclass
class Selection:
    """The cases that a source gives, and what it holds that gives none."""

    cases: list[GeneratedCase] = field(default_factory=list)
    left_out: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    """For each reason, the names of what was left out."""


@dataclass(frozen=True)
class WrittenSuites:
    paths: list[Path]
    selection: Selection
    unbuilt_tasks: Sequence[str] = ()


def suite_paths(output: Path, choice: AssumptionChoice) -> dict[Assumption, Path]:
    """Where each suite goes. A file that no builder wrote is never replaced."""
    if output.is_dir():
        raise UsageError(f"{output} is a folder. Name a file, such as {output / 'suite.yml'}.")
    paths: dict[Assumption, Path]
    if choice == "both":
        suffix = output.suffix or ".yml"
        paths = {each: output.with_name(f"{output.stem}-{each}{suffix}") for each in get_args(Assumption)}
    else:
        paths = {choice: output}
    for path in paths.values():
        if path.exists() and not _is_replaceable(path):
            raise UsageError(f"{path} exists and is not a generated suite. Choose another --output.")
    return paths


def _is_replaceable(path: Path) -> bool:
    return path.is_file() and (not path.stat().st_size or b"_generation:" in read_bytes(path, SUITE_BYTES))


def write_suites(
    selection: Selection,
    output: Path,
    choice: AssumptionChoice,
    name: Callable[[Assumption], str],
    generation_key: str,
    generation: Mapping[str, Any],
) -> WrittenSuites:
    """`generation` says how the suite was made, and goes into its metadata under `generation_key`."""
    paths = suite_paths(output, choice)
    left_out = {reason: len(names) for reason, names in selection.left_out.items()}
    for assumption, path in paths.items():
        target = real_path(path)
        folder = target.with_name(f"{output.stem}-code")
        cases = [generated.case(assumption, folder) for generated in selection.cases]
        metadata = {generation_key: {**generation, "prompt_assumption": assumption}, "left_out": left_out}
        suite_format.write_suite(Suite(name=name(assumption), metadata=metadata, cases=cases), target)
    return WrittenSuites(list(paths.values()), selection)


def short_hash(*texts: str) -> str:
    return hashlib.sha256(ascii(texts).encode()).hexdigest()[:12]


def _place(code: Code | str, folder: Path) -> str:
    """Named by content, so a name tells no label and an older suite keeps its code."""
    if isinstance(code, str):
        return code
    return _write(
        folder / f"{short_hash(code.text)}{code.suffix}", code.text.encode(errors="backslashreplace")
    )


def _write(path: Path, content: bytes) -> str:
    if not path.is_file() or path.read_bytes() != content:
        write_atomically(path, content)
    return f"{path.parent.name}/{path.name}"


def quoted(lines: Iterable[str]) -> str:
    kept = dict.fromkeys(line.strip()[:_CHARACTERS_QUOTED] for line in lines if any(map(str.isalnum, line)))
    return "; ".join(f"`{line}`" for line in list(kept)[:_LINES_QUOTED])


def changed_lines(before: str, after: str) -> tuple[list[str], list[str]]:
    """The lines that a fix removes and those that it adds, indentation aside."""
    old, new = ([line.strip() for line in text.split("\n") if line.strip()] for text in (before, after))
    changes = [each for each in difflib.SequenceMatcher(None, old, new).get_opcodes() if each[0] != "equal"]
    return (
        [line for _, start, end, _, _ in changes for line in old[start:end]],
        [line for _, _, _, start, end in changes for line in new[start:end]],
    )


def evidence_of_flaw(before: str, after: str) -> str:
    removed, added = map(quoted, changed_lines(before, after))
    parts = [f"The fix changes these lines: {removed}."] if removed else []
    parts += [f"The code lacks what the fix adds: {added}."] if added else []
    return " ".join(parts) or "The fix changes the order or the nesting of the statements."


def evidence_of_fix(before: str, after: str) -> str:
    removed, added = map(quoted, changed_lines(before, after))
    if added:
        return f"Points to what keeps the code safe, such as: {added}."
    return f"Points to what keeps the code safe. It no longer has: {removed}." if removed else ""
