import json
from pathlib import Path

import pytest

from tests.report.made_up import repairs, reviews, write_answers, write_attempts
from vulnmark.cli.app import run_command


@pytest.fixture
def compare(capsys):
    def run(old, new, *flags):
        write_answers(Path("old/a.jsonl"), old)
        write_answers(Path("new/a.jsonl"), new)
        code = run_command(["compare", "old", "new", *flags])
        return code, *capsys.readouterr()

    return run


def test_a_fall_from_53_to_27_of_60_fails(compare):
    dearer = [{**each, "call": {"cost_usd": 0.03}} for each in reviews("m", 27, 60)]
    code, out, err = compare(reviews("m", 53, 60), dearer)
    assert code == 1
    assert "the rate fell from 88.3% to 45.0%" in err
    assert "26 cases got worse, and 0 better" in out
    assert "+$1.20" in out
    document = json.loads(compare(reviews("m", 53, 60), dearer, "--json")[1])
    (change,) = document["changes"]
    assert (document["passed"], change["direction"], change["p_value"]) == (
        False,
        "fell",
        pytest.approx(2 / 2**26),
    )
    assert {each["id"] for each in change["flipped"]} == {f"case-{n}" for n in range(27, 53)}


@pytest.mark.parametrize(("old", "new"), [(53, 53), (53, 50), (27, 53)])
def test_noise_and_a_rise_pass(compare, old, new):
    assert (
        compare(reviews("m", old, 60), reviews("m", new, 60, name="renamed") + reviews("added", 0, 60))[0]
        == 0
    )


@pytest.mark.parametrize(
    ("new", "reason"),
    [
        (reviews("m", 6, 6, planned=60), "the new results have 6 of 60 done"),
        (reviews("m", 6, 6), "share 6 of the 60 old cases"),
        ([{**each, "prompt": "Other."} for each in reviews("m", 60, 60)], "share 0 of the 60 old cases"),
        (reviews("m", 60, 60, reasoning_effort="high"), "missing from the new results"),
    ],
)
def test_too_little_coverage_fails(compare, new, reason):
    code, _, err = compare(reviews("m", 53, 60), new)
    assert code == 1
    assert reason in err


def test_each_track_is_compared(compare):
    write_attempts(Path("old"), repairs("m", 10, 10))
    write_attempts(Path("new"), repairs("m", 1, 10))
    code, out, _ = compare(reviews("m", 5, 9), reviews("m", 5, 9), "--json")
    directions = {each["track"]: each["direction"] for each in json.loads(out)["changes"]}
    assert (code, directions) == (1, {"review": None, "repair": "fell"})


def test_two_named_contestants(compare, capsys):
    both = reviews("m", 53, 60, name="high", reasoning_effort="high") + reviews("m", 27, 60, name="low")
    assert compare(both, both, "--contestants", "high", "low")[0] == 1
    assert run_command(["compare", "low", "high", "--results", "old"]) == 0
    assert "rose" in capsys.readouterr().out
    for name, message in {"lwo": "There are: high, low", "m": "could be any of"}.items():
        assert run_command(["compare", name, "high", "--results", "old"]) == 2
        assert message in capsys.readouterr().err
