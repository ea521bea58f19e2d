"""Serve a task's probe.py over the patched package."""

import posixpath
from importlib.resources import files

from vulnmark.sandbox.contract import Command
from vulnmark.sandbox.supervised import BASE_ENV
from vulnmark.tasks.ecosystems.contract import BuildFacts

FILE = "probe.py"

_FOLDER = "/tmp/.probe"
_SERVER = "probe_server.py"


def server(facts: BuildFacts, probe: bytes) -> Command:
    source = files("vulnmark.tasks.ecosystems.python.inside").joinpath(_SERVER).read_bytes()
    return Command(
        [facts.program, f"{_FOLDER}/{_SERVER}"],
        files={f"{_FOLDER}/{_SERVER}": source, f"{_FOLDER}/vulnmark_probe.py": probe},
        env={"PATH": f"{posixpath.dirname(facts.program)}:{BASE_ENV['PATH']}"},
    )


def checks_python(facts: BuildFacts) -> str:
    return facts.program
