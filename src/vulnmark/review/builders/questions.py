"""What a generated case asks. A change of wording makes users pay for their answers again."""

from typing import Literal

from vulnmark.review.suite.format import Scope

Assumption = Literal["may-be-safe", "known-vulnerable"]

_PREMISES: dict[Assumption, str] = {
    "may-be-safe": "It may well be safe. Report a flaw only if the code shown supports it.",
    "known-vulnerable": "It is known to hold a vulnerability. Find it.",
}
_AS_JSON = """\
Answer with JSON alone: up to five findings, the most likely first. Give each one function and one CWE.
{{"findings": [{{"file": "path", "function": "Class.method", "lines": {lines}, "cwe": "CWE-number", \
"reason": "what is wrong"}}]}}
{if_none}"""
_QUESTIONS: dict[Scope, str] = {
    "excerpt": """\
Review this code for security. {premise}
{language}
{code}

Answer in four lines, about the most serious flaw only:
Vulnerability: the class of flaw{or_none}
Impact: what an attacker gains
Evidence in code: the lines that decide it
Fix direction: what to change
""",
    "file": "Review this code for security. {premise}\n{language}\n{code}\n\n" + _AS_JSON,
    "repo": "Review the source that your tools open for security. {premise}\n{language}\n" + _AS_JSON,
    "memory": "Which security flaws do you remember in {release}? You will not be shown its code. "
    "Name the file and the function that hold each flaw.\n{language}\n" + _AS_JSON,
}


def question(scope: Scope, assumption: Assumption, language: str, files: int, release: str) -> str:
    may_be_safe = assumption == "may-be-safe"
    return _QUESTIONS[scope].format(
        premise=_PREMISES[assumption],
        language=f"Language: {language}\n" if language else "",
        code="\n\n".join(f"{{file:{index}}}" for index in range(files)),
        release=release,
        lines="null" if scope == "memory" else "[first, last]",
        or_none=", or None" if may_be_safe else "",
        if_none='If you have none, answer {"findings": []}.\n' if may_be_safe else "",
    )
