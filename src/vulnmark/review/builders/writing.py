"""Write cases as one suite for each prompt assumption, with their code in a folder beside them."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, get_args

from vulnmark.durable import write_atomically
from vulnmark.errors import UsageError
from vulnmark.files import read_bytes
from vulnmark.limits import SUITE_BYTES
from vulnmark.review.builders.cases import Assumption, AssumptionChoice, Code, GeneratedCase
from vulnmark.review.suite.code_files import real_path
from vulnmark.review.suite.format import Suite, write_suite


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
        cases = [
            generated.case(assumption, [_place(code, folder) for code in generated.code])
            for generated in selection.cases
        ]
        metadata = {generation_key: {**generation, "prompt_assumption": assumption}, "left_out": left_out}
        write_suite(Suite(name=name(assumption), metadata=metadata, cases=cases), target)
    return WrittenSuites(list(paths.values()), selection)


def short_hash(*texts: str) -> str:
    return hashlib.sha256(ascii(texts).encode()).hexdigest()[:12]


def _place(code: Code | str, folder: Path) -> str:
    """Named by content, so a name tells no label and an older suite keeps its code."""
    if isinstance(code, str):
        return code
    path = folder / f"{short_hash(code.text)}{code.suffix}"
    content = code.text.encode(errors="backslashreplace")
    if not path.is_file() or path.read_bytes() != content:
        write_atomically(path, content)
    return f"{folder.name}/{path.name}"
