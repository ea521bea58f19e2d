"""Read and grade generated suites as a run does."""

import asyncio
from pathlib import Path

from vulnmark.review.grading.polarity import read_polarity
from vulnmark.review.grading.scorers import run_scorers
from vulnmark.review.suite.code_files import CodeFiles
from vulnmark.review.suite.format import load_suite
from vulnmark.review.suite.prompts import render_prompt


def prompts(path):
    return {case.id: render_prompt(case, CodeFiles(Path(path))) for case in load_suite(path).cases}


def passes(case, answer):
    return all(score["passed"] for score in asyncio.run(run_scorers(case, answer, read_polarity(answer))))


def finding(flaw):
    return f"Vulnerability: {flaw}\nImpact: An attacker gains from it.\nEvidence in code: line 2"
