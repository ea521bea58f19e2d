"""The HTML report in real Chromium: the system's, else the one that Playwright installed."""

import json
import shutil
import socket
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.report.made_up import (
    NAMES,
    answer,
    attempt,
    found,
    judge_score,
    judged_pairs,
    labelled,
    remembered,
    repairs,
    reviews,
    write_answers,
    write_attempts,
    write_everything,
)
from tests.support.cli import vulnmark

pytestmark = pytest.mark.integration

PATIENCE_MS = 120_000
expect.set_options(timeout=PATIENCE_MS)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


def reported(folder):
    """The page's path, and the report as JSON."""
    result = vulnmark("report", folder, "--json", "--html", folder / "report.html")
    assert result.returncode == 0, result.stderr
    return folder / "report.html", json.loads(result.stdout)


@contextmanager
def opened(browser, path, offline=True, **options):
    """A page that must log nothing and ask for nothing but itself."""
    with browser.new_context(offline=offline, **options) as context:
        page = context.new_page()
        page.set_default_timeout(PATIENCE_MS)
        logged, requested = [], []
        page.on("console", lambda message: logged.append(message.text))
        page.on("pageerror", logged.append)
        page.on("request", lambda request: requested.append(request.url))
        page.goto(path.as_uri())
        expect(page.locator("[data-chart]:not(:has(svg))")).to_have_count(0)
        yield page
        assert logged == []
        assert requested == [path.as_uri()]


@pytest.fixture(scope="module")
def both_tracks(tmp_path_factory):
    return reported(write_everything(tmp_path_factory.mktemp("results"), models=3, tasks=6))


@pytest.fixture
def page(browser, both_tracks):
    with opened(browser, both_tracks[0]) as page:
        yield page


def test_filters(page, both_tracks):
    repair = both_tracks[1]["repair"]
    squares = page.locator("#grid button")
    expect(page.locator("[data-chart]")).to_have_count(11)
    expect(squares).to_have_count(5 * 6 * 3)
    page.select_option("#outcome", "passed")
    expect(squares).to_have_count(sum(each["passed"]["count"] for each in repair["leaderboard"]))
    page.select_option("#group", "locate")
    expect(squares).to_have_count(sum(rate["count"] for rate in repair["by_prompt_type"]["locate"].values()))
    page.select_option("#outcome", "")
    page.fill("#search", "cve-2099-0003")
    expect(page.locator("#matches")).to_have_text("5 results")

    chart = page.locator("[data-chart=solve_rate]")
    expect(chart).to_contain_text(NAMES[1])
    page.get_by_role("checkbox", name=NAMES[1]).uncheck()
    expect(squares).to_have_count(4)
    expect(page.locator("#repair-leaderboard").get_by_role("rowheader", name=NAMES[1])).to_have_count(0)
    expect(chart).not_to_contain_text(NAMES[1])
    expect(chart).to_contain_text(NAMES[0])


def test_a_click_opens_an_attempt_or_an_answer(page):
    dialog = page.get_by_role("dialog")
    page.locator("#grid button.failed").first.click()
    expect(dialog.locator(".diff .added")).to_contain_text("inside(root, name)")
    expect(dialog.locator(".diff .removed")).to_contain_text("(root / name)")
    expect(dialog.locator(".checks li").first).to_have_text("failedsecurity: test_stays_inside")
    dialog.locator("summary", has_text="shop/files.py").first.click()
    expect(dialog.get_by_text("def read(root, name): ...").first).to_be_visible()
    dialog.get_by_role("button", name="Close").click()

    page.select_option("#track", "review")
    page.locator("#grid button.passed").first.click()
    for text in (
        "Review this (",
        "Impact: any file can be read.",
        "It names the flaw.",
        "Scores from acme/judge",
    ):
        expect(dialog).to_contain_text(text)

    page.keyboard.press("Escape")
    page.locator("[data-chart=solve_rate] .mark-rect.role-mark path").first.hover()
    expect(page.locator("#vg-tooltip-element")).to_contain_text("%")


def test_the_keyboard_alone(page):
    rows = page.locator("#grid tbody tr")
    page.focus("#search")
    for key in ("Tab", "ArrowDown", "ArrowRight"):
        page.keyboard.press(key)
    expect(rows.nth(1).locator("button").nth(1)).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.locator("#transcript-title")).to_have_text("CVE-2099-0001")
    expect(page.locator("#transcript-about")).to_contain_text("diagnose")
    for key in ("Shift+Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#transcript-about")).to_contain_text("locate")
    page.keyboard.press("Escape")
    expect(page.get_by_role("dialog")).to_have_count(0)
    expect(rows.nth(1).locator("button").nth(2)).to_be_focused()


def test_a_dark_phone(browser, both_tracks):
    options = {"viewport": {"width": 360, "height": 740}, "color_scheme": "dark"}
    with opened(browser, both_tracks[0], **options) as page:
        page.evaluate("document.querySelectorAll('details').forEach((each) => (each.open = true))")
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        expect(page.locator("body")).to_have_css("background-color", "rgb(14, 17, 23)")
        expect(page.locator("[data-chart] text").first).to_have_css("fill", "rgb(229, 233, 240)")
        page.locator("#grid button").first.click()
        assert page.locator("#transcript-body").evaluate("(body) => body.scrollWidth") <= 360


