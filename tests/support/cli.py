"""Run vulnmark as a user does."""

import io
import os
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from unittest.mock import patch

from vulnmark.cli.app import run_command

COMMAND = [sys.executable, "-m", "vulnmark"]


def vulnmark(*arguments, env=None, cwd=None, timeout=900):
    result = subprocess.run(
        [*COMMAND, *map(str, arguments)],
        env={**os.environ, **(env or {})},
        cwd=cwd,
        capture_output=True,
        text=True,
        timeout=timeout,
        check=False,
    )
    assert "Traceback (most recent call last)" not in result.stderr, result.stderr
    return result


def in_process(*arguments, env=None):
    """The same without the second that a new process takes to start."""
    out, err = io.StringIO(), io.StringIO()
    with patch.dict(os.environ, env or {}), redirect_stdout(out), redirect_stderr(err):
        code = run_command(list(map(str, arguments)))
    return subprocess.CompletedProcess(arguments, code, out.getvalue(), err.getvalue())
