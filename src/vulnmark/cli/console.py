"""Terminal output. Text from users, models and tasks is never markup or a control sequence."""

import logging
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress as Bar, TextColumn, TimeElapsedColumn
from rich.table import Column
from rich.text import Text

from vulnmark.runs.progress import Advance, Progress

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: object) -> str:
    return _CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), str(text))


def plain(text: object, style: str = "") -> Text:
    """A table cell or progress label."""
    return Text(printable(text), style=style)


def terminal() -> Console:
    console = Console(markup=False, highlight=False, emoji=False)
    # A log has no width, and Rich would fold its tables at 80 columns.
    if not console.is_terminal:
        console.width = 200
    return console


def say(text: object = "") -> None:
    print(printable(text), flush=True)


def warn(text: object) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def _one_line(text: str) -> str:
    return " ".join(printable(text).split())


class TerminalProgress(Progress):
    def __init__(self, logs_each_piece: bool = True) -> None:
        """A terminal gets a bar for each stage. A log gets a line, and may get one for each piece of work."""
        self._logs_each_piece = logs_each_piece

    def notice(self, line: str) -> None:
        warn(line)

    @contextmanager
    def stage(self, label: str, total: int) -> Iterator[Advance]:
        console = Console(stderr=True, markup=False, highlight=False, emoji=False)
        if total and sys.stderr.isatty() and console.is_interactive:
            with _bar(console) as bar:
                task = bar.add_task(_one_line(label), total=total, latest="")
                yield lambda line: bar.update(task, advance=1, latest=_one_line(line))
        else:
            if total:
                warn(f"{_one_line(label)}: {total} to do")
            done = count(1)

            def advance(line: str) -> None:
                if self._logs_each_piece:
                    warn(f"[{next(done)}/{total}] {_one_line(line)}")

            yield advance


class NoticeHandler(logging.Handler):
    """For notices that come through the logger, which would otherwise reach the terminal unescaped."""

    def emit(self, record: logging.LogRecord) -> None:
        warn(record.getMessage())


TERMINAL = TerminalProgress()


def _bar(console: Console) -> Bar:
    return Bar(
        TextColumn("{task.description}", markup=False, table_column=Column(no_wrap=True, max_width=28)),
        BarColumn(bar_width=20),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
        TextColumn("{task.fields[latest]}", "dim", markup=False, table_column=Column(no_wrap=True, ratio=1)),
        console=console,
        expand=True,
        refresh_per_second=4,
        # Rich would send redirected output to the terminal too, past `> file`.
        redirect_stdout=sys.stdout.isatty(),
    )
