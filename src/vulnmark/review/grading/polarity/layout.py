"""Bring Markdown, JSON and tagged answers to one shape: lower-case lines of `label: value`."""

import json
import re
from collections.abc import Iterator

_JSON_OPENS = re.compile(r'(?:\A|\n)[ \t]*(?=(?:\[\s*)?\{\s*")')
_JSON_KEY = re.compile(r"""[{,]\s*["']([\w ]{1,40})["']\s*:""")
_WORD_JOIN = re.compile(r"(?<=[a-z])(?=[A-Z])|[_-]")
_TAG = re.compile(r"<(/?)([a-z_]{1,30})>")
_STYLE_TAGS = frozenset({"b", "i", "em", "strong", "code", "p", "li", "ul", "br", "h", "summary", "details"})
_FENCE = re.compile(r"^[ \t]*(?:```|~~~).*$", re.MULTILINE)
_PLAIN_PUNCTUATION = (("\u2019", "'"), ("\uff1a", ":"), ("\u2011", "-"), ("\u00a0", " "), ("\ufeff", ""))


def as_plain_lines(answer: str) -> str:
    for typeset, plain in _PLAIN_PUNCTUATION:
        answer = answer.replace(typeset, plain)
    if "{" in answer:
        answer = _unfold_json(answer)
    answer = answer.lower().replace("\r\n", "\n").replace("*", "").replace("__", "")
    return _TAG.sub(_tag_as_label, answer) if "</" in answer else answer


def without_code_blocks(lines: str) -> str:
    """The text around fenced blocks, or the inside of them when nothing is around."""
    if "```" not in lines and "~~~" not in lines:
        return lines
    parts = _FENCE.split(lines)
    return "\n".join(parts[::2]).strip() or "\n".join(parts)


def _tag_as_label(tag: re.Match[str]) -> str:
    if tag[2] in _STYLE_TAGS:
        return ""
    return "\n" if tag[1] else f"\n{tag[2]}: "


def _unfold_json(answer: str) -> str:
    if opening := _JSON_OPENS.search(answer):
        try:
            value, end = json.JSONDecoder(strict=False).raw_decode(answer, opening.end())
            return "\n".join([answer[: opening.start()], *_json_lines("", value), answer[end:]])
        except (ValueError, RecursionError):
            pass  # Cut short or loosely written: its keys can still be read one by one.
    return _JSON_KEY.sub(lambda key: f"\n{_WORD_JOIN.sub(' ', key[1])}:", answer)


def _json_lines(key: str, value: object) -> Iterator[str]:
    label = _WORD_JOIN.sub(" ", key)
    if isinstance(value, dict) and value:
        for inner_key, inner in value.items():
            names_it = inner_key.lower() in ("type", "name", "title", "class", "category")
            states_it = inner_key.lower() in ("found", "present", "detected", "exists")
            yield from _json_lines((key or "finding") if names_it or states_it else inner_key, inner)
    elif isinstance(value, list) and value:
        for item in value:
            yield from _json_lines(key, item)
    else:
        text = "none" if value in (None, "", [], {}) else str(value)
        yield f"{label}: {text.replace('_', ' ')}\n"
