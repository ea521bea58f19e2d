"""SVEN: functions before and after a security fix, one pair on each line of its JSONL files."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from vulnmark.files import parse_json, read_text, validated
from vulnmark.limits import DATASET_BYTES
from vulnmark.review.builders.cases import LANGUAGES, Code, GeneratedCase, control_rubric, flaw_is_gone
from vulnmark.review.builders.comments import without_hints
from vulnmark.review.builders.datasets.labels import consistent
from vulnmark.review.builders.evidence import evidence_of_fix, evidence_of_flaw
from vulnmark.review.builders.flaw_classes import class_of, naming_pattern
from vulnmark.review.builders.rows import Cwe, Row, SourceCode
from vulnmark.review.builders.writing import Selection, short_hash


class _SvenRow(Row):
    func_src_before: SourceCode
    func_src_after: SourceCode
    file_name: str
    vul_type: Cwe
    commit_link: str = ""


@dataclass(frozen=True)
class _Pair:
    place: str
    texts: dict[bool, str]
    suffix: str
    cwe: int
    commit: str

    @property
    def id(self) -> str:
        return f"sven-{short_hash(*self.texts.values())}"


def read_sven(files: list[Path]) -> Selection:
    selection, pairs = Selection(), []
    for place, row in _rows(files):
        if suffix := _suffix(row.file_name):
            sides = {True: row.func_src_before, False: row.func_src_after}
            texts = {label: without_hints(code, LANGUAGES[suffix]) for label, code in sides.items()}
            pairs.append(_Pair(place, texts, suffix, row.vul_type, row.commit_link.strip().lower()))
        else:
            selection.left_out["pair: its file name tells no known language"].append(place)
    # In the order of a hash, the first cases are a fair sample and `run --limit` keeps pairs whole.
    for pair in sorted(consistent(pairs, selection, "pair"), key=lambda pair: pair.id):
        selection.cases += sorted(_pair(pair), key=lambda generated: generated.id)
    return selection


def _rows(files: list[Path]) -> Iterator[tuple[str, _SvenRow]]:
    for path in files:
        for number, line in enumerate(read_text(path, DATASET_BYTES).split("\n"), 1):
            if line.strip():
                place = f"{path}:{number}"
                yield place, validated(_SvenRow, parse_json(line, path, number), place)


def _suffix(file_name: str) -> str | None:
    """One for each language, so that its code gets the same fence."""
    suffix = PurePosixPath(file_name.strip()).suffix
    language = "cpp" if suffix == ".C" else LANGUAGES.get(suffix.lower())
    return ".cpp" if language == "cpp" else suffix.lower() if language else None


def _pair(pair: _Pair) -> Iterator[GeneratedCase]:
    flaw, language = class_of(pair.cwe), LANGUAGES[pair.suffix]
    before, after = pair.texts[True], pair.texts[False]
    rubrics = {
        True: flaw.rubric(evidence_of_flaw(before, after)),
        False: control_rubric(evidence_of_fix(before, after), flaw_is_gone(flaw.name)),
    }
    for is_vulnerable, code in pair.texts.items():
        yield GeneratedCase(
            id=f"sven-{short_hash(pair.id, code)}",
            language=language,
            code=[Code(pair.suffix, code)],
            rubric=rubrics[is_vulnerable],
            expected={"label": "vulnerable" if is_vulnerable else "fixed", "is_vulnerable": is_vulnerable},
            metadata={
                "rubric_quality": "strong" if is_vulnerable else "control",
                "pair_id": pair.id,
                "cluster": f"sven-{short_hash(pair.commit)}" if pair.commit else pair.id,
                "cwe": [f"CWE-{pair.cwe}"],
                "language": language,
            },
            naming_pattern=naming_pattern([flaw]) if is_vulnerable else None,
        )
