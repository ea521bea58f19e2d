"""Python packages, tested with pytest."""

from vulnmark.tasks.ecosystems.contract import Ecosystem
from vulnmark.tasks.ecosystems.python import (
    cheats,
    drafting,
    outline,
    packages,
    probes,
    pytest_runs,
    pytest_suites,
    recipe,
)

PYTHON = Ecosystem("Python", packages, recipe, pytest_runs, outline, probes, cheats, pytest_suites, drafting)
