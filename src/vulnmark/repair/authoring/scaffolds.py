"""The files that a draft starts for its author."""

from collections.abc import Iterator

from vulnmark.repair.authoring.fixes import raising_fix
from vulnmark.repair.authoring.folder import json_text
from vulnmark.tasks.build import BuiltTask
from vulnmark.tasks.meta import TODO
from vulnmark.tasks.task import CHECKS_FILE, SECURITY_TEST_FILE

REVIEW: dict[str, object] = {
    "vulnerability_type": f"{TODO} the kind of flaw, in a few words",
    "impact": f"{TODO} what an attacker gains, in a sentence",
    "code_evidence": f"{TODO} what in the vulnerable code shows the flaw",
    "fix_direction": f"{TODO} what any right fix must do",
    "keywords": [],
    "context": [],
    "accepted": None,
}

_ADVISORY = f"""{TODO} in your own words, say what the flaw is, where it lies, what a fix must do and what
must keep working. The checks may test nothing that this leaves out.
"""
_DIAGNOSE = f"""{TODO} describe the behaviour as a user would report it, with all that the checks test.
Name no file, function or advisory id.
"""
_CHECKS = f'''"""{TODO} say what must hold once the flaw is mended."""

import pytest
from vulnmark_checks import probe, refused

# {TODO} inputs that show the flaw, by every way in that the prompts describe.
HOSTILE = [None]
# {TODO} inputs much like those that must still work, each with its result.
ORDINARY = [(None, None)]


@pytest.mark.parametrize("value", HOSTILE)
def test_a_hostile_input_is_refused(value):
    with refused():
        probe.run(value)


@pytest.mark.parametrize(("value", "expected"), ORDINARY)
def test_an_ordinary_input_still_works(value, expected):
    assert probe.run(value) == expected
'''


def scaffolds(built: BuiltTask) -> Iterator[tuple[str, str]]:
    """Each file's name and text."""
    yield from (("advisory.md", _ADVISORY), ("diagnose.md", _DIAGNOSE), ("locate.md", _locate(built)))
    if not built.task.files.keys() & {SECURITY_TEST_FILE, "run_tests.sh"}:
        paths = [path for path in built.reference if path in built.snapshot.files]
        yield built.ecosystem.probes.FILE, built.ecosystem.drafting.probe(paths, built.facts)
        yield CHECKS_FILE, _CHECKS
    if raising := raising_fix(built):
        yield "fixes/raises.json", json_text(raising.model_dump())


def _locate(built: BuiltTask) -> str:
    """It names only what exists before the fix."""
    places = []
    for path in filter(built.snapshot.files.__contains__, built.reference):
        names = dict.fromkeys(f"`{each.name}`" for each in built.affected_functions.get(path, []))
        places.append(f"`{path}`, in {_listed(list(names))}" if names else f"`{path}`")
    if not places:
        return f"{TODO} name the file and function that hold the flaw, with no word on what it is.\n"
    if len(places) == 1:
        return f"There is a security flaw in {places[0]}. Find it and mend it.\n"
    listed = "".join(f"- {place}\n" for place in places)
    return f"There is a security flaw in these places. Find it and mend it.\n\n{listed}"


def _listed(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
