"""Choosing the upstream hunks that mend one flaw."""

import pytest

from vulnmark.errors import VulnmarkError
from vulnmark.repair.authoring.upstream import chosen_hunks, numbered_hunks, show_hunks
from vulnmark.tasks.ecosystems.python import outline

BEFORE = b"""LIMIT = 1
__version__ = "1"


class Shelf:
    @property
    def size(self):
        a = 1
        b = 2
        c = 3
        d = 4
        return a


def label():
    return 1
"""
AFTER = (
    BEFORE.replace(b"LIMIT = 1\n", b"")
    .replace(b"a = 1", b"a = 0")
    .replace(b"c = 3\n", b"c = 3\n        check()\n")
    .replace(b"return 1", b"return 2")
)
SOURCE = {"a.py": BEFORE, "version.py": b'__version__ = "1"\n'}
CHANGES = {"a.py": AFTER, "version.py": b'__version__ = "2"\n', "docs/conf.py": b"x\n", "a.html": b"x\n"}


def chosen(only):
    return [hunk.lines for hunk in chosen_hunks(numbered_hunks(outline, SOURCE.get, CHANGES, only), only)]


@pytest.mark.parametrize(
    ("only", "start_lines"),
    [
        ([], [1, 8, 11, 16]),
        (["a.py"], [1, 8, 11, 16]),
        (["a.py:"], [1]),
        (["a.py:Shelf.size"], [8, 11]),
        (["a.py:1-9"], [1, 8]),
        (["a.py:10"], [11]),
        (["a.py:11-15"], [11]),
        (["a.py:8", "a.py:label"], [8, 16]),
        (["a.html"], [1]),
        (["docs/conf.py"], [1]),
        (["2-3"], [8, 11]),
        (["4,", "1, 2"], [1, 8, 16]),
    ],
)
def test_only_keeps_to_files_functions_and_line_ranges(only, start_lines):
    assert [hunk.start_line for hunk in chosen(only)] == start_lines


@pytest.mark.parametrize("place", ["b.py", "a.py:size", "a.py:12-15", "a.py:16-1"])
def test_a_place_with_no_change_is_named(place):
    with pytest.raises(VulnmarkError, match=f"do not differ in {place}"):
        chosen(["a.py:label", place])


@pytest.mark.parametrize("numbers", ["0", "7", "3-2", "1-99999999999"])
def test_a_number_that_no_hunk_has_is_named(numbers):
    with pytest.raises(VulnmarkError, match="numbered from 1 to 6"):
        chosen([numbers])


def test_a_hunk_is_shown_with_its_number_and_none_of_its_neighbours_lines():
    hunks = numbered_hunks(outline, SOURCE.get, CHANGES, [])
    assert show_hunks(hunks, hunks[2:3], SOURCE.get, CHANGES).splitlines()[:5] == [
        "@@ hunk 3: a.py:11 Shelf.size",
        "         b = 2",
        "         c = 3",
        "+        check()",
        "         d = 4",
    ]
