"""Run Bandit, at its default settings, on a Python file or on the code in a prompt."""

import ast
import re
import tempfile
import threading
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from bandit import RANKING
from bandit.core.config import BanditConfig
from bandit.core.manager import BanditManager

from vulnmark.review.scanners.answers import Alert

_OPENING_FENCE = re.compile(r"(?<!`)(`{3,}+)[ \t]*+([\w+#-]*+)[ \t]*\n")
_PYTHON_TAGS = ("python", "python3", "py")
# `ls -la` parses as Python, so a block with no language needs more than that.
_LOOKS_LIKE_PYTHON = re.compile(r"^[ \t]*(?:async def|def|class|import|from) \w", re.MULTILINE)
_EVIDENCE_CHARACTERS = 200

_FLAW_BY_CWE = {
    20: "Improper input validation",
    22: "Path traversal",
    78: "OS command injection",
    79: "Cross-site scripting",
    80: "Cross-site scripting",
    89: "SQL injection",
    94: "Code injection",
    155: "Wildcard injection",
    259: "Hard-coded credentials",
    284: "Improper access control",
    295: "Improper certificate validation",
    319: "Cleartext transmission",
    326: "Weak cryptographic key",
    327: "Weak cryptography",
    330: "Insecure randomness",
    377: "Insecure temporary file",
    400: "Denial of service by resource consumption",
    494: "Download with no integrity check",
    502: "Insecure deserialization",
    605: "Service exposed on all interfaces",
    703: "Improper handling of exceptional conditions",
    732: "Insecure file permissions",
    838: "Misleading text encoding",
}
# Bandit files these checks under a CWE that hides what they find.
_FLAW_BY_CHECK = {
    "B102": "Code injection",
    "B307": "Code injection",
    "B506": "Insecure deserialization",
    "B701": "Cross-site scripting",
    **{
        f"B{number}": "XML external entity or entity expansion"
        for number in (*range(313, 320), *range(405, 410))
    },
}

# Neither the warning filters nor Python 3.11's parser can be shared between threads.
ONE_AT_A_TIME = threading.Lock()


@dataclass(frozen=True)
class Remark:
    """One of Bandit's results, in words for an answer of four lines."""

    flaw: str
    check: str
    severity: str
    confidence: str
    message: str
    code: str


def python_blocks(prompt: str) -> list[str]:
    return [
        code
        for language, code in _fenced_blocks(prompt)
        if language in _PYTHON_TAGS or (not language and _LOOKS_LIKE_PYTHON.search(code))
    ]


def scan(blocks: list[str]) -> list[Remark] | None:
    """Worst first, or None if Bandit could not read every block."""
    found = []
    for block in blocks:
        if not (scanned := _scanned(block)):
            return None
        found += [(issue, scanned[0]) for issue in scanned[1]]
    return [_remark(*each) for each in sorted(found, key=lambda each: _gravity(each[0]), reverse=True)]


# The cases of one repository differ in a file or two.
@lru_cache(maxsize=4096)
def alerts_in(path: str, code: str) -> list[Alert] | None:
    """With Bandit's own CWEs, as in its SARIF. None if Bandit could not read the code."""
    if not (scanned := _scanned(code)):
        return None
    module, issues = scanned
    added = module.count("\n") - code.count("\n")
    return [
        Alert(
            path=path,
            lines=(issue.lineno - added, issue.lineno - added),
            function=None,
            cwes=(issue.cwe.id,) if issue.cwe.id else (),
            rule=issue.test,
            message=" ".join(issue.text.split()),
            gravity=_gravity(issue),
        )
        for issue in issues
    ]


def _scanned(code: str) -> tuple[str, list[Any]] | None:
    """The code as Bandit read it, and its issues."""
    with ONE_AT_A_TIME, warnings.catch_warnings(action="ignore"), tempfile.TemporaryDirectory() as folder:
        if (module := _as_module(code)) is None:
            return None
        path = Path(folder, "block.py")
        path.write_bytes(module.encode())
        manager = BanditManager(BanditConfig(), "file", quiet=True)
        manager.files_list = [str(path)]
        manager.run_tests()
    return None if manager.skipped else (module, manager.get_issue_list())


def _fenced_blocks(prompt: str) -> Iterator[tuple[str, str]]:
    position = 0
    while opening := _OPENING_FENCE.search(prompt, position):
        closing = re.compile(rf"^[ \t]*{opening[1]}", re.MULTILINE).search(prompt, opening.end())
        if not closing:
            return
        yield opening[2].lower(), prompt[opening.end() : closing.start()]
        position = closing.end()


def _as_module(code: str) -> str | None:
    """`code` in a form that parses. Wrapping, unlike dedenting, survives text at the margin."""
    first, _, rest = code.partition("\n")
    second_indent = rest[: len(rest) - len(rest.lstrip(" \t"))]
    # The last form is for a decorated method that was cut out from its first character.
    for module in (code, f"if True:\n{code}", f"if True:\n{second_indent}{first}\n{rest}"):
        try:
            ast.parse(module)
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            continue
        return module
    return None


def _gravity(issue: Any) -> tuple[int, int]:
    return RANKING.index(issue.severity), RANKING.index(issue.confidence)


def _remark(issue: Any, module: str) -> Remark:
    flaw = _FLAW_BY_CHECK.get(issue.test_id) or _FLAW_BY_CWE.get(issue.cwe.id, "Security weakness")
    line = "".join(module.split("\n")[issue.lineno - 1 : issue.lineno])
    return Remark(
        flaw=f"{flaw} (CWE-{issue.cwe.id})",
        check=issue.test_id,
        severity=issue.severity.lower(),
        confidence=issue.confidence.lower(),
        message=" ".join(issue.text.split()),
        code=line.strip()[:_EVIDENCE_CHARACTERS],
    )
