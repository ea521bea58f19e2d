import ast

import pytest

from vulnmark.review.suite.redaction import redact_code, redact_prose

COMMIT = "0a1b2c3d4e" * 4


@pytest.mark.parametrize(
    ("code", "redacted"),
    [
        ("# see CVE-2099-10001.", "# see REDACTED."),
        ("# cve\u20112099\u201110001", "# REDACTED"),
        ("def test_cve_2099_10001(): pass", "def test_REDACTED(): pass"),
        ("fixCVE209910001()", "fixREDACTED()"),
        ("// GHSA-2c3f-4g5h-6j7m, PYSEC-2099-1, CWE-79", "// REDACTED, REDACTED, REDACTED"),
        ("/* https://example.org/bug?id=1*/", "/* REDACTED*/"),
        ("# (github.com/acme/shop/issues/1)", "# (REDACTED)"),
        ('HOME = "https://github.com/acme/shop"', 'HOME = "REDACTED"'),
        ('"""https://example.org/notes"""', '"""REDACTED"""'),
        (f"# since {COMMIT}", "# since REDACTED"),
        ("# Commit 1a2b3c4 broke it", "# Commit REDACTED broke it"),
    ],
)
def test_identifiers_are_masked(code, redacted):
    assert redact_code(code) == redacted


@pytest.mark.parametrize(
    "code",
    [
        'if url.startswith("https://api.example.com"): fetch(url)',
        'target = "http://" + host',
        f'SECRET = "{COMMIT}"',
        "MASK = 0xdeadbeefcafe1234; LIMIT = 10000000000",
    ],
)
def test_what_the_program_computes_with_is_kept(code):
    assert redact_code(code) == code


def test_redacted_code_still_parses():
    code = (
        'def cve_2099_10001(x):\n    raise ValueError(f"see https://example.org/{x}\\n")  # CVE-2099-10001\n'
    )

    assert ast.parse(redact_code(code)).body[0].name == "REDACTED"


def test_prose_reads_on_without_its_identifiers():
    text = " See https://example.org/a and 0123456789abcdef for CVE-2099-10001, above 4294967296. "

    assert redact_prose(text) == "See [source] and [commit] for the vulnerability, above 4294967296."
