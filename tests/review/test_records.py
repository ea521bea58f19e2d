import pytest

from tests.support.review import write
from vulnmark.errors import VulnmarkError
from vulnmark.review.results.records import read_records


def read(content, notices=None):
    return list(read_records(write("r.jsonl", content), ([] if notices is None else notices).append))


def test_a_bom_crlf_and_blank_lines_change_nothing():
    assert read('\ufeff{"a": 1}\r\n \r\n{"a": "\u2028"}') == [(1, {"a": 1}), (3, {"a": "\u2028"})]


def test_a_torn_last_line_is_skipped_with_a_notice():
    notices = []
    assert read('{"a": 1}\n{"a', notices) == [(1, {"a": 1})]
    assert notices == ["r.jsonl:2: skipped the last line, which is cut short."]


@pytest.mark.parametrize(
    ("line", "cause"),
    [(b'{"a\n', "invalid JSON"), (b"[1]", "JSON object"), (b'{"a": "\xe9"}\n', "not UTF-8")],
)
def test_a_bad_line_is_reported_with_file_place_and_cause(line, cause):
    with pytest.raises(VulnmarkError, match=f"r.jsonl:2:.*{cause}"):
        read(b"{}\n" + line)


def test_lines_that_end_in_cr_alone_are_not_taken_for_one_torn_line():
    with pytest.raises(VulnmarkError, match=r"r.jsonl:1: lines end in CR alone"):
        read(b'{"a": 1}\r{"a": 2}\r')
