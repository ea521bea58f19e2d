from tests.report.made_up import answer, write_answers
from tests.report.reporting import RESULTS, report_on
from vulnmark.report.render.page import page as explorer


def results_of(track):
    return [result for row in track["rows"] for result in row["results"]]


def test_a_large_grid_keeps_whole_rows_and_says_so(monkeypatch):
    monkeypatch.setattr(explorer, "RESULTS_PER_TRACK", 20)
    (track,) = explorer.explorer_data(
        report_on(answer(f"{n:02}", model) for n in range(50) for model in "ab")
    )
    assert [(row["name"], len(row["results"])) for row in track["rows"]] == [
        (f"{n:02}", 2) for n in range(0, 50, 5)
    ]
    assert "20 of the 100 results" in track["leftOut"]


def test_failures_have_first_claim_on_the_room_for_text(monkeypatch):
    monkeypatch.setattr(explorer, "TEXT_PER_TRACK", 1500)
    answers = [answer(str(n), passed=n < 2, response=str(n) * 1000) for n in range(4)]
    (track,) = explorer.explorer_data(report_on(answers))
    assert [bool(result["blocks"]) for result in results_of(track)] == [False, False, True, True]
    assert "The text of 2 results is left out." in track["leftOut"]


def test_a_long_text_is_cut_with_a_note():
    (track,) = explorer.explorer_data(report_on([answer(response="x" * (explorer.BLOCK_CHARACTERS + 7))]))
    assert max(track["texts"], key=len).endswith("x\n[7 more characters are in the result file]")


def test_a_file_that_changed_meanwhile_lends_no_text_to_another_result():
    report = report_on([answer("1"), answer("2")])
    write_answers(RESULTS / "answers.jsonl", [answer("2"), answer("1")])
    (track,) = explorer.explorer_data(report)
    assert [result["blocks"] for result in results_of(track)] == [None, None]


def test_the_chart_library_is_bundled_once_and_again_if_its_copy_is_damaged(monkeypatch, tmp_path):
    monkeypatch.setenv("VULNMARK_CACHE_DIR", str(tmp_path))
    bundles = iter(["first\r\n", "second"])
    monkeypatch.setattr(explorer.vl_convert, "javascript_bundle", lambda _: next(bundles))
    bundle = explorer._vega.__wrapped__
    assert bundle() == bundle() == "first\r\n"
    (copy,) = tmp_path.glob("vega-*")
    copy.write_bytes(copy.read_bytes()[:-3])
    assert bundle() == "second"
