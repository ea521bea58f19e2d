"""Read the sample folders of kev-code-sample-collector, canonical or anonymized."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from pydantic import BeforeValidator, Field, StringConstraints

from vulnmark.errors import VulnmarkError
from vulnmark.files import read_json, read_text, validated
from vulnmark.limits import CODE_FILE_BYTES
from vulnmark.review.builders.rows import Flag, Row
from vulnmark.review.suite.code_files import real_path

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


def metadata_files(root: Path) -> list[Path]:
    if not root.is_dir():
        raise VulnmarkError(f"{root}: not a folder. --samples-root takes the folder that holds the samples.")
    return sorted(root.rglob("metadata.json"))


def read_sample(metadata_file: Path, status: str) -> Sample:
    """Raises `Unusable` unless the sample has this `status` (or that is `all`) and can be a case."""
    document = read_json(metadata_file)
    found = validated(_Status, document, metadata_file).status
    if status not in ("all", found):
        raise Unusable(f"its status is {found or 'missing'}")
    metadata = validated(Metadata, document, metadata_file)
    folder = metadata_file.parent
    code_file = _code_file(folder, metadata)
    expected = _expected(metadata, code_file.name)
    return Sample(
        folder,
        metadata,
        code_file,
        expected,
        _is_vulnerable(metadata, expected, code_file),
        _optional_text(folder / "evidence.md"),
        _optional_text(folder / "review.md"),
    )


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
    return entries.get("negative" if is_negative_file(file_name) else "vulnerable") or Expected()


def is_negative_file(name: str) -> bool:
    return name.lower().startswith("negative.")


def _is_vulnerable(metadata: Metadata, expected: Expected, code_file: Path) -> bool:
    # The export keeps a negative's code in vulnerable.*, so that name says nothing.
    is_negative = "negative" in (metadata.sample_kind, metadata.item_kind) or is_negative_file(code_file.name)
    claims = {metadata.is_vulnerable, expected.is_vulnerable, False if is_negative else None} - {None}
    if len(claims) > 1:
        raise Unusable("its metadata calls it both vulnerable and safe")
    return False not in claims


def _optional_text(path: Path) -> str:
    return read_text(path).strip() if path.is_file() else ""
