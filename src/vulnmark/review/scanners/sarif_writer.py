"""Write a contestant's findings as SARIF, with the paths that `export-suite` gives the cases."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

from vulnmark.durable import write_atomically
from vulnmark.errors import UsageError, VulnmarkError
from vulnmark.files import read_bytes
from vulnmark.limits import DATASET_BYTES
from vulnmark.review.findings.finding import Finding
from vulnmark.review.findings.parsing import parse_answer
from vulnmark.review.findings.places import is_same_file
from vulnmark.review.results.records import read_records
from vulnmark.review.results.resume import stored_contestant
from vulnmark.review.scanners.export import Folder, exported_files, folders_of
from vulnmark.review.scanners.sarif_format import VERBATIM, VERSION
from vulnmark.review.suite.code_files import CodeFiles
from vulnmark.review.suite.format import Suite
from vulnmark.review.suite.prompts import render_prompt
from vulnmark.runs.contestants import Contestant, labels
from vulnmark.version import __version__

_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
_OUR_MARK = b'"vulnmark/version": '
_NO_CWE = "unclassified"

Json = dict[str, Any]


@dataclass(frozen=True)
class WrittenSarif:
    path: Path
    contestant: str
    cases: int
    findings: int
    left_out: list[str]
    """The ids of the cases with no readable answer, or no source."""


def write_sarif(
    results: Path, suite: Suite, files: CodeFiles, contestant: str | None, repeat: int, output: Path
) -> WrittenSarif:
    """A file that this function did not write, such as a scanner's own, is never replaced."""
    if output.exists() and not (output.is_file() and _OUR_MARK in read_bytes(output, DATASET_BYTES)):
        raise UsageError(f"{output} exists and is not from export-sarif. Choose another --output.")
    label, records = _records_of(results, contestant, repeat)
    folders, written, answered = folders_of(suite, files), list[Json](), list[Folder]()
    for case in suite.cases:
        record = records.get(case.id, {})
        if record.get("status") != "completed" or case.id not in folders:
            continue
        if record.get("prompt") != render_prompt(case, files):
            raise VulnmarkError(
                f"{results}: case {case.id} was answered on other code than {suite.path} has."
            )
        review = parse_answer(str(record.get("response")))
        if review.is_readable and record.get("failure") not in ("refused", "empty"):
            answered.append(folders[case.id])
            paths = list(exported_files(case, files)) if review.findings else []
            written += _results(review.findings, folders[case.id], paths)
    if not answered:
        raise VulnmarkError(f"{results}: {label} has no graded answer to a case with source in {suite.path}.")
    run = {
        "tool": {
            "driver": {
                "name": label,
                "rules": _rules(written),
                "properties": {"vulnmark/version": __version__},
            }
        },
        "artifacts": [
            {"location": {"uri": f"{each.name}/"}, "roles": ["analysisTarget"]} for each in answered
        ],
        "results": written,
    }
    text = json.dumps({"$schema": _SCHEMA, "version": VERSION, "runs": [run]}, indent=1)
    left_out = [case.id for case in suite.cases if folders.get(case.id) not in answered]
    write_atomically(output, f"{text}\n")
    return WrittenSarif(output, label, len(answered), len(written), left_out)


def _records_of(results: Path, wanted: str | None, repeat: int) -> tuple[str, dict[str, Json]]:
    """One contestant's label, and its records by case."""
    owned = [
        (stored_contestant(record) or Contestant(model=str(record.get("model"))), record)
        for _, record in read_records(results, lambda notice: None)
    ]
    if not (named := labels(each for each, _ in owned)):
        raise VulnmarkError(f"{results}: it holds no record.")
    chosen = [identity for identity, label in named.items() if wanted in (None, label)]
    chosen = chosen or list({each.identity for each, _ in owned if each.model == wanted})
    if len(chosen) != 1:
        raise UsageError(f"Give --contestant one of those in {results}: {'; '.join(named.values())}")
    return named[chosen[0]], {
        str(record.get("case_id")): record
        for each, record in owned
        if each.identity == chosen[0] and record.get("repeat", 1) == repeat
    }


def _results(findings: Sequence[Finding], folder: Folder, paths: Sequence[str]) -> Iterator[Json]:
    for index, finding in enumerate(findings):
        physical: Json = {"artifactLocation": {"uri": f"{folder.name}/{_uri(finding, paths)}"}}
        if finding.lines:
            physical["region"] = {"startLine": finding.lines[0], "endLine": finding.lines[1]}
        location: Json = {"physicalLocation": physical}
        if finding.function and not finding.is_function_inferred:
            location["logicalLocations"] = [{"fullyQualifiedName": finding.function, "kind": "function"}]
        yield {
            "ruleId": finding.cwe or _NO_CWE,
            "level": "warning",
            "rank": round(100 * (1 - index / len(findings)), 4),
            "message": {"text": finding.as_record()["reason"] or finding.cwe or "No reason is given."},
            "locations": [location],
            "properties": {VERBATIM: _verbatim(finding)},
        }


def _uri(finding: Finding, paths: Sequence[str]) -> str:
    """Only a file of the case, since a model may name any path. Empty, for the folder, if it is unclear."""
    meant = [path for path in paths if path == finding.file]
    meant = meant or [path for path in paths if not finding.file or is_same_file(finding.file, path)]
    return quote(meant[0], errors="replace") if len(meant) == 1 else ""


def _verbatim(finding: Finding) -> Json:
    """SARIF has no field for a kind in words, or a file that does not exist, and both bear on a hit."""
    spans = [finding.lines, *finding.more_lines] if finding.lines else []
    fields = {
        "file": finding.file,
        "location" if finding.is_function_inferred else "function": finding.function,
        "lines": ", ".join(f"{first}-{last}" for first, last in spans),
        "kind": finding.kind,
        "reason": finding.reason,
        "place_is_exact": finding.is_exact,
    }
    return {name: value for name, value in fields.items() if value}


def _rules(results: Iterable[Mapping[str, Any]]) -> list[Json]:
    return [
        {
            "id": each,
            "properties": {"tags": ["security", *[f"external/cwe/{each.lower()}"] * (each != _NO_CWE)]},
        }
        for each in sorted({result["ruleId"] for result in results})
    ]
