"""The pytest plug-in that runs Django's own test suite, which expects `tests/runtests.py`."""

from __future__ import annotations

import importlib
import os
import sys
import tempfile
from pathlib import Path

import pytest


@pytest.hookimpl(tryfirst=True)
def pytest_sessionstart(session: pytest.Session) -> None:
    tests = Path("tests").resolve()
    selected = [Path(argument.partition("::")[0]).resolve() for argument in session.config.args]
    folders = {path.relative_to(tests).parts[0] for path in selected if tests in path.parents}
    # With no spatial database, naming these would end the whole run.
    apps = sorted(folders - {"gis_tests"})
    sys.path.insert(0, str(tests))
    os.environ.update(DJANGO_SETTINGS_MODULE="test_sqlite", TMPDIR=tempfile.mkdtemp())
    importlib.import_module("runtests").setup_run_tests(0, None, None, apps)
    session.config.addinivalue_line("python_files", "tests.py")
    utils = importlib.import_module("django.test.utils")
    utils.setup_test_environment(debug=False)
    utils.setup_databases(verbosity=0, interactive=False, serialized_aliases=set())
