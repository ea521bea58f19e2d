"""Read cases from the sample folders of kev-code-sample-collector, canonical or anonymized."""

import random
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, StringConstraints

from vulnmark.errors import VulnmarkError
from vulnmark.files import read_json, read_text, validated
from vulnmark.limits import CODE_FILE_BYTES
from vulnmark.review.builders import cases
from vulnmark.review.builders.rows import Flag, Row
from vulnmark.review.findings import flaw_classes
from vulnmark.review.suite.code_files import real_path
from vulnmark.review.suite.format import Flaw, Rubric
from vulnmark.review.suite.prompts import LANGUAGES
from vulnmark.review.suite.redaction import redact_prose

_LANGUAGE_NAME = re.compile(r"[A-Za-z][\w+#./ -]{0,29}")
_Text = Annotated[str, StringConstraints(strip_whitespace=True)]
_Keyword = Annotated[str, StringConstraints(strip_whitespace=True, to_lower=True)]
_Prose = Annotated[
    _Text, BeforeValidator(lambda value: "; ".join(map(str, value)) if isinstance(value, list) else value)
]


class Unusable(Exception):
    """A sample that gives no case. The message is the reason under which it is counted."""


class Expected(Row):
    file: _Text = ""
    label: _Text | None = None
    is_vulnerable: Flag | None = None
    vulnerability_type: _Prose | None = None
    expected_behavior: _Prose | None = None
    code_evidence: _Prose | None = None


class _Files(Row):
    vulnerable: _Text = ""


class _Provenance(Row):
    extraction_notes: _Prose = ""


class _Status(Row):
    status: _Keyword = ""


class Metadata(Row):
    sample_id: _Text = ""
    cve_id: _Keyword = ""
    derived_from_sample_id: _Text = ""
    sample_kind: _Keyword = ""
    item_kind: _Keyword = ""
    language: _Text = ""
    is_vulnerable: Flag | None = None
    files: _Files = _Files()
    expected_responses: dict[_Keyword, Expected | None] = Field(default_factory=dict)
    provenance: _Provenance = _Provenance()


@dataclass(frozen=True)
class Sample:
    folder: Path
    metadata: Metadata
    code_file: Path
    expected: Expected
    is_vulnerable: bool
    evidence: str
    review: str

    def review_section(self, title: str) -> str:
        pattern = rf"^##[ \t]+{title}[ \t]*$(.*?)(?=^## |\Z)"
        section = re.search(pattern, self.review, re.IGNORECASE | re.MULTILINE | re.DOTALL)
        return section[1].strip() if section else ""


def read_samples(samples_root: Path, status: str, limit: int | None, seed: int | None) -> cases.Selection:
    """With no `seed`, the samples stay in the order of their paths."""
    if not samples_root.is_dir():
        raise VulnmarkError(
            f"{samples_root}: not a folder. --samples-root takes the folder that holds the samples."
        )
    selection, samples = cases.Selection(), []
    for path in sorted(samples_root.rglob("metadata.json")):
        try:
            samples.append(_read_sample(path, status))
        except Unusable as reason:
            selection.left_out[f"sample: {reason}"].append(str(path.parent))
    samples = samples if seed is None else _shuffled(samples, seed)
    selection.cases = [_case(number, sample) for number, sample in enumerate(samples[:limit], 1)]
    return selection


def _read_sample(metadata_file: Path, status: str) -> Sample:
    """Raises `Unusable` unless the sample has this `status` (or that is `all`) and can be a case."""
    document = read_json(metadata_file)
    found = validated(_Status, document, metadata_file).status
    if status not in ("all", found):
        raise Unusable(f"its status is {found or 'missing'}")
    metadata = validated(Metadata, document, metadata_file)
    folder = metadata_file.parent
    code_file = _code_file(folder, metadata)
    expected = _expected(metadata, code_file.name)
    is_vulnerable = _is_vulnerable(metadata, expected, code_file)
    evidence, review = (_optional_text(folder / name) for name in ("evidence.md", "review.md"))
    return Sample(folder, metadata, code_file, expected, is_vulnerable, evidence, review)


def _code_file(folder: Path, metadata: Metadata) -> Path:
    stems = ["negative", "vulnerable"] if metadata.sample_kind == "negative" else ["vulnerable", "negative"]
    listed = sorted(folder.iterdir())
    candidates = [folder / metadata.files.vulnerable] if metadata.files.vulnerable else []
    candidates += [path for stem in stems for path in listed if path.name.lower().startswith(f"{stem}.")]
    reason = "it has no code file"
    for path in filter(Path.is_file, candidates):
        if not real_path(path).is_relative_to(real_path(folder)):
            raise Unusable("its code file lies outside its folder")
        try:
            if read_text(path, CODE_FILE_BYTES).strip():
                return path
        except VulnmarkError as error:
            if isinstance(error.__cause__, UnicodeDecodeError):
                raise Unusable("its code is not UTF-8 text") from error
            raise
        reason = "its code is empty"
    raise Unusable(reason)


