"""The facts of an OSV record. Its text is not taken: the prompts are the author's to write."""

from datetime import datetime
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from vulnmark.files import read_json, validated
from vulnmark.tasks.meta import cwe_list


class _Specific(BaseModel):
    cwe_ids: list[str] | None = None


class _Record(BaseModel):
    id: str
    aliases: list[str] | None = None
    published: datetime | None = None
    database_specific: _Specific | None = None


def facts_from_osv(path: Path) -> dict[str, Any]:
    """As fields of meta.json."""
    record = validated(_Record, read_json(path), path)
    ids = [each.strip() for each in (record.id, *(record.aliases or []))]
    return {
        "cve_id": next((each.upper() for each in ids if each.upper().startswith("CVE-")), None),
        "ghsa_id": next(
            (f"GHSA-{each[5:].lower()}" for each in ids if each.upper().startswith("GHSA-")), None
        ),
        "cwe": cwe_list(record.database_specific and record.database_specific.cwe_ids),
        "published": record.published.date().isoformat() if record.published else None,
    }
