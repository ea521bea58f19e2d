"""Run repair commands in this process, which spares each test the start of a new one."""

import asyncio
import io
import json
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path

from tests.support.toy_task import TASK_ID
from vulnmark.cli.app import run_command
from vulnmark.repair.grading.grader import open_grader
from vulnmark.sandbox.choose import SandboxChoice
from vulnmark.tasks.build import open_builder
from vulnmark.tasks.task import load_task

MODEL = "acme/model"
RESULT = Path("results", f"{TASK_ID}__acme%2Fmodel__advisory.json")


@dataclass
class Ran:
    code: int
    said: str


def repair(*arguments):
    said = io.StringIO()
    with redirect_stdout(said), redirect_stderr(said):
        code = run_command(["repair", *map(str, arguments)])
    return Ran(code, said.getvalue())


def benchmark(*flags, model=MODEL):
    return repair("benchmark", "--model", model, "--prompt-type", "advisory", "--retries", "0", *flags)


def saved(path=RESULT):
    return json.loads(Path(path).read_text())


def result_names():
    return sorted(path.name for path in Path("results").glob("*.json"))


def edit_json(path, **changes):
    Path(path).write_text(json.dumps(saved(path) | changes))


def grader_of(folder):
    async def build():
        task = load_task(folder)
        async with open_builder(SandboxChoice("auto"), [task]) as builder:
            return await open_grader(await builder.build(task), must_be_sound=False)

    return asyncio.run(build())
