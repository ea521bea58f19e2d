import pytest
from hypothesis import given, strategies as st

from vulnmark.tasks.line_edits import hunks_between, lines_of, replace_all, replace_lines, split_lines

TEXTS = st.lists(st.sampled_from([b"a", b"b", b"", b"\xe9", b"\x0c", b"c\rd", b"\xe2\x80\xa8"]), max_size=8)
ENDINGS = st.sampled_from([b"\n", b"\r\n"])
ANY_BYTES = st.lists(st.sampled_from([b"a", b"\n", b"\r", b"\r\n", b"\xff"]), max_size=20).map(b"".join)


def joined(texts, ending):
    return b"".join(text + ending for text in texts)


def a_range(data, count):
    start = data.draw(st.integers(1, count + 1))
    return start, data.draw(st.integers(start - 1, count))


@given(ANY_BYTES, ANY_BYTES, st.data())
def test_every_byte_outside_the_range_is_kept(content, replacement, data):
    lines = split_lines(content)
    assert b"".join(lines) == content
    start, end = a_range(data, len(lines))
    before, after = b"".join(lines[: start - 1]), b"".join(lines[end:])
    edited = replace_lines(content, start, end, replacement)
    assert edited.startswith(before)
    assert edited[len(before) :].endswith(after)


@given(TEXTS, TEXTS, ENDINGS, ENDINGS, st.data())
def test_an_edit_is_a_slice_assignment_in_the_files_own_endings(texts, new, ending, given_ending, data):
    texts = [b"first", *texts]
    start, end = a_range(data, len(texts))
    edited = replace_lines(joined(texts, ending), start, end, joined(new, given_ending))
    assert edited == joined([*texts[: start - 1], *new, *texts[end:]], ending)


@given(TEXTS, ENDINGS, st.data())
def test_a_missing_last_newline_stays_missing(texts, ending, data):
    texts = [b"first", *texts, b"last"]
    start, end = a_range(data, len(texts))
    edited = replace_lines(ending.join(texts), start, end, b"new\n")
    assert edited == ending.join([*texts[: start - 1], b"new", *texts[end:]])


@given(TEXTS, TEXTS, ENDINGS, st.randoms(use_true_random=False))
def test_hunks_in_any_order_turn_one_file_into_the_other(old, new, ending, chance):
    before, after = joined([b"first", *old], ending), joined(new, ending)
    edits = [
        (hunk.start_line, hunk.end_line, lines_of(after, hunk.new_start_line, hunk.new_end_line))
        for hunk in hunks_between(before, after)
    ]
    chance.shuffle(edits)
    assert replace_all(before, edits) == after


def test_overlapping_edits_are_refused():
    with pytest.raises(ValueError, match="overlap at line 2"):
        replace_all(b"1\n2\n3\n", [(1, 2, b"a"), (2, 3, b"b")])
