"""The demo's tasks pass every phase on each run, and the other tasks in turn."""

from datetime import date

import pytest

from tests.support.cli import vulnmark
from vulnmark.api.demo import DEMO_TASKS
from vulnmark.files import bundled
from vulnmark.tasks.task import select_tasks

pytestmark = pytest.mark.integration

EACH_DAY = 2


def test_the_demo_tasks_and_a_rotating_few_pass_every_phase():
    others = [task.id for task in select_tasks(bundled("tasks")) if task.id not in DEMO_TASKS]
    first = date.today().toordinal() * EACH_DAY
    chosen = [*DEMO_TASKS, *(others[(first + step) % len(others)] for step in range(EACH_DAY))]
    done = vulnmark("repair", "validate", "--strict", "--sandbox", "bubblewrap", "--task", *chosen)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "not provided" not in done.stdout
