"""The facts of an OSV record. Its text is not taken: the prompts are the author's to write."""

from datetime import datetime
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from vulnmark.files import read_json, validated
from vulnmark.tasks.meta import cwe_list


class _Specific(BaseModel):
    cwe_ids: list[str] | None = None
    nvd_published_at: datetime | None = None


class _Record(BaseModel):
    id: str
    aliases: list[str] | None = None
    published: datetime | None = None
    database_specific: _Specific | None = None


def facts_from_osv(path: Path) -> dict[str, Any]:
    """As fields of meta.json."""
    record = validated(_Record, read_json(path), path)
    ids = [each.strip() for each in (record.id, *(record.aliases or []))]
    specific = record.database_specific or _Specific()
    days = [each.date().isoformat() for each in (record.published, specific.nvd_published_at) if each]
    return {
        "cve_id": next((each.upper() for each in ids if each.upper().startswith("CVE-")), None),
        "ghsa_id": next(
            (f"GHSA-{each[5:].lower()}" for each in ids if each.upper().startswith("GHSA-")), None
        ),
        "cwe": cwe_list(specific.cwe_ids),
        "published": min(days, default=None),
    }
