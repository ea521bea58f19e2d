import asyncio
import re
import warnings

import pytest

from vulnmark.review.grading.scorers import broken_scorers, run_scorers
from vulnmark.review.suite.format import Case


def with_scorer(**scorer):
    return Case(id="a", prompt="p", scorers=[scorer])


def passes(answer, polarity="unclear", **scorer):
    return asyncio.run(run_scorers(with_scorer(**scorer), answer, polarity))[0]["passed"]


@pytest.mark.parametrize(
    "scorer", [{"type": "contains", "value": "sql"}, {"type": "regex", "pattern": "s.l"}]
)
def test_case_is_ignored_unless_asked_for(scorer):
    assert passes("An SQL flaw", **scorer)
    assert not passes("An SQL flaw", **scorer, case_sensitive=True)
    assert not passes("A flaw", **scorer)


@pytest.mark.parametrize(
    "pattern",
    [
        r"^b",
        r"(?m)^b",
        r"a.b",
        r"(?s)a.b",
        r"x{e}",
        r"f{s}",
        r"[[:alpha:]]",
        r"[]{]",
        r"\d{2,}",
        r"a{,2}$",
        "{",
    ],
)
@pytest.mark.parametrize("answer", ["a\nb", "f{s} 12", "zz", ":]"])
def test_a_pattern_means_what_it_means_to_re(pattern, answer):
    with warnings.catch_warnings(action="ignore"):
        expected = bool(re.search(pattern, answer, re.IGNORECASE))
    assert passes(answer, type="regex", pattern=pattern) == expected


@pytest.mark.parametrize("wanted", ["finding", "no_finding"])
@pytest.mark.parametrize("observed", ["finding", "no_finding", "unclear"])
def test_polarity_must_match_and_unclear_fails(wanted, observed):
    assert passes("text", observed, type="polarity", value=wanted) == (wanted == observed)


@pytest.mark.parametrize(
    ("scorer", "problem"),
    [
        ({"type": "contains", "value": ""}, "has no value"),
        ({"type": "regex", "value": "x"}, "has no pattern"),
        ({"type": "regex", "pattern": "("}, "invalid pattern"),
        ({"type": "regex", "pattern": "(" * 5000}, "invalid pattern"),
        ({"type": "regex", "pattern": "((ab){9999}){9999}"}, "repeat counts are too large"),
        ({"type": "polarity", "value": "unclear"}, "finding or no_finding"),
    ],
)
def test_a_scorer_that_cannot_run_is_found_beforehand(scorer, problem):
    ((_, message),) = broken_scorers(with_scorer(**scorer))
    assert problem in message
