"""Hide the identifiers that let a model recall a flaw instead of finding it."""

import re

_ADVISORY = re.compile(
    r"(?:(?<![A-Za-z])(?i:cve)|CVE|Cve)[-_ \u2010-\u2015]?(?:19|20)\d\d[-_ \u2010-\u2015]?\d{4,}"
    r"|(?<![A-Za-z])(?i:GHSA(?:[-_][0-9a-z]{4}){3}"
    r"|(?:PYSEC|RUSTSEC|OSV|RHSA|ZDI|TALOS|GO)-\d{2,4}[-:]\d+|(?:DSA|USN)-\d{4}-\d+)"
)
_WEAKNESS = re.compile(r"(?<![A-Za-z])CWE[-_ ]?\d+", re.IGNORECASE)
_FORGES = r"github\.com|gitlab\.com|bitbucket\.org|sourceforge\.net"
_LINK = re.compile(
    rf"""(?:https?://(?=\w)|\b(?:{_FORGES})/)[^\s"'`<>()\[\]{{}}\\*]*[\w/]""",
    re.IGNORECASE,
)
_PROVENANCE = re.compile(
    rf"{_FORGES}|nvd\.nist|mitre\.org|cve\.org|osv\.dev|snyk\.io|hackerone|bugzilla|advisor|/commit/",
    re.IGNORECASE,
)
_COMMIT_IN_CODE = re.compile(
    r"""(?<![\w"'`])(?=\d*[a-f])[0-9a-f]{40}(?![\w"'`])|(?<=\b[Cc]ommit )(?=[a-f]*\d)[0-9a-f]{7,40}\b"""
)
_COMMIT_IN_PROSE = re.compile(r"\b(?=\d*[a-f])[0-9a-f]{10,40}\b", re.IGNORECASE)
_MASK = "REDACTED"


def redact_code(text: str) -> str:
    """Mask advisory ids, CWE ids, links and commit hashes. The code keeps its lines and its syntax.

    An address or a hex value that opens a string is the program's data, and may be the very flaw
    (an allow-list, a hard-coded key), so it stays unless it points at the project or an advisory.
    """
    text = _LINK.sub(_mask_link, text)
    for identifier in (_ADVISORY, _WEAKNESS, _COMMIT_IN_CODE):
        text = identifier.sub(_MASK, text)
    return text


def _mask_link(link: re.Match[str]) -> str:
    before = link.string[max(0, link.start() - 3) : link.start()]
    opens_string = before.endswith(('"', "'", "`")) and before not in ('"""', "'''")
    return link[0] if opens_string and not _PROVENANCE.search(link[0]) else _MASK


def redact_prose(text: str) -> str:
    """A description of a flaw, such as a rubric's, with plain words in place of its identifiers."""
    text = _LINK.sub("[source]", text)
    text = _ADVISORY.sub("the vulnerability", text)
    return _COMMIT_IN_PROSE.sub("[commit]", text).strip()
