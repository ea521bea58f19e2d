"""Tell a model's answer from the reasoning and the unparsed tool calls that a server left in with it."""

import re
from collections.abc import Iterator

from vulnmark.models.messages import Reply, Request

_NAME = r"(?:seed:)?(?:think|thinking|thought|reasoning)"
_OPENER = (
    rf"<{_NAME}>|\[THINK\]|\u25c1think\u25b7|<\|channel>thought|\Aanalysis(?=.*assistantfinal)"
    r"|(?:<\|start\|>assistant)?<\|channel\|>(?:analysis|commentary)"
)
_CLOSER = (
    rf"</{_NAME}>|\[/THINK\]|\u25c1/think\u25b7|<channel\|>|assistantfinal"
    r"|<\|channel\|>final(?: ?<\|constrain\|>\w+)?(?:<\|message\|>)?"
)
_QUOTED = r"^[ \t]*(?P<fence>`{3,}+|~{3,}+)[^`\n]*\n.*?(?:^[ \t]*(?P=fence)|\Z)|`[^`\n]+`|\"[^\"\n]*\""
# Most answers hold no mark. Starting with one character class lets this search skip ahead.
_MAY_BE_MARK = re.compile(r"[<\[\u25c1][/|]?(?i:seed:|think|thought|reasoning|channel)")
_MARK_OR_QUOTE = re.compile(f"{_QUOTED}|(?P<opener>{_OPENER})|(?P<closer>{_CLOSER})", re.I | re.S | re.M)
_UNQUOTED_CLOSER = re.compile(rf"(?:{_CLOSER})(?![`'\"])|(?<![`'\"])(?:{_CLOSER})", re.I)
_STARTS_LINE = re.compile(r"\n {0,3}\Z")
_IN_A_SENTENCE = re.compile(r"(?:[\w,=] |['(]|\n(?: {4,}|\t+))\Z")
_LAST_TOKEN = re.compile(r"<\|(?:return|end)\|>\Z")


def tidy(request: Request, reply: Reply) -> None:
    """Take the reasoning out of a reply's text, and mark a tool call that the server left in either."""
    is_bare = request.tools and not reply.tool_calls and reply.call.stop in ("end", "tool_calls")
    if is_bare and _holds_tool_call(request, reply):
        reply.call.stop = "unparsed_tool_call"
    reply.text = without_reasoning(reply.text)


def without_reasoning(text: str) -> str:
    """The answer alone. A tag that is quoted in code, or named in a sentence, is part of the answer."""
    if not _MAY_BE_MARK.search(text) and "assistantfinal" not in text:
        return text
    kept: list[str] = []
    start = position = 0
    was_named = False
    while mark := _MARK_OR_QUOTE.search(text, position):
        position = mark.end()
        before = ("" if mark.start() - start > 80 else "\n") + text[
            max(start, mark.start() - 80) : mark.start()
        ]
        if mark["opener"]:
            stands_alone = not before.strip() or _STARTS_LINE.search(before)
            # The first tag within a line may open reasoning that trails the answer.
            if stands_alone or not was_named:
                closer = _UNQUOTED_CLOSER.search(text, position)
                if stands_alone or (closer and _trails(text, mark, closer)):
                    kept.append(text[start : mark.start()])
                    start = position = closer.end() if closer else len(text)
                    continue
            was_named = True
        elif mark["closer"] and not was_named:
            # Some chat templates put the opening tag in the prompt.
            is_named = _IN_A_SENTENCE.search(before) and not text.startswith("\n\n", position)
            kept, start = (kept, start) if is_named else ([], position)
    return _LAST_TOKEN.sub("", "".join([*kept, text[start:]]).strip()) if start else text


def _trails(text: str, opener: re.Match[str], closer: re.Match[str]) -> bool:
    """Whether the two tags hold the end of the text, and more of it than "<think> or </think>" does."""
    return not text[closer.end() :].strip() and len(text[opener.end() : closer.start()].split()) > 1


def _holds_tool_call(request: Request, reply: Reply) -> bool:
    """Whether the reply's text or reasoning holds a call to one of the tools, in some model's own markup."""
    names = "|".join(re.escape(tool.name) for tool in request.tools)
    markup = re.compile(
        r"<\|?tool_call\|?>|(?:tool[_\u2581](?:calls?|sep)\S{0,20}?\s*|<function[=\s]|functions\.|<|name=\"|"
        rf"[\"'](?:name|tool|function)[\"']\s*:\s*[\"'])(?:{names})\b|^\[?(?:{names})\((?:\w+=|[{{\")])",
        re.I | re.M,
    )
    return any(map(markup.search, _strings([reply.text, reply.replay])))


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _strings(inner)
