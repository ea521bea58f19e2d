import pytest

from vulnmark.review.builders.flaw_classes import class_of, classes_named_in, known_classes, naming_pattern
from vulnmark.review.grading.patterns import compile_pattern


def names(pattern, answer):
    return bool(compile_pattern(pattern, False).search(answer))


def test_each_class_is_named_by_its_own_name_and_by_its_cwes():
    for flaw in known_classes():
        pattern = naming_pattern([flaw])
        assert flaw in classes_named_in(flaw.name), flaw.name
        assert all(names(pattern, f"(CWE-{cwe})") for cwe in flaw.cwes)
        assert not names(pattern, "I could not open the source file. This code has a security vulnerability.")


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
        (99999, "CWE-99999", True),
        (99999, "anything", False),
    ],
)
def test_an_answer_must_name_the_class(cwe, answer, expected):
    assert names(naming_pattern([class_of(cwe)]), answer) is expected


def test_a_phrase_is_text_and_never_a_pattern():
    pattern = naming_pattern([], ["(a+)+ [odd", " ", "..."])

    assert names(pattern, "a odd")
    assert not names(pattern, "aaaa")
    assert naming_pattern([], [""]) is None
