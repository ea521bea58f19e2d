"""Progress on standard error: a bar on a terminal, plain lines in a log."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, TextColumn, TimeElapsedColumn
from rich.progress import Progress as Bar
from rich.table import Column

from vulnmark.cli.console import printable, warn
from vulnmark.runs.progress import Advance, Progress


def _one_line(text: str) -> str:
    return " ".join(printable(text).split())


class TerminalProgress(Progress):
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
            yield lambda line: warn(f"[{next(done)}/{total}] {_one_line(line)}")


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
