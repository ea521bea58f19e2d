"""Check that each prompt gives away no more than its type allows."""

import posixpath
import re
from collections.abc import Iterator

from vulnmark.tasks.build import BuiltTask
from vulnmark.tasks.ecosystems.python.definitions import affected_functions
from vulnmark.tasks.line_edits import hunks_between, lines_of
from vulnmark.tasks.task import PROMPT_TYPES

_ADVISORY_ID = re.compile(r"\b(?:CVE-\d{4}-\d+|GHSA(?:-\w{4}){3}|PYSEC-\d{4}-\d+)\b", re.IGNORECASE)
_FLAW_WORDS = re.compile(
    r"\b(?:CWE\W?\d+|xss|csrf|ssrf|xxe|redos|dos|rce|inject\w*|travers\w*|overflow\w*|smuggl\w*|bypass\w*"
    r"|escap\w*|saniti[sz]\w*|(?:un)?validat\w*|unchecked|unbounded|untrusted|denial|exhaust\w*|recursi\w*"
    r"|leak\w*|disclos\w*|race|toctou|spoof\w*|forg\w*|poison\w*|deseriali[sz]\w*|quadratic|exponential"
    r"|backtrack\w*|redirect\w*|cross-site|arbitrary|crafted|malformed|malicious|attacker\w*|missing)\b",
    re.IGNORECASE,
)
_SHORTEST_TELLING_LINE = 20


def prompt_problems(built: BuiltTask) -> list[str]:
    prompts = {prompt_type: built.task.prompt(prompt_type) for prompt_type in PROMPT_TYPES}
    affected = affected_functions(built.snapshot, built.reference)
    functions = {function.name for functions in affected.values() for function in functions}
    files = {posixpath.basename(path) for path in built.reference if path.endswith(".py")}
    problems = [f"diagnose.md names {name}" for name in _names_in(prompts["diagnose"], files, functions)]
    problems += [
        f"locate.md hints at the flaw with '{word}'"
        for word in _hints_in(prompts["locate"], built, functions)
    ]
    for prompt_type, text in prompts.items():
        if prompt_type != "advisory" and (found := _ADVISORY_ID.search(text)):
            problems.append(f"{prompt_type}.md gives the advisory id {found[0]}")
        squeezed = "".join(text.split())
        quoted = next((line for line in _added_lines(built) if "".join(line.split()) in squeezed), None)
        if quoted:
            problems.append(f"{prompt_type}.md contains a line of the fix: {quoted}")
    return problems


def _names_in(text: str, files: set[str], functions: set[str]) -> list[str]:
    names = files | functions | {function.rpartition(".")[2] for function in functions}
    return sorted(name for name in names if re.search(_mention(name), text))


def _mention(name: str) -> str:
    # A function called `parse` or `received` is named only where it is written as code.
    if name.isalpha() and name.islower():
        return rf"[`.]{name}\b|\b{name}\("
    return rf"(?<!\w){re.escape(name)}(?!\w)"


def _hints_in(text: str, built: BuiltTask, functions: set[str]) -> list[str]:
    for name in sorted({*built.reference, *functions}, key=len, reverse=True):
        text = text.replace(name, " ")
    prose = re.sub(r"`[\w./]+(?:\(\))?`", " ", text)
    review = built.task.meta.review
    phrases = [review.vulnerability_type, *review.keywords] if review else []
    named = [phrase for phrase in phrases if re.search(rf"\b{re.escape(phrase)}\b", prose, re.IGNORECASE)]
    return sorted({word.lower() for word in [*_FLAW_WORDS.findall(prose), *named]})


def _added_lines(built: BuiltTask) -> Iterator[str]:
    for path, content in built.reference.items():
        if not path.endswith((".md", ".rst", ".txt")):
            before, after = built.snapshot.read(path) or b"", content or b""
            for hunk in hunks_between(before, after):
                for line in lines_of(after, hunk.new_start_line, hunk.new_end_line).splitlines():
                    code = line.strip()
                    if (
                        len(code) >= _SHORTEST_TELLING_LINE
                        and code not in before
                        and not code.startswith(b"#")
                    ):
                        yield code.decode(errors="replace")
