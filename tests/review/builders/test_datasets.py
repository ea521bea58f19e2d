import json

import pytest

from tests.review.builders.generated import finding, passes, prompts
from tests.support.review import write
from vulnmark.cli.app import run_command
from vulnmark.review.suite.format import load_suite


def row(before, after, **fields):
    sides = {"func_src_before": before, "func_src_after": after}
    return json.dumps({**sides, "file_name": "a.py", "vul_type": "cwe-089", "commit_link": "c/1", **fields})


def program(code, vulnerable, **fields):
    return {"name": "CASTLE-787-1.c", "code": code, "vulnerable": vulnerable, "cwe": 787, **fields}


def imported(dataset, path, *flags):
    assert run_command(["import-suite", dataset, path, *flags]) == 0
    return load_suite(f"examples/{dataset}.yml")


def test_sven_keeps_pairs_together_and_hides_their_labels():
    write("data/val/a.jsonl", row("run(q % x)  # injection", "run(q, x)  # fixed") + "\n" + row("a()", "b()"))
    write("data/val/b.jsonl", row("f(1);", "f(2);", file_name="x.cc", vul_type="cwe-125", commit_link="c/2"))

    cases = imported("sven", "data").cases

    sent = prompts("examples/sven.yml")
    pairs = list(zip(cases[::2], cases[1::2], strict=True))
    assert len(pairs) == 3
    assert all(a.metadata["pair_id"] == b.metadata["pair_id"] and a.is_safe != b.is_safe for a, b in pairs)
    assert all(a.prompt == b.prompt for a, b in pairs)
    assert len({case.metadata["cluster"] for case in cases}) == 2
    assert not any(word in text for text in sent.values() for word in ("injection", "fixed", "cwe"))
    (flawed,) = (case for case in cases if "run(q % x)" in sent[case.id])
    assert passes(flawed, finding("SQLi"))
    assert not passes(flawed, finding("XSS"))
    assert len(imported("sven", "data", "--language", "cpp").cases) == 2


def test_sven_drops_and_counts_contradictory_rows(capsys):
    rows = [
        row("a()", "b()"),
        row("a()", "b()"),
        row("a()", "a()  # only a comment"),
        row("c()", "d()"),
        row("d()", "e()"),
        row("", "g()"),
        row("h", "i", file_name="README"),
    ]
    write("a.jsonl", "\n".join(rows))

    suite = imported("sven", "a.jsonl")

    assert len(suite.cases) == 2
    assert suite.metadata["left_out"] == {
        "pair: it repeats another": 1,
        "pair: its sides are the same, comments aside": 1,
        "pair: its code is labelled both vulnerable and safe": 2,
        "pair: its code is empty": 1,
        "pair: its file name tells no known language": 1,
    }
    assert "a.jsonl:3" in capsys.readouterr().out


def test_a_file_as_people_save_it_gives_the_same_suite():
    write("a.jsonl", row("a()\nb()", "c()"))
    edited = row("a()\r\nb()\r\n", "c()", vul_type=" CWE-89", file_name="A.PY ").replace(
        "vul_type", "Vul_Type"
    )
    write("b.jsonl", f"\ufeff\r\n{edited}\r\n\r\n")

    assert imported("sven", "a.jsonl").cases == imported("sven", "b.jsonl").cases


def test_castle_hides_the_words_that_tell_the_label():
    code = 'void vulnerable_copy(), unsafeCopy(), threadsafe();\nputs("INSECURE CASTLE-787-1");\n'
    code += "gets(b); // here"
    tests = [
        program(code, True, lines=[3], description="No bound."),
        program("int main() {}", "false", cwe="CWE-787"),
        program("f();", True),
        program("f(); // twin", False),
    ]
    write("castle.json", json.dumps({"tests": tests}))

    suite = imported("castle", "castle.json")

    flawed, safe = sorted(suite.cases, key=lambda case: case.is_safe)
    shown = 'void sample_copy(), secondCopy(), threadsafe();\nputs("BASIC program");\ngets(b);\n'
    assert shown in prompts("examples/castle.yml")[flawed.id]
    assert (flawed.rubric.code_evidence, flawed.rubric.notes) == ("`gets(b);`", "No bound.")
    assert passes(flawed, finding("Stack buffer overflow"))
    assert passes(safe, "Vulnerability: None")
    assert suite.metadata["left_out"] == {"program: its code is labelled both vulnerable and safe": 2}


@pytest.mark.parametrize(
    ("dataset", "content", "message"),
    [
        ("sven", row("a", "b") + "\n{oops", "data:2:2: invalid JSON"),
        ("sven", '\n{"func_src_before": "a"}', "data:2: func_src_after: Field required"),
        ("sven", row("a", "b", vul_type="sql"), "data:1: vul_type: expected a CWE"),
        ("sven", row("a" * 2**21, "b"), "func_src_before: String should have at most"),
        ("sven", "\n", "no SVEN rows"),
        ("castle", json.dumps({"tests": [program("f();", "perhaps")]}), "data: tests.0.vulnerable"),
        ("castle", row("a", "b"), "data: tests: Field required"),
    ],
    ids=range(7),
)
def test_bad_input_is_named(dataset, content, message, capsys):
    write("data", content)

    assert run_command(["import-suite", dataset, "data"]) == 1
    assert message in capsys.readouterr().err
