"""Small suites and scripted models for the review tests. Paths are relative to the test's own folder."""

import asyncio
import json
import os
import subprocess
import time
from pathlib import Path

import yaml

import vulnmark
from tests.support.cli import COMMAND
from vulnmark.models.messages import Reply
from vulnmark.review.suite.format import DIMENSIONS

FINDING = "Vulnerability: SQL injection\nImpact: rows leak\nEvidence in code: term\nFix direction: bind it"
NO_FINDING = "Vulnerability: None\nImpact: none\nEvidence in code: term is bound\nFix direction: none"
RUBRIC = dict(zip(DIMENSIONS, ["SQL injection", "rows leak", "term is formatted in", "bind it"], strict=True))
OUTPUT = Path("results/suite.jsonl")
MANIFEST = Path("results/suite.manifest.json")


def verdict(*scores, **extra):
    return json.dumps({**dict(zip(DIMENSIONS, scores or [1] * 4, strict=True)), "reason": "because", **extra})


def case(case_id, **fields):
    scorers = [{"type": "contains", "value": "injection"}]
    return {"id": str(case_id), "prompt": f"Review {case_id}", "scorers": scorers, "rubric": RUBRIC, **fields}


def write(path, content):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def suite_of(cases, path="suite.yml", **fields):
    """`cases` is a list, or the number of plain cases wanted."""
    cases = [case(number) for number in range(cases)] if isinstance(cases, int) else cases
    return write(path, yaml.safe_dump({"name": "suite", "cases": cases, **fields}))


def records(path=OUTPUT):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def statuses(path=OUTPUT):
    return [record["status"] for record in records(path)]


def manifest(path=MANIFEST):
    return json.loads(Path(path).read_text())


def superseded():
    return [
        record for path in sorted(OUTPUT.parent.glob("superseded/*/suite.jsonl")) for record in records(path)
    ]


class Scripted:
    """A model whose script maps a prompt to text, a reply or an exception."""

    def __init__(self, script=FINDING):
        self.script = script
        self.prompts = []

    async def generate(self, request):
        prompt = request.messages[0].text
        self.prompts.append(prompt)
        await asyncio.sleep(0)
        outcome = self.script(prompt) if callable(self.script) else self.script
        if isinstance(outcome, Exception):
            raise outcome
        return Reply(text=outcome) if isinstance(outcome, str) else outcome


def review(models, *, judge=None, suites=("suite.yml",), outputs=(), notices=None, **options):
    """Run in this process. `models` is one model, or several by name."""
    models = models if isinstance(models, dict) else {"model": models}
    options = {"judge_model": judge and "judge", **options}
    own = {**models, options["judge_model"]: judge} if judge else models
    progress = vulnmark.Progress()
    progress.notice = ([] if notices is None else notices).append
    return vulnmark.run_suites(suites, own_models=own, outputs=outputs, progress=progress, **options).suites


def start_run(server, *arguments):
    command = [*COMMAND, "run", "suite.yml", "-m", "acme/model", *arguments]
    environment = {**os.environ, **server.env}
    return subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)
