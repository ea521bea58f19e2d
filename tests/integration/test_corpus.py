"""The bundled tasks pass every phase, each in its turn. The demo validates its own, in test_installs.py."""

import re
from collections import defaultdict
from datetime import date

import pytest

from tests.support.cli import vulnmark
from vulnmark.api.demo import DEMO_TASKS
from vulnmark.files import bundled
from vulnmark.tasks.task import select_tasks

pytestmark = pytest.mark.integration


def test_the_days_task_of_each_language_passes_every_phase():
    """No more in a day, since one with a large suite takes minutes."""
    day, by_language = date.today().toordinal(), defaultdict(list)
    for task in select_tasks(bundled("tasks")):
        if task.id not in DEMO_TASKS:
            by_language[task.meta.language].append(task.id)
    chosen = [others[day % len(others)] for others in by_language.values()]
    done = vulnmark("repair", "validate", "--strict", "--sandbox", "bubblewrap", "--task", *chosen)
    assert done.returncode == 0, done.stdout + done.stderr
    # In a small package the checks may reach every function, which leaves none for `collateral` to break.
    assert not re.search(r"(?:fair|strict|forged): not provided", done.stderr)