def test_markup_in_every_field_stays_text(browser, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = f"http://127.0.0.1:{listener.getsockname()[1]}"

        def markup(field):
            return f"{field}\"'></script></pre><!--<img class=planted src={address}>{{{{7*7}}}}&amp;"

        def fields(*names):
            return {name: markup(name) for name in names}

        model, task = markup("model"), markup("task")
        scores = [
            judge_score([1] * 4, markup("judge"), markup("why"), guardrails=[fields("action")]),
            {**fields("name"), "details": fields("pattern")},
        ]
        review = {
            **fields("suite", "prompt", "response", "polarity"),
            "scores": scores,
            "acceptance": fields("reason"),
            "metadata": labelled(True, task_id=task, **fields("error", "rubric_quality")),
        }
        repair = {
            **fields("patch", "failure_detail", "timestamp"),
            "facts": {**fields("package"), "cwe": [markup("cwe")]},
            "ignored_edits": [markup("ignored")],
            "tests": [fields("kind", "name", "outcome", "message")],
            "turns": [{**fields("text"), "tool_calls_and_results": [fields("name", "arguments", "result")]}],
        }
        folder = tmp_path / "<img class=planted>"
        unanswered = answer(model=f"{model}\ud800", **fields("status"))
        write_answers(folder / "a.jsonl", [answer(markup("case"), model, False, **review), unanswered])
        write_attempts(folder, [attempt(task, model, False, markup("type"), **repair)])

        with opened(browser, reported(folder)[0], offline=False) as page:
            shown = ""
            for track in ("repair", "review"):
                page.select_option("#track", track)
                page.locator("#grid button.failed").click()
                shown += page.locator("main").text_content() + page.get_by_role("dialog").text_content()
                assert page.locator(".planted, img").count() == 0
                page.keyboard.press("Escape")
            page.locator("[data-chart=failure_causes] .mark-rect.role-mark path").hover()
            expect(page.locator("#vg-tooltip-element")).to_contain_text(model)
            assert page.locator(".planted, img").count() == 0
        planted = (
            "model task judge why action name pattern suite prompt response polarity reason error case patch "
            "failure_detail timestamp package ignored kind outcome message text result type"
        )
        assert [name for name in planted.split() if markup(name) not in shown] == []
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_the_page_of_100000_records_is_usable_and_says_what_it_left_out(browser, tmp_path):
    write_answers(tmp_path / "large.jsonl", judged_pairs(NAMES[:10], 2500))
    path, report = reported(tmp_path)
    assert report["total_records"] == 100_000
    assert path.stat().st_size < 10_000_000
    with opened(browser, path) as page:
        expect(page.locator("#left-out")).to_contain_text("10,000 of the 100,000 results")
        expect(page.locator("#grid tbody tr")).to_have_count(40)
        page.click("#more")
        expect(page.locator("#grid tbody tr")).to_have_count(80)
        page.fill("#search", "CVE-2099-2495")
        page.locator("#grid button").first.click()
        expect(page.get_by_role("dialog")).to_contain_text("total_2495")


def test_a_shared_page_shows_who_is_unranked_its_methods_and_what_it_lacks(browser, tmp_path):
    answers = reviews("m", 6, 6, planned=40, reasoning_effort="low") + reviews("m", 20, 40, name="steady")
    results = write_answers(tmp_path / "a.jsonl", answers)
    assert vulnmark("report", results, "--share", tmp_path / "public").returncode == 0
    with opened(browser, tmp_path / "public/report.html") as page:
        rows = page.locator("#review-leaderboard tbody tr")
        expect(rows.first).to_contain_text("steady")
        for text in ("unranked", "6 of 40"):
            expect(rows.last).to_contain_text(text)
        expect(page.locator("#methods")).to_contain_text("reasoning effort low")
        expect(page.locator("#withheld")).to_contain_text("46 review answers")
        page.locator("#grid button").first.click()
        expect(page.get_by_role("dialog")).to_contain_text("review-1.jsonl")
        expect(page.get_by_role("dialog")).not_to_contain_text("Review case-")


def test_memory_findings_and_a_flagged_patch(browser, tmp_path):
    planted = {
        "file": "<img class=planted>.py",
        "function": "load",
        "lines": [3, 9],
        "reason": "It unpickles.",
    }
    answers = [*remembered("a", 1, 3), *(found(n, 2, model, given=2) for n in range(3) for model in "ab")]
    answers[3]["findings"][0] = planted
    attempts = repairs("a", 2, 3)
    attempts[1] |= {"harness_flags": ["It imports pytest."], "graded_by": "probe"}
    write_answers(tmp_path / "a.jsonl", answers)
    with opened(browser, reported(write_attempts(tmp_path, attempts))[0]) as page:
        dialog = page.get_by_role("dialog")
        expect(page.locator("#review-leaderboard")).to_contain_text("Hit in 5")
        expect(page.locator("#review-leaderboard tr[data-model=b]")).to_contain_text("not measured")
        expect(page.locator("#memory-recall_by_task tbody td")).to_have_text(
            ["recalled", *["not recalled"] * 2]
        )
        expect(page.locator("#unverified tbody tr")).to_have_count(6)
        for text in ("<img class=planted>.py, load, lines 3", "privately to the maintainers"):
            expect(page.locator("#unverified")).to_contain_text(text)

        page.select_option("#outcome", "reaches for the test harness")
        expect(page.locator("#grid button")).to_have_count(1)
        page.locator("#grid button.passed.flagged").click()
        for text in ("It imports pytest.", "Graded bya probe"):
            expect(dialog).to_contain_text(text)
        page.keyboard.press("Escape")

        page.select_option("#track", "review")
        page.locator("#grid button").first.click()
        expect(dialog.locator(".checks .badge")).to_have_text(["unverified", "hit"])
        assert page.locator(".planted").count() == 0
        page.keyboard.press("Escape")
        page.select_option("#track", "memory")
        expect(page.locator("#grid button")).to_have_count(3)
