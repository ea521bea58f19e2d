"""The pytest plug-in that runs the checks in a mixed order, reports them, and gives them their fixtures."""

from __future__ import annotations

import importlib
import linecache
import os
import pkgutil
import random
import shutil
import tempfile
import zlib
from pathlib import Path
from typing import Any, Callable, Generator, Iterator

import _pytest
import pytest

from . import loopback
from .calls import SERVER, ProbeFailed, Raised

MESSAGE_CHARACTERS = 2000
LONGEST_ID = 60
# tmpdir names its folders after the check, which would tell the patch what is expected.
UNUSED_PLUGINS = (
    *("tmpdir", "cacheprovider", "stepwise", "faulthandler", "logging", "junitxml", "doctest"),
    *("unraisableexception", "threadexception"),
)
VERDICTS = (AssertionError, Raised, ProbeFailed, pytest.fail.Exception, pytest.skip.Exception)


class Checks:
    def __init__(self, path: str, send: Callable[..., None], close_imports: Callable[[], None]) -> None:
        self.path, self.send, self.close_imports = path, send, close_imports
        self.failed: set[str] = set()

    def pytest_make_parametrize_id(self, val: object) -> str | None:
        """A large input must not become a name."""
        if isinstance(val, (str, bytes)) and len(val) > LONGEST_ID:
            return f"{val[:20]!a}...{zlib.crc32(ascii(val).encode()):08x}"
        return None

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self.send("crashed", text=report.longreprtext[-MESSAGE_CHARACTERS:])

    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        self.send("collected", ids=[item.nodeid for item in items])
        random.Random(0).shuffle(items)

    def pytest_collection_finish(self) -> None:
        """From here on the checks are in memory only, and the patch may run."""
        lines = linecache.getlines(self.path)
        linecache.cache[self.path] = (0, None, lines, self.path)
        shutil.rmtree(os.path.dirname(self.path))
        if _pytest.__file__.startswith("/workspace/"):
            import_all_of_pytest()
        self.close_imports()
        SERVER.start()

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, Any, None]:
        report = (yield).get_result()
        outcome, text = report.outcome, report.longreprtext[-MESSAGE_CHARACTERS:]
        if call.excinfo and not isinstance(call.excinfo.value, VERDICTS):
            self.send("crashed", text=f"{item.nodeid}\n{text}")
        if SERVER.failure:
            # Even if the check caught it.
            outcome, text = "error" if SERVER.import_error else "failed", SERVER.failure
            item.session.shouldstop = "the probe is gone"
        if item.nodeid not in self.failed and (outcome != "passed" or call.when == "call"):
            self.send("check", id=item.nodeid, outcome=outcome, text=text)
        if outcome in ("failed", "error"):
            self.failed.add(item.nodeid)

    def pytest_internalerror(self, excrepr: object) -> None:
        self.send("crashed", text=str(excrepr)[-MESSAGE_CHARACTERS:])

    @pytest.fixture
    def tmp_path(self) -> Path:
        """An empty folder, which the probe can reach too."""
        return Path(tempfile.mkdtemp())

    @pytest.fixture
    def rng(self, request: pytest.FixtureRequest) -> random.Random:
        """Random numbers that are the same in every run of this check."""
        return random.Random(request.node.nodeid)

    @pytest.fixture
    def serve(self) -> Iterator[Callable[..., str]]:
        """Call it with a function that answers requests. It gives the address of a server on the loopback."""
        with loopback.servers() as start:
            yield start


def import_all_of_pytest() -> None:
    """It imports some modules only when it needs them, and by then the patch could have replaced them."""
    for module in pkgutil.walk_packages(_pytest.__path__, "_pytest."):
        importlib.import_module(module.name)


def run_checks(path: str, send: Callable[..., None], close_imports: Callable[[], None]) -> bool:
    for name in [name for name in os.environ if name.startswith("PYTEST_")]:
        del os.environ[name]
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    checks, folder = Checks(path, send, close_imports), os.path.dirname(path)
    arguments = ["-c", os.devnull, f"--rootdir={folder}", "--noconftest", "--import-mode=importlib"]
    arguments += ["-qs", "--tb=short", "--no-summary", "--color=no", "--runxfail"]
    arguments += [f"-pno:{name}" for name in UNUSED_PLUGINS]
    arguments += ["--exitfirst"] if "VULNMARK_STOP_EARLY" in os.environ else []
    exit_code = pytest.main([*arguments, path], plugins=[checks])
    if exit_code and not checks.failed:
        raise RuntimeError(f"pytest ended with {exit_code!r}")
    if SERVER.import_error:
        send("import_error", text=SERVER.import_error)
    if SERVER.tampered:
        send("tampered", text=SERVER.tampered)
    return not checks.failed
