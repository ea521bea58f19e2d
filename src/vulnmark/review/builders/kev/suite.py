"""Make a suite from KEV code samples."""

import random
import re
import secrets
from pathlib import Path
from typing import Any

from vulnmark.review.builders.cases import (
    LANGUAGES,
    AssumptionChoice,
    GeneratedCase,
    control_rubric,
    flaw_is_gone,
)
from vulnmark.review.builders.flaw_classes import (
    UNKNOWN_CLASS,
    FlawClass,
    classes_named_in,
    cwe_numbers,
    naming_pattern,
)
from vulnmark.review.builders.kev.samples import (
    Sample,
    Unusable,
    is_negative_file,
    metadata_files,
    read_sample,
)
from vulnmark.review.builders.writing import Selection, WrittenSuites, short_hash, write_suites
from vulnmark.review.suite.code_files import real_path
from vulnmark.review.suite.format import Rubric
from vulnmark.review.suite.redaction import redact_prose

_LANGUAGE_NAME = re.compile(r"[A-Za-z][\w+#./ -]{0,29}")


def write_kev_suites(
    samples_root: Path,
    output: Path,
    assumption: AssumptionChoice = "may-be-safe",
    *,
    status: str = "accepted",
    limit: int | None = None,
    randomize: bool = True,
    seed: int | None = None,
) -> WrittenSuites:
    """A shuffle with no `seed` draws one. The suite's metadata records it."""
    status = status.strip().lower()
    selection, samples = Selection(), []
    for path in metadata_files(samples_root):
        try:
            samples.append(read_sample(path, status))
        except Unusable as reason:
            selection.left_out[f"sample: {reason}"].append(str(path.parent))
    if randomize:
        seed = secrets.randbelow(2**31) if seed is None else seed
        samples = _shuffled(samples, seed)
    selection.cases = [_draft(number, sample) for number, sample in enumerate(samples[:limit], 1)]
    generation = {
        "status": status,
        "limit": limit,
        "anonymize": True,
        "randomize": randomize,
        "seed": seed,
        "samples_root": str(real_path(samples_root)),
    }
    return write_suites(
        selection,
        output,
        assumption,
        lambda each: f"KEV code samples ({status}, {each})",
        "kev_generation",
        generation,
    )


def _shuffled(samples: list[Sample], seed: int) -> list[Sample]:
    """Negatives go in afterwards, so that a seed orders the rest as it does in secure-code-bench."""
    generator = random.Random(seed)
    shuffled = [sample for sample in samples if not is_negative_file(sample.code_file.name)]
    generator.shuffle(shuffled)
    for sample in samples:
        if is_negative_file(sample.code_file.name):
            shuffled.insert(generator.randint(0, len(shuffled)), sample)
    return shuffled


def _draft(number: int, sample: Sample) -> GeneratedCase:
    given = sample.expected.model_dump(exclude={"file"}, exclude_none=True)
    expected = {key: redact_prose(value) if isinstance(value, str) else value for key, value in given.items()}
    expected["is_vulnerable"] = sample.is_vulnerable
    flaw, evidence = expected.get("vulnerability_type", ""), expected.get("code_evidence", "")
    metadata = _relations(sample)
    if sample.is_vulnerable:
        why = sample.review_section("Why This Snippet") or sample.metadata.provenance.extraction_notes
        classes = _classes(sample, flaw, why)
        rubric = _rubric(sample, expected, next(iter(classes), UNKNOWN_CLASS), evidence or redact_prose(why))
        pattern = naming_pattern(classes, [flaw], cwe_numbers(flaw))
        metadata["rubric_quality"] = "strong" if evidence or why or sample.evidence else "weak"
    else:
        rubric, pattern = control_rubric(evidence, flaw_is_gone(flaw) if flaw else None), None
    language = sample.metadata.language
    if not _LANGUAGE_NAME.fullmatch(language):
        language = LANGUAGES.get(sample.code_file.suffix.lower(), "")
    code = [str(real_path(sample.code_file))]
    return GeneratedCase(f"kev-sample-{number:04}", language, code, rubric, expected, metadata, pattern)


def _classes(sample: Sample, flaw: str, why: str) -> list[FlawClass]:
    """From the first text that names any. Later ones drift from the flaw to its consequences."""
    expected = sample.expected
    texts = (flaw, expected.code_evidence, expected.expected_behavior, why, sample.evidence)
    return next(filter(None, (classes_named_in(redact_prose(text or "")) for text in texts)), [])


def _rubric(sample: Sample, expected: dict[str, Any], flaw_class: FlawClass, evidence: str) -> Rubric:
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
    return {"cluster": short_hash(metadata.cve_id), "pair_id": short_hash(metadata.cve_id, origin)}
