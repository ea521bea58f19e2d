"""Reports as a user's script reads them."""

import json
from pathlib import Path

from tests.report.made_up import write_answers, write_attempts
from vulnmark.report.load.loading import load_results
from vulnmark.report.stats.summary import build_report, render_json

RESULTS = Path("results")


def report_on(answers=(), attempts=(), cutoff=None):
    if answers := list(answers):
        write_answers(RESULTS / "answers.jsonl", answers)
    write_attempts(RESULTS, attempts)
    return build_report(load_results(RESULTS), cutoff)


def json_of(answers=(), attempts=(), cutoff=None):
    return json.loads(render_json(report_on(answers, attempts, cutoff)))


def counts(rate):
    return rate["count"], rate["total"], rate["errors"]


def column(breakdown, model):
    return {group: counts(by_model[model]) for group, by_model in breakdown.items()}


def board(report, track="review"):
    """Each row's label, rank and rate."""
    return [(each["model"], each["rank"], each["passed"]["rate"]) for each in report[track]["leaderboard"]]


def json_at(*paths):
    return json.loads(render_json(build_report(load_results(paths))))


def figures_at(*paths):
    """The report without its warnings, which count the copies."""
    return {key: value for key, value in json_at(*paths).items() if key != "warnings"}
