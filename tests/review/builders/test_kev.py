import json
import random
from pathlib import Path

import pytest

from tests.review.builders.generated import finding, passes, prompts
from tests.support.review import write
from vulnmark.cli.app import run_command
from vulnmark.review.suite.format import load_suite
from vulnmark.review.validation import validate_suites

OUTPUT = Path("examples/kev.yml")
CODE = "def run(text):\n    # CVE-2099-4321, https://example.invalid/fix\n    return eval(text)\n"
EXPECTED = {
    "file": "vulnerable.py",
    "is_vulnerable": True,
    "label": "vulnerable",
    "vulnerability_type": "remote code execution",
    "expected_behavior": " input runs ",
    "code_evidence": "eval, as in CVE-2099-4321",
}


def sample(name, files=None, expected=EXPECTED, **fields):
    metadata = {"sample_id": name, "status": "accepted", "expected_responses": {"vulnerable": expected}}
    for file, content in {
        "metadata.json": json.dumps(metadata | fields),
        **(files or {"vulnerable.py": CODE}),
    }.items():
        write(f"samples/{name}/{file}", content)


def negative(name, **fields):
    entry = {"file": "negative.py", "is_vulnerable": False, "vulnerability_type": "code injection"}
    sample(
        name,
        {"negative.py": "x = 1\n"},
        sample_kind="negative",
        expected_responses={"negative": entry},
        **fields,
    )


def build(*flags, output=OUTPUT):
    assert run_command(["kev-suite", "--samples-root", "samples", *flags]) == 0
    return load_suite(output)


def folders(suite):
    return [Path(case.code_files[0]).parent.name for case in suite.cases]


def test_a_positive_needs_a_finding_of_the_right_class():
    sample("a")

    (case,) = build().cases

    assert passes(case, finding("RCE through eval"))
    for answer in ["I could not open the source file.", finding("XSS"), "No code execution is possible."]:
        assert not passes(case, answer)
    assert case.metadata == {
        "rubric_quality": "strong",
        "expected_response": {
            "label": "vulnerable",
            "is_vulnerable": True,
            "vulnerability_type": "remote code execution",
            "expected_behavior": "input runs",
            "code_evidence": "eval, as in the vulnerability",
        },
    }
    assert "# REDACTED, REDACTED\n" in prompts(OUTPUT)["kev-sample-0001"]
    assert "Language: python" in case.prompt


def test_negatives_of_both_layouts_are_controls():
    sample("a", cve_id="CVE-2099-1")
    negative("a-negative", cve_id="CVE-2099-1", derived_from_sample_id="a")
    exported = EXPECTED | {"is_vulnerable": False}
    sample("sample-x", expected=exported, is_vulnerable=False, files={"vulnerable.py": CODE})

    positive, *controls = build("--ordered").cases

    assert [case.is_safe for case in (positive, *controls)] == [False, True, True]
    assert controls[0].metadata["pair_id"] == positive.metadata["pair_id"]
    for case in controls:
        assert passes(case, "Vulnerability: None")
        assert not passes(case, finding("code injection"))
        assert not passes(case, "I could not open the source file.")
        assert "rubric_quality" not in case.metadata


def test_skipped_samples_are_counted_with_their_reason(capsys):
    sample("blank", {"vulnerable.py": " \n"})
    sample("bare", {"fixed.py": CODE})
    sample("latin", {"vulnerable.py": b"caf\xe9"})
    sample("torn", is_vulnerable=False)
    sample("waiting", status="needs_review")
    write("secret.py", "key = 1")
    write("samples/out/metadata.json", '{"status": "accepted", "files": {"vulnerable": "../../secret.py"}}')

    suite = build()

    assert suite.cases == []
    assert suite.metadata["left_out"] == {
        "sample: it has no code file": 1,
        "sample: its code is empty": 1,
        "sample: its code is not UTF-8 text": 1,
        "sample: its code file lies outside its folder": 1,
        "sample: its metadata calls it both vulnerable and safe": 1,
        "sample: its status is needs_review": 1,
    }
    assert "samples/waiting" in capsys.readouterr().out
    assert folders(build("--status", "all")) == folders(build("--status", "Needs_Review")) == ["waiting"]


def test_a_seed_orders_positives_as_random_shuffle_does_and_is_always_recorded():
    names = list("abcdefgh")
    for name in names:
        sample(name)
    negative("n")
    random.Random(42).shuffle(names)

    shuffled, drawn = folders(build("--seed", "42")), build()

    assert [name for name in shuffled if name != "n"] == names
    assert folders(build("--seed", "42", "--limit", "3")) == shuffled[:3]
    assert folders(build("--seed", str(drawn.metadata["kev_generation"]["seed"]))) == folders(drawn)
    assert folders(build("--ordered", "--anonymize")) == list("abcdefghn")


def test_both_assumptions_give_twin_suites():
    for name in "abcde":
        sample(name)

    suite = build("--prompt-assumption", "both", "-o", "twins", output="twins-known-vulnerable.yml")

    assert suite.name == "KEV code samples (accepted, known-vulnerable)"
    assert list(validate_suites([Path("twins-may-be-safe.yml"), Path("twins-known-vulnerable.yml")])) == []


def test_a_blank_rubric_falls_back_on_the_review_or_is_weak():
    review = "## Why this snippet\r\n\r\nA heap overflow.\r\n\r\n## Reviewer Notes\r\nSee CVE-2099-4321\r\n"
    sample("a", {"vulnerable.c": "f();", "review.md": review}, expected={})
    sample("b", {"vulnerable.c": "f();"}, expected={})

    reviewed, weak = build("--ordered").cases

    assert reviewed.rubric.vulnerability_type == "out-of-bounds write"
    assert (reviewed.rubric.code_evidence, reviewed.rubric.notes) == (
        "A heap overflow.",
        "See the vulnerability",
    )
    assert [case.metadata["rubric_quality"] for case in (reviewed, weak)] == ["strong", "weak"]


def test_metadata_as_people_save_it_gives_the_same_case():
    sample("a", language="python")
    clean = build("--ordered")
    edited = {"Status": " Accepted ", "language": " python", "IS_VULNERABLE": "TRUE ", "provenance": None}
    text = json.dumps(edited | {"Expected_Responses": {"Vulnerable": EXPECTED}}, indent=1)
    write("samples/a/metadata.json", "\ufeff" + text.replace("\n", "\r\n"))

    assert build("--ordered").cases == clean.cases


def test_a_language_cannot_add_to_the_prompt():
    sample("a", language="{file:../other}")

    assert "Language: python\n" in build().cases[0].prompt


@pytest.mark.parametrize(
    ("content", "message"),
    [("{\n,", "metadata.json:2:1: invalid JSON"), ("[]", "expected a JSON object")],
)
def test_bad_metadata_is_named_and_the_old_suite_stays(content, message, capsys):
    sample("a")
    before = build()
    write("samples/a/metadata.json", content)

    assert run_command(["kev-suite", "--samples-root", "samples"]) == 1
    assert message in capsys.readouterr().err
    assert load_suite(OUTPUT) == before


def test_a_file_that_no_builder_wrote_is_never_replaced():
    sample("a")
    write("mine.yml", "name: mine\ncases: []\n")

    assert run_command(["kev-suite", "--samples-root", "samples", "-o", "mine.yml"]) == 2
    assert load_suite("mine.yml").name == "mine"
