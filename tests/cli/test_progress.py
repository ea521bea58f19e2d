import os
import pty
import sys

from vulnmark.cli.console import TERMINAL

HOSTILE = "[bold]a\n\x1b]0;title\x07"


def test_a_log_gets_one_plain_line_for_each_step(capsys):
    with TERMINAL.stage("suite", 2) as advance:
        advance("first")
        advance(HOSTILE)
    lines = capsys.readouterr().err.splitlines()
    assert lines == ["suite: 2 to do", "[1/2] first", r"[2/2] [bold]a \x1b]0;title\x07"]


def test_a_terminal_gets_a_bar_in_which_text_stays_text(monkeypatch):
    screen, terminal = pty.openpty()
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "100")
    with os.fdopen(terminal, "w", encoding="utf-8") as stream, monkeypatch.context() as patch:
        patch.setattr(sys, "stderr", stream)
        with TERMINAL.stage("suite", 2) as advance:
            advance(HOSTILE)
        shown = ""
        while "1/2" not in shown or "title" not in shown:
            shown += os.read(screen, 65536).decode(errors="ignore")
    os.close(screen)
    assert "━" in shown
    assert r"[bold]a \x1b]0;title" in shown
