import json
from pathlib import Path

import pytest

from vulnmark.repair.authoring.osv import read_record

UNKNOWN = {"cve_id": None, "ghsa_id": None, "cwe": [], "cvss": None, "published": None}


@pytest.mark.parametrize(
    ("record", "facts"),
    [
        (
            {
                "id": "GHSA-2222-CCCC-4444",
                "aliases": ["PYSEC-2099-1", "cve-2099-0001"],
                "published": "2026-06-01T23:04:05.123456789Z",
                "database_specific": {"cwe_ids": ["CWE-22"], "severity": "HIGH"},
                "details": "Words that are not ours.",
            },
            {
                "cve_id": "CVE-2099-0001",
                "ghsa_id": "GHSA-2222-cccc-4444",
                "cwe": ["CWE-22"],
                "cvss": None,
                "published": "2026-06-01",
            },
        ),
        (
            {
                "id": "PYSEC-2099-1",
                "published": "2022-05-14T04:04:14Z",
                "database_specific": {"nvd_published_at": "2014-05-19T14:55:00Z"},
            },
            UNKNOWN | {"published": "2014-05-19"},
        ),
        ({"id": "PYSEC-2099-1"}, UNKNOWN),
        ({"id": "PYSEC-2099-1", "aliases": None, "database_specific": None}, UNKNOWN),
        ({"id": "PYSEC-2099-1", "database_specific": {"cwe_ids": None}}, UNKNOWN),
    ],
)
def test_ids_cwe_and_date_are_taken(record, facts):
    Path("osv.json").write_text(json.dumps(record))
    assert read_record(Path("osv.json")).facts == facts
