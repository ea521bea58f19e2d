from dataclasses import replace

import pytest

from vulnmark.repair.validation import prompt_problems
from vulnmark.tasks.task import load_task


@pytest.mark.parametrize(
    ("prompt", "text", "problem"),
    [
        ("diagnose", "We cannot locate the cause. Some paths lead outside.", None),
        ("diagnose", "Look in paths.py.", "names paths.py"),
        ("diagnose", "Calling `locate` leads outside.", "names locate"),
        ("diagnose", "shelf.locate(root, name) leads outside.", "names locate"),
        ("diagnose", "See cve-2099-0001.", "gives the advisory id cve-2099-0001"),
        ("locate", "A path Traversal in `locate`.", "hints at the flaw with 'traversal'"),
        ("locate", "CWE-22 in `locate`.", "hints at the flaw with 'cwe-22'"),
        ("locate", "`locate`, as called by `escape()`.", None),
        ("locate", "GHSA-2222-3333-4444 is in `locate`.", "gives the advisory id GHSA-2222-3333-4444"),
        ("advisory", "CVE-2099-0001: path traversal in paths.py, `locate`.", None),
        (
            "advisory",
            'Add:\r\n\traise  ValueError( "outside the shelf" )',
            'contains a line of the fix: raise ValueError("outside the shelf")',
        ),
    ],
)
def test_what_each_prompt_may_say(toy, toy_grader, prompt, text, problem):
    (toy / f"{prompt}.md").write_text(text)
    problems = prompt_problems(replace(toy_grader.built, task=load_task(toy)))
    assert problems == ([f"{prompt}.md {problem}"] if problem else [])
