import json
from pathlib import Path

from tests.review.builders.generated import finding, passes, prompts
from tests.support import toy_task
from tests.support.cli import in_process
from vulnmark.review.builders.cve.sources import TaskSource
from vulnmark.review.builders.cve.suites import write_cve_suites
from vulnmark.review.suite.format import load_suite
from vulnmark.review.validation import validate_suites
from vulnmark.tasks.task import select_tasks

SUITES = [Path("examples/cve-may-be-safe.yml"), Path("examples/cve-known-vulnerable.yml")]
NOTES = {
    "vulnerability_type": "Folder escape",
    "impact": f"As {toy_task.TASK_ID} says, files leak.",
    "code_evidence": "The joined path is not checked.",
    "fix_direction": "Check it.",
    "keywords": ["dot-dot"],
    "context": ["src/shelf/labels.py:label"],
}


def test_a_task_from_elsewhere_gives_a_pair_under_both_assumptions():
    toy_task.make_toy_task("tasks")

    result = in_process("cve-suite")

    assert result.returncode == 0, result.stderr
    assert list(validate_suites(SUITES)) == []
    for path in SUITES:
        before, after = prompts(path).values()
        assert after == before.replace("    return path\n", toy_task.FIXED_ENDING) != before
        assert "Where the file" not in before
        assert ("may well be safe" in before) == (path == SUITES[0])
    vulnerable, fixed = load_suite(SUITES[0]).cases
    assert passes(vulnerable, finding("Directory traversal"))
    assert not passes(vulnerable, finding("SQL injection"))
    assert passes(fixed, "Vulnerability: None")
    assert not passes(fixed, finding("Directory traversal"))
    assert "outside the shelf" in vulnerable.rubric.code_evidence
    assert toy_task.TASK_ID not in vulnerable.rubric.notes
    assert "this flaw is gone: path traversal" in fixed.rubric.notes

    in_process("run", SUITES[0], "-m", "baseline:always-safe")
    record = json.loads(Path("results/cve-may-be-safe.jsonl").read_text().splitlines()[0])
    assert record["metadata"]["task_id"] == record["metadata"]["pair_id"] == toy_task.TASK_ID


def test_review_notes_give_the_rubric_and_can_exclude_the_control():
    toy_task.make_toy_task("tasks", review=NOTES | {"control_excluded": "links are followed"})

    result = in_process("cve-suite", "--prompt-assumption", "may-be-safe", "-o", "one.yml")

    suite = load_suite("one.yml")
    (case,) = suite.cases
    assert case.rubric.impact == "As the vulnerability says, files leak."
    assert passes(case, finding("Dot dot segments"))
    assert "def label" in prompts("one.yml")[case.id]
    assert suite.metadata["left_out"] == {"control: its task excludes it": 1}
    assert "links are followed" in result.stdout


def test_a_task_that_does_not_build_is_reported_and_spares_the_rest():
    toy_task.make_toy_task("tasks")
    toy_task.make_toy_task("tasks", "BROKEN", {"setup.sh": "exit 3\n"})

    result = in_process("cve-suite")

    assert result.returncode == 1
    assert "BROKEN" in result.stderr
    assert len(load_suite(SUITES[0]).cases) == 2


def test_code_with_two_flaws_is_no_control_and_either_flaw_is_right():
    source = b"def fetch(name):\n    text = read(name)\n    return render(text)\n"
    fixes = {"A": (b"read(name)", b"read(clean(name))"), "B": (b"render(text)", b"render(escape(text))")}
    toy_task.make_toy_task("tasks", "A", review=NOTES | {"context": []})
    markup = {"vulnerability_type": "Script injection", "code_evidence": "No escaping.", "context": []}
    toy_task.make_toy_task("tasks", "B", cwe=["CWE-79"], review=NOTES | markup)
    built = [
        TaskSource(task, {"a.py": source}, {"a.py": source.replace(*fixes[task.id])})
        for task in select_tasks(Path("tasks"))
    ]

    written = write_cve_suites(built, Path("two.yml"), "may-be-safe")

    first, second = load_suite("two.yml").cases
    assert written.selection.left_out == {"control: it holds another CVE": ["A (B)", "B (A)"]}
    assert "Script injection. No escaping." in first.rubric.notes
    assert first.metadata["cluster"] == second.metadata["cluster"]
    for case in (first, second):
        assert passes(case, finding("XSS"))
        assert passes(case, finding("Path traversal"))
        assert not passes(case, finding("SQL injection"))
