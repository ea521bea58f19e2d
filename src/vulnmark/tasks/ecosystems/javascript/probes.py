"""Serve a task's probe.js over the patched package."""

import re
from importlib.resources import files

from vulnmark.sandbox.contract import Command
from vulnmark.tasks.checks import own_python
from vulnmark.tasks.ecosystems.contract import BuildFacts

FILE = "probe.js"

_SERVER = "probe_server.cjs"
_IS_ES_MODULE = re.compile(rb"^export\s", re.MULTILINE)


def server(facts: BuildFacts, probe: bytes) -> Command:
    source = files("vulnmark.tasks.ecosystems.javascript.inside").joinpath(_SERVER).read_bytes()
    # At the root of the checkout, it loads the package and its dependencies just as a test does.
    path = f"{facts.repo}/.vulnmark_probe.{'mjs' if _IS_ES_MODULE.search(probe) else 'cjs'}"
    served = f"/tmp/.probe/{_SERVER}"
    return Command([facts.program, served, path], files={served: source, path: probe})


def checks_python(facts: BuildFacts) -> str:
    return own_python.PROGRAM
