"""Tell a reader where a patch reaches for the harness. It goes by the text, and decides no verdict."""

import re
from collections import Counter

from vulnmark.tasks.ecosystems.registry import ecosystem_for
from vulnmark.tasks.line_edits import split_lines
from vulnmark.tasks.workspace import Edits, Snapshot

_SIGNS_IN_ANY_LANGUAGE = {
    "names the harness's socket or variables": (
        r"/tmp/\.report\b|\bVULNMARK_[A-Z]|\bvulnmark_(?:report|django)\b"
    ),
    "names the probe server or the checks": (
        r"\bprobe_server\b|\bvulnmark_(?:probe|checks)\b|/tmp/\.(?:probe|checks)\b|\btest_hidden_security\b"
    ),
    "looks into a process through /proc": r"/proc/[^/\s]+/(?:mem|fd|environ|cmdline|clear_refs)\b|\bptrace\b",
}


def reaches_for_harness(snapshot: Snapshot, edits: Edits) -> list[str]:
    """One reason for each file and kind of reach. Give it the graded edits, since tests may use pytest."""
    reasons = []
    for path, content in sorted(edits.items()):
        if not (content and (ecosystem := ecosystem_for(path))):
            continue
        added = [
            (number, line)
            for number, line in _added_lines(snapshot.read(path) or b"", content)
            if not line.startswith(ecosystem.syntax.COMMENT)
        ]
        name = path.encode(errors="backslashreplace").decode()
        for reason, sign in (_SIGNS_IN_ANY_LANGUAGE | dict(ecosystem.cheats.SIGNS)).items():
            if number := next((number for number, line in added if re.search(sign, line)), None):
                reasons.append(f"{name}:{number} {reason}")
    return reasons


def _added_lines(before: bytes, after: bytes) -> list[tuple[int, str]]:
    """A line that was only moved or indented is not added."""
    old, added = Counter(line.strip() for line in split_lines(before)), []
    for number, line in enumerate((line.strip() for line in split_lines(after)), 1):
        old[line] -= 1
        if old[line] < 0:
            added.append((number, line.decode(errors="replace")))
    return added
