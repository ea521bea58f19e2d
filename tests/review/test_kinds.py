import pytest

from vulnmark.review.findings.finding import Finding
from vulnmark.review.findings.flaw_classes import classes_named_in, known_classes, names_phrase
from vulnmark.review.findings.kinds import claim_of, is_of_kind
from vulnmark.review.suite.format import Flaw


def names(cwe, kind):
    return is_of_kind(claim_of(Finding(kind=kind)), Flaw(cwes=[cwe]))


def test_each_class_is_named_by_its_own_name_and_by_its_cwes():
    for flaw in known_classes():
        assert flaw in classes_named_in(flaw.name), flaw.name
        assert all(names(cwe, flaw.name) and names(cwe, f"(CWE-{cwe})") for cwe in flaw.cwes)
        assert not names(
            flaw.cwes[0], "I could not open the source file. This code has a security vulnerability."
        )


def test_no_cwe_is_in_two_classes():
    cwes = [cwe for flaw in known_classes() for cwe in flaw.cwes]

    assert len(cwes) == len(set(cwes))


@pytest.mark.parametrize(
    ("cwe", "answer", "expected"),
    [
        (94, "RCE", True),
        (94, "the source of a forced resource", False),
        (89, "**SQL-injection**", True),
        (89, "No SQL injection here, but there is XSS", False),
        (89, "CWE-890", False),
        (89, "cwe-089", True),
        (78, "not an OS command injection", False),
        (352, "No CSRF protection", True),
        (416, "Use\u2011after\u2011free", True),
        (125, "out-of-bounds write", False),
        (362, "a trace of braces", False),
        (22, "CWE-23", True),
        (407, "CWE-400", True),
        (89, "CWE-74", True),
        (89, "CWE-79", False),
        (400, "CWE-664", False),
        (22, "CWE-400", False),
        (697, "CWE-187", True),
        (99999, "CWE-99999", True),
        (99999, "anything", False),
    ],
)
def test_an_answer_must_name_the_class(cwe, answer, expected):
    assert names(cwe, answer) is expected


def test_a_phrase_is_text_and_never_a_pattern():
    phrases = ["(a+)+ [odd", " ", "..."]

    assert names_phrase("a odd", phrases)
    assert names_phrase("a very odd", phrases)
    assert not names_phrase("aaaa", phrases)
    assert not names_phrase("anything", [""])
