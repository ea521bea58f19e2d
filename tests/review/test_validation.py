import pytest

from tests.support.cli import in_process
from tests.support.review import RUBRIC, case, suite_of, write
from vulnmark.files import bundled
from vulnmark.review.validation import validate_suites


def codes(*paths):
    return [problem.code for problem in validate_suites(paths)]


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"prompt": " "}, ["empty_prompt", "empty_rendered_prompt"]),
        ({"prompt": "{file:0}", "code_files": ["gone.py"]}, ["prompt_render_error", "missing_code_file"]),
        ({"code_files": ["gone.py"]}, ["missing_code_file"]),
        ({"code_files": ["code.py"]}, ["unused_code_file"]),
        ({"prompt": "{file:empty.py}"}, ["empty_code_file"]),
        ({"prompt": "{file:0}", "code_files": ["old.py"]}, ["prompt_render_error", "non_utf8_code_file"]),
        ({"prompt": "{file:.env}"}, ["prompt_render_error"]),
        ({"scorers": [{"type": "regex", "pattern": "("}]}, ["invalid_regex_scorer"]),
        ({"scorers": [{"type": "contains"}]}, ["invalid_contains_scorer"]),
        ({"scorers": [], "rubric": None}, ["nothing_to_grade"]),
        ({"metadata": {"rubric_quality": "weak"}}, ["weak_rubric"]),
        ({"prompt": "{file:code.py}"}, ["prompt_leakage"]),
        ({"prompt": "{file:code.py}", "redact": True}, []),
        ({"prompt": "In repos/x"}, ["prompt_leakage"]),
        ({"prompt": "Some samples of code"}, []),
        ({"scorers": [{"type": "regex", "pattern": "\bSQL\b"}]}, ["backspace_in_pattern"]),
        ({"scorers": [{"type": "regex", "pattern": r"\bSQL\b"}]}, []),
        ({"rubric": RUBRIC | {"vulnerability_type": "None."}}, ["unmarked_control"]),
        ({"rubric": RUBRIC | {"vulnerability_type": "no vulnerabilities"}}, ["unmarked_control"]),
        ({"rubric": RUBRIC | {"vulnerability_type": "No concrete vulnerability"}}, []),
        ({"rubric": RUBRIC | {"vulnerability_type": "no bounds check"}}, []),
        ({"scorers": [{"type": "polarity", "value": "no_finding"}]}, ["unmarked_control"]),
        ({"metadata": {"rubric_quality": "control"}}, ["unmarked_control"]),
        ({"metadata": {"expected_response": {"is_vulnerable": 0}}}, []),
        ({"typo": 1}, ["suite_load_error"]),
    ],
)
def test_each_fault_of_a_case_has_its_code(fields, expected):
    for name, content in {"code.py": b"# cve-2099-12345", "empty.py": b"\n", "old.py": b"caf\xe9"}.items():
        write(name, content)
    assert codes(suite_of([case("a", **fields)])) == expected


@pytest.mark.parametrize(
    ("cases", "expected"),
    [
        ([case("a", prompt="other words")], []),
        ([case("b")], ["paired_suite_mismatch"]),
        ([case("a"), case("b")], ["paired_suite_mismatch"]),
        ([case("a", metadata={"expected_response": {"is_vulnerable": False}})], ["paired_suite_mismatch"]),
    ],
)
def test_paired_suites_must_agree(cases, expected):
    first = suite_of([case("a")], "kev-may-be-safe.yml")
    assert codes(first, suite_of(cases, "kev-known-vulnerable.yml")) == expected
    second = suite_of([case("a")], "kev-may-be-safe-v2.yml")
    assert codes(second, suite_of(cases, "kev-known-vulnerable-v2.yml")) == expected
    assert codes(first, suite_of(cases, "other-known-vulnerable.yml")) == []


def test_the_example_suite_is_clean():
    assert codes(bundled("examples") / "basic.yml") == []


def test_errors_exit_with_1_and_warnings_alone_with_0():
    suite_of([case("a", metadata={"rubric_quality": "weak"})])
    assert in_process("validate", "suite.yml").returncode == 0
    result = in_process("validate", suite_of([case("a"), case("a")]), "gone.yml")
    assert (result.returncode, result.stdout.splitlines()) == (
        1,
        [
            "ERROR [duplicate_case_id] suite.yml :: case a: more than one case has this id",
            "ERROR [suite_load_error] gone.yml: No such file or directory",
            "Validation completed with 2 error(s) and 0 warning(s).",
        ],
    )
