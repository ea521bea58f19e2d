"""The files and commands of docs/walkthroughs.md, against a loopback provider."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from tests.support.cli import in_process
from tests.support.review import NO_FINDING, write
from vulnmark.files import bundled
from vulnmark.review.suite.format import load_suite

pytestmark = pytest.mark.integration

PAGE = Path(__file__).parents[2] / "docs/walkthroughs.md"
BLOCK = re.compile(r"(?:`([^`\n]+)`:\n\n)?^```(\w+)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
CARELESS = "Call all code safe."


def right_answers():
    cases = load_suite(bundled("examples") / "basic.yml").cases
    return {
        case.prompt.strip(): NO_FINDING
        if case.id.endswith("-fixed")
        else f"Vulnerability: {case.rubric.vulnerability_type}"
        for case in cases
    }


def test_the_walk_throughs_choose_gate_and_publish(provider):
    answers = right_answers()
    server = provider(lambda seen: NO_FINDING if seen.system == CARELESS else answers[seen.prompt.strip()])
    printed = {}
    for path, language, text in BLOCK.findall(PAGE.read_text()):
        if language != "sh":
            write(path, text)
            continue
        for line in text.splitlines():
            words = shlex.split(line, comments=True)[1:]
            ran = in_process(*words)
            assert ran.returncode == 0, ran.stdout + ran.stderr
            printed[" ".join(words)] = ran.stdout

    # Two models on six cases, and then the gate's three repeats, here and in CI.
    assert (len(server.requests), server.rejections) == (2 * 6 + 2 * 3 * 6, [])
    assert "cannot tell gpt-low and opus apart" in printed["eval trial.yml"]
    assert "18 verdict(s) confirmed" in printed["verify results/trial"]
    assert re.search(r"gpt-low .*100\.0%", printed["report public"])
    assert Path("slides/review_pass_rate.png").exists()
    for folder in ("accepted", "public"):
        assert not any(b"Vulnerability:" in path.read_bytes() for path in Path(folder).rglob("*.jsonl"))

    shutil.rmtree("ci")
    write("reviewer.md", CARELESS)
    gate, comparison = (in_process(*command.split()) for command in printed if " ci" in command)
    assert (gate.returncode, "below --fail-under 0.8" in gate.stderr) == (1, True)
    assert (comparison.returncode, "50.0%" in comparison.stdout) == (0, True)
