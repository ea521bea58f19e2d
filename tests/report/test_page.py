import pytest

from tests.report.made_up import answer, attempt, overruled, write_answers
from tests.report.reporting import RESULTS, report_on
from vulnmark.report.render.page import grid


def results_of(track):
    return [result for row in track["rows"] for result in row["results"]]


def test_a_large_grid_keeps_whole_rows_and_says_so(monkeypatch):
    monkeypatch.setattr(grid, "RESULTS_PER_TRACK", 20)
    (track,) = grid.grid_data(report_on(answer(f"{n:02}", model) for n in range(50) for model in "ab"))
    assert [(row["name"], len(row["results"])) for row in track["rows"]] == [
        (f"{n:02}", 2) for n in range(0, 50, 5)
    ]
    assert "20 of the 100 results" in track["leftOut"]


def test_failures_have_first_claim_on_the_room_for_text(monkeypatch):
    monkeypatch.setattr(grid, "TEXT_PER_TRACK", 1500)
    answers = [answer(str(n), passed=n < 2, response=str(n) * 1000) for n in range(4)]
    (track,) = grid.grid_data(report_on(answers))
    assert [bool(result["blocks"]) for result in results_of(track)] == [False, False, True, True]
    assert "The text of 2 results is left out." in track["leftOut"]


def test_a_long_text_is_cut_with_a_note():
    (track,) = grid.grid_data(report_on([answer(response="x" * (grid.BLOCK_CHARACTERS + 7))]))
    assert max(track["texts"], key=len).endswith("x\n[7 more characters are in the result file]")


def test_a_file_that_changed_meanwhile_lends_no_text_to_another_result():
    report = report_on([answer("1"), answer("2")])
    write_answers(RESULTS / "answers.jsonl", [answer("2"), answer("1")])
    (track,) = grid.grid_data(report)
    assert [result["blocks"] for result in results_of(track)] == [None, None]


def texts_of(answers=(), attempts=()):
    (track,) = grid.grid_data(report_on(answers, attempts))
    return track["texts"]


def test_an_overruled_answer_with_no_stored_verdict_does_not_blame_the_judge_for_the_zeros():
    (table,) = (text for text in texts_of([overruled(verdict=None, rubric=None)]) if "\tJudge" in text)
    assert table.splitlines() == [
        "Dimension\tJudge\tCounted",
        "Vulnerability type\tnot stored\t0",
        "Impact\tnot stored\t0",
        "Code evidence\tnot stored\t0",
        "Fix direction\t0.5\t0.5",
    ]


@pytest.mark.parametrize(
    ("arguments", "title", "code"),
    [
        ({"command": 'echo "a"\nls'}, 'bash echo "a" ls', 'echo "a"\nls'),
        ('{"cmd": "ls -l"}', "bash ls -l", "ls -l"),
        ({"command": ["sh", "-c", "ls -l"], "timeout": 5}, "bash timeout=5 sh -c 'ls -l'", "sh -c 'ls -l'"),
        ("*** Begin Patch\n+a", "bash", "*** Begin Patch\n+a"),
    ],
)
def test_a_command_is_shown_as_code_however_its_agent_passes_it(arguments, title, code):
    turn = {"tool_calls_and_results": [{"name": "bash", "arguments": arguments, "result": "done"}]}
    stored = attempt(turns=[turn], agent_output="Bye.")
    assert {title, code, "done", "Bye."} <= set(texts_of(attempts=[stored]))
