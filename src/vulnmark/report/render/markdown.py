"""The report as GitHub-flavoured Markdown."""

import re
from collections.abc import Iterable, Iterator

from vulnmark.report.render.sections import LEGEND, sections
from vulnmark.report.render.tables import Table
from vulnmark.report.stats.summary import Report
from vulnmark.report.wording import one_line

_MARKUP = re.compile(r"[\\`*_\[\]|~#!]|\$(?!\d)")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})
# GitHub makes links of bare addresses and @names, escaped or not, unless something splits them.
_LINK_STARTS = re.compile(r"(?<=@)|(?<=:)(?=//)|(?<=www)(?=\.)", re.IGNORECASE)
_LIST_MARKER = re.compile(r"^(\d*)([-+.)])(?= )")


def render_markdown(report: Report) -> str:
    laid_out = sections(report)
    blocks = ["# vulnmark report", LEGEND]
    blocks += [f"> **Warning:** {_escaped(warning)}" for warning in report.warnings]
    for section in laid_out:
        if section.leaderboard:
            blocks += [f"## {section.leaderboard.title}", "\n".join(_table(section.leaderboard))]
        if section.verdicts:
            blocks.append("\n".join(f"- {_escaped(verdict)}" for verdict in section.verdicts))
    for section in laid_out:
        blocks.append(f"## {section.title}")
        for table in section.tables:
            blocks += [f"### {table.title}", table.note, "\n".join(_table(table))]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _table(table: Table) -> Iterator[str]:
    header = table.header()
    yield _row(map(_escaped, header))
    yield _row(["---"] * (len(header) - len(table.columns)) + ["---:"] * len(table.columns))
    for row in table.rows:
        yield _row(map(_escaped, table.cells(row)))


def _row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _escaped(text: str) -> str:
    text = _MARKUP.sub(r"\\\g<0>", one_line(text).strip()).translate(_ENTITIES)
    return _LINK_STARTS.sub("&#8288;", _LIST_MARKER.sub(r"\1\\\2", text))