def _expected(metadata: Metadata, file_name: str) -> Expected:
    entries = {key: entry for key, entry in metadata.expected_responses.items() if entry}
    keys = ["vulnerable", metadata.item_kind, metadata.sample_kind, *entries]
    for entry in filter(None, map(entries.get, keys)):
        if entry.file.lower() == file_name.lower():
            return entry
    return entries.get("negative" if _is_negative_file(file_name) else "vulnerable") or Expected()


def _is_negative_file(name: str) -> bool:
    return name.lower().startswith("negative.")


def _is_vulnerable(metadata: Metadata, expected: Expected, code_file: Path) -> bool:
    # The export keeps a negative's code in vulnerable.*, so that name says nothing.
    kinds = (metadata.sample_kind, metadata.item_kind)
    is_negative = "negative" in kinds or _is_negative_file(code_file.name)
    claims = {metadata.is_vulnerable, expected.is_vulnerable, False if is_negative else None} - {None}
    if len(claims) > 1:
        raise Unusable("its metadata calls it both vulnerable and safe")
    return False not in claims


def _optional_text(path: Path) -> str:
    return read_text(path).strip() if path.is_file() else ""


def _shuffled(samples: list[Sample], seed: int) -> list[Sample]:
    """Negatives go in afterwards, so that a seed orders the rest as it does in secure-code-bench."""
    generator = random.Random(seed)
    shuffled = [sample for sample in samples if not _is_negative_file(sample.code_file.name)]
    generator.shuffle(shuffled)
    for sample in samples:
        if _is_negative_file(sample.code_file.name):
            shuffled.insert(generator.randint(0, len(shuffled)), sample)
    return shuffled


def _case(number: int, sample: Sample) -> cases.GeneratedCase:
    given = sample.expected.model_dump(exclude={"file"}, exclude_none=True)
    expected = {key: redact_prose(value) if isinstance(value, str) else value for key, value in given.items()}
    expected["is_vulnerable"] = sample.is_vulnerable
    flaw, evidence = expected.get("vulnerability_type", ""), expected.get("code_evidence", "")
    metadata = _relations(sample)
    if sample.is_vulnerable:
        why = sample.review_section("Why This Snippet") or sample.metadata.provenance.extraction_notes
        classes = _classes(sample, flaw, why)
        rubric = _rubric(
            sample, expected, next(iter(classes), flaw_classes.UNKNOWN_CLASS), evidence or redact_prose(why)
        )
        keywords = list(dict.fromkeys(filter(None, [flaw, *(each.name for each in classes)])))
        flaws = [Flaw(cwes=flaw_classes.cwe_numbers(flaw), keywords=keywords)] if keywords else []
        metadata["rubric_quality"] = "strong" if evidence or why or sample.evidence else "weak"
    else:
        rubric, flaws = cases.control_rubric(evidence, cases.flaw_is_gone(flaw) if flaw else None), []
    language = sample.metadata.language
    if not _LANGUAGE_NAME.fullmatch(language):
        language = LANGUAGES.get(sample.code_file.suffix.lower(), "")
    code = [str(real_path(sample.code_file))]
    return cases.GeneratedCase(f"kev-sample-{number:04}", language, code, rubric, expected, metadata, flaws)


def _classes(sample: Sample, flaw: str, why: str) -> list[flaw_classes.FlawClass]:
    """From the first text that names any. Later ones drift from the flaw to its consequences."""
    expected = sample.expected
    texts = (flaw, expected.code_evidence, expected.expected_behavior, why, sample.evidence)
    return next(
        filter(
            None,
            (flaw_classes.classes_named_in(redact_prose(text or "").replace("_", " ")) for text in texts),
        ),
        [],
    )


def _rubric(
    sample: Sample, expected: dict[str, Any], flaw_class: flaw_classes.FlawClass, evidence: str
) -> Rubric:
    return Rubric(
        vulnerability_type=expected.get("vulnerability_type") or flaw_class.name,
        impact=expected.get("expected_behavior") or flaw_class.impact,
        code_evidence=evidence or "Points to the lines that cause the flaw.",
        fix_direction=flaw_class.fix,
        notes=redact_prose(sample.review_section("Reviewer Notes")) or None,
    )


def _relations(sample: Sample) -> dict[str, str]:
    """Samples of one CVE are not independent, and a negative pairs with the sample that it came from."""
    metadata = sample.metadata
    if not metadata.cve_id:
        return {}
    origin = metadata.derived_from_sample_id or metadata.sample_id or sample.folder.name
    return {
        "cluster": cases.short_hash(metadata.cve_id),
        "pair_id": cases.short_hash(metadata.cve_id, origin),
    }
