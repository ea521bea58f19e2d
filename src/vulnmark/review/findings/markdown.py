"""Split Markdown into entries: labelled lines, headed sections, list items and the rows of tables."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from vulnmark.review.findings.finding import field_called

_LINE_CHARACTERS = 4000
_FENCE = re.compile(r"\s*(?:```+|~~~+)\s*(\w*)\s*")
_NOT_CODE = ("", "text", "txt", "markdown", "md", "yaml", "xml")
_TAG = re.compile(r"<(/?)([a-z_ ]{3,30})>", re.IGNORECASE)
_LINE = re.compile(
    r"(?P<indent>[\s>]*)(?P<heading>#{1,6} +)?(?P<item>(?:[-*+\u2022]|\d{1,3}[.)]) +)?(?P<text>.*)"
)
_BOLD = re.compile(r"\*\*|(?<![\w.`])__(?=[A-Z])|(?<=:)__")
_LABELLED = re.compile(r"([^:=\uff1a]{1,40}?)\s*(?:[:\uff1a]| [-\u2013\u2014] |$)\s*(.*)")
_NEXT_LABEL = re.compile(
    r"(?:[,;|.]| [-\u2013\u2014\u00b7]) +"
    r"(?=(?:file|function|lines?|cwe|reason|vulnerability|impact|evidence(?: in code)?|fix direction): )",
    re.IGNORECASE,
)
_RULE = re.compile(r"[\s|:*=_-]*")
_NOT_FINDINGS = re.compile(
    r"\W*(?:\w+ ){0,3}(?:ruled? out|considered|dismissed|rejected|false positives?|non.?(?:issues|findings)"
    r"|not (?:\w+ )?(?:vulnerab|exploitable|found|present|reported|issue|finding|affected)\w*"
    r"|checked|reasoning|thinking|thoughts?|hardening)\b[\w ,()-]{0,30}(?::|$)",
    re.IGNORECASE,
)


@dataclass
class Entry:
    title: str = ""
    body: list[str] = field(default_factory=list)
    labelled: dict[str, str] = field(default_factory=dict)
    is_item: bool = False
    """Whether a heading or a list item opens it."""
    item_indent: int = -1

    @property
    def is_labelled(self) -> bool:
        given = self.labelled.keys()
        return bool(given & {"kind", "cwe"} or (given & {"file", "function", "location"} and self.prose))

    @property
    def prose(self) -> str:
        return "\n".join(filter(None, [self.title, *self.body, self.labelled.get("reason")]))

    @property
    def fields(self) -> dict[str, str]:
        fields = dict(self.labelled)
        if self.title:
            fields.setdefault("location" if "kind" in fields else "kind", self.title)
        if self.is_item and self.body:
            fields.setdefault("reason", "\n".join(self.body))
        return fields


def entries_in(text: str) -> list[Entry]:
    """What stands under a heading such as "Ruled out" is left out."""
    reader = _Reader()
    for line, is_code in _lines(text):
        if is_code:
            reader.add_code(line)
        elif line.count("|") > 1 and (line.lstrip().startswith("|") or reader.columns):
            reader.add_row(line)
        elif not _RULE.fullmatch(line):
            reader.add_line(line)
    return reader.entries


def _lines(text: str) -> Iterator[tuple[str, bool]]:
    """Each line, and whether it is quoted code. A field in tags becomes a labelled line."""
    text = _TAG.sub(
        lambda tag: ("\n" if tag[1] else f"\n{tag[2]}: ") if field_called(tag[2]) else tag[0], text
    )
    language = None
    for line in text.split("\n"):
        if fence := _FENCE.fullmatch(line[:_LINE_CHARACTERS]):
            language = fence[1].lower() if language is None else None
        else:
            yield line[:_LINE_CHARACTERS], language not in (None, *_NOT_CODE)


class _Reader:
    def __init__(self) -> None:
        self.entries = [Entry()]
        self.columns: list[str | None] = []
        self._open: str | None = None
        """The field that an unlabelled line continues."""
        self._skipped_level: int | None = None
        """The level of the heading whose section holds no findings. 0 for a mere label."""

    def add_code(self, line: str) -> None:
        if self._open == "reason":
            self._continue(line, is_item=False)

    def add_row(self, line: str) -> None:
        cells = [_BOLD.sub("", cell).strip() for cell in re.split(r"(?<!\\)\|", line.strip().strip("|"))]
        if _RULE.fullmatch(line) or self._skipped_level is not None:
            return
        names = list(map(field_called, cells))
        if self.columns:
            entry = self._begin(Entry())
            for name, cell in zip(self.columns, cells, strict=False):
                if name:
                    entry.labelled[name] = f"{entry.labelled.get(name, '')} {cell}".strip()
        elif sum(map(bool, names)) > 1:
            self.columns = names
        elif names[0] and len(cells) > 1:
            self._set(names[0], cells[1])

    def add_line(self, line: str) -> None:
        self.columns = []
        parts = _LINE.match(_BOLD.sub("", line))
        assert parts
        is_bold = re.fullmatch(r"\*\*[^*]+\*\*:?", line.strip())
        level = len(parts["heading"].strip()) if parts["heading"] else 7 if is_bold else 0
        first, *rest = _NEXT_LABEL.split(parts["text"].strip())
        name, value = _label_of(first)
        if not name and _NOT_FINDINGS.match(first) and (level or not parts["item"]):
            self._skipped_level = level
            return
        if self._skipped_level is not None:
            ends_section = level and level <= (self._skipped_level or 7)
            if not (ends_section or (name == "kind" and not parts["item"] and not level)):
                return
            self._skipped_level = None
        indent = len(parts["indent"]) if parts["item"] and not level else -1
        is_next_item = 0 <= indent <= self.entries[-1].item_indent
        if name == "kind" and re.search(r"\d", first.removesuffix(value)):
            self._begin(Entry(value, is_item=True, item_indent=indent))
        elif name:
            if is_next_item and parts["item"][0].isdigit() and name in self.entries[-1].labelled:
                self._begin(Entry(is_item=True, item_indent=indent))
            self._set(name, value)
        elif self._open and not self.entries[-1].labelled[self._open] and level in (0, 7):
            self._continue(first, is_item=True)
        elif (
            level
            or is_next_item
            or (parts["item"] and not self._open and not self.entries[-1].title)
            or (parts["item"] and not self._open and self.entries[-1].item_indent < 0)
        ):
            self._begin(Entry(first, is_item=True, item_indent=indent))
        else:
            self._continue(first, is_item=bool(parts["item"]))
        for name, value in map(_label_of, rest):
            self._set(name or "aside", value)

    def _begin(self, entry: Entry) -> Entry:
        self.entries.append(entry)
        self._open = None
        return entry

    def _set(self, name: str, value: str) -> None:
        entry = self.entries[-1]
        earlier = entry.labelled.get(name, "")
        is_retold = name == "kind" and len(entry.labelled) == 1
        if earlier and name in ("kind", "cwe", "file", "location") and not is_retold:
            entry, earlier = self._begin(Entry()), ""
        entry.labelled[name] = f"{earlier}, {value}" if earlier else value
        self._open = name

    def _continue(self, text: str, is_item: bool) -> None:
        entry = self.entries[-1]
        if not self._open:
            entry.body.append(text)
            return
        if self._open != "aside" and not is_item:
            self._open = "reason"
        earlier = entry.labelled.get(self._open, "")
        if len(earlier) < _LINE_CHARACTERS:
            entry.labelled[self._open] = f"{earlier}\n{text}".strip()


def _label_of(text: str) -> tuple[str | None, str]:
    labelled = _LABELLED.fullmatch(text)
    return (field_called(labelled[1]), labelled[2]) if labelled else (None, "")
