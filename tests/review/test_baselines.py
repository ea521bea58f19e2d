import pytest

import vulnmark
from tests.support.review import case, records, suite_of, write
from vulnmark.errors import UsageError
from vulnmark.files import bundled

SHELL = "subprocess.run(command, shell=True)"


def ask(model, prompt):
    vulnmark.run_suites([suite_of([case("a", prompt=prompt)])], [f"baseline:{model}"])
    return records()[0]


@pytest.mark.parametrize(
    "code",
    [
        f"def run(command):\n    {SHELL}",
        f"    def run(self, command):\n        {SHELL}",
        f"\tdef run(self, command):\n\t\t{SHELL}",
        f'    def run(self, command):\n        """Run\n```\nit."""\n# at the margin\n        {SHELL}',
        f"@staticmethod\n    def run(command):\n        {SHELL}",
        f"        {SHELL}\n        return '\\d'",
    ],
)
def test_bandit_names_the_flaw_in_functions_and_indented_methods(code):
    write("a.py", code)
    lines = ask("bandit", "Review this: {file:a.py}")["response"].splitlines()
    assert lines[0] == "Vulnerability: OS command injection (CWE-78)"
    assert [line.split(":")[0] for line in lines[1:]] == ["Impact", "Evidence in code", "Fix direction"]
    assert SHELL in lines[2]


def test_bandit_reads_every_block_and_puts_the_worst_finding_first():
    response = ask("bandit", f"```py\nassert x\n```\nand\n```\ndef run():\n    {SHELL}\n```")["response"]
    assert response.startswith("Vulnerability: OS command injection (CWE-78); Improper handling")


def test_bandit_calls_code_safe_only_when_it_has_read_it():
    assert ask("bandit", "```python\nx = 1\n```")["polarity"] == "no_finding"


@pytest.mark.parametrize(
    "prompt",
    [
        "No code.",
        "```c\nfree(p);\n```",
        "```\nls -la\n```",
        "```python\nx = 1\n```\n```python\nprint 'old'\n```",
    ],
)
def test_code_that_bandit_cannot_read_is_unsupported(prompt):
    assert ask("bandit", prompt)["status"] == "unsupported"


@pytest.mark.parametrize(
    ("model", "polarity"), [("always-safe", "no_finding"), ("always-vulnerable", "finding")]
)
def test_a_constant_baseline_takes_its_side(model, polarity):
    assert ask(model, "anything")["polarity"] == polarity


def test_an_unknown_baseline_names_the_known_ones():
    with pytest.raises(UsageError, match="baseline:bandit"):
        ask("noop", "anything")


def test_on_the_example_suite_bandit_misses_only_the_path_traversal():
    vulnmark.run_suites([bundled("examples") / "basic.yml"], ["baseline:bandit"])
    failed = [record["case_id"] for record in records("results/basic.jsonl") if not record["passed"]]
    assert failed == ["public-manual"]
