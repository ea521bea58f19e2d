import os
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings, strategies as st

from tests.support.toy_task import FIXED, REPOSITORY, SOURCE, VULNERABLE, git, write_files
from vulnmark.errors import VulnmarkError
from vulnmark.tasks import patches, workspace
from vulnmark.tasks.diffs import PatchError
from vulnmark.tasks.patches import UnreadableWork, apply_patch, edits_from_tree, make_patch
from vulnmark.tasks.workspace import Snapshot

NAMES = ["a.py", "d/b c.txt", 'é "q".txt', "-dash", "*[x]?", ".gitattributes", ".gitignore", "#a", "a/b/c"]
PIECES = [b"line\n", b"dos\r\n", b"\r", b"\n", b"end", b"\xe9", b"\0", b"-- x\n", b"* text=auto\n", b"*\n"]
CONTENTS = st.lists(st.sampled_from([*PIECES, b"\xef\xbb\xbf", b"\\ No newline\n"]), max_size=8).map(b"".join)
TREES = st.dictionaries(st.sampled_from(NAMES), CONTENTS, max_size=5)
FIX = {SOURCE: FIXED.encode()}


@pytest.fixture
def snapshot(tmp_path):
    write_files("source", REPOSITORY)
    return Snapshot(tmp_path / "source")


@pytest.fixture
def clone(snapshot):
    folder = shutil.copytree(snapshot.root, Path("clone"))
    git(folder, "init", "--quiet")
    git(folder, "add", "--all")
    git(folder, "commit", "--quiet", "--message", "Start")
    return folder


def diff(clone, *options):
    git(clone, "add", "--all")
    git(clone, "diff", "--cached", "--output=../made.patch", *options)
    return Path("made.patch").read_bytes()


@settings(max_examples=60)
@given(TREES, TREES)
def test_a_patch_gives_back_exactly_the_edits_that_made_it(before, after):
    edits = {path: after.get(path) for path in before | after if before.get(path) != after.get(path)}
    with tempfile.TemporaryDirectory() as folder:
        write_files(folder, before)
        snapshot = Snapshot(Path(folder))
        assert apply_patch(snapshot, make_patch(snapshot, edits).encode()) == (edits, [])


@pytest.mark.parametrize("options", [(), ("-U0",), ("--no-renames",), ("--find-copies-harder",)])
def test_new_deleted_moved_binary_and_crlf_files_apply_exactly(snapshot, clone, options):
    labels = REPOSITORY["src/shelf/labels.py"].encode()
    edits = FIX | {
        "data/windows.txt": b"one\r\n2\r\nthree",
        "data/latin1.txt": b"caf\xe9\n\xe0\nth\xe9\n",
        "data/logo.bin": bytes(range(255, -1, -1)),
        "new é/empty file": b"",
        "src/shelf/names.py": labels,
        "copy.toml": REPOSITORY["pyproject.toml"].encode(),
    }
    deleted = dict.fromkeys(["src/shelf/labels.py", "tests/conftest.py"])
    write_files(clone, edits)
    for path in deleted:
        (clone / path).unlink()
    assert apply_patch(snapshot, diff(clone, "--binary", *options)) == (edits | deleted, [])
    assert edits_from_tree(snapshot, Snapshot(clone)) == (edits | deleted, [])


@pytest.mark.parametrize(
    "saved_as",
    [
        lambda patch: b"\xef\xbb\xbf" + patch,
        lambda patch: patch.replace(b"\n", b"\r\n"),
        lambda patch: patch.replace(b"\n", b"\r\n").rstrip(),
        lambda patch: patch.rstrip(),
        lambda patch: b"\nHere is my fix:\n```diff\n" + patch + b"```\n\n",
        lambda patch: patch[patch.index(b"--- ") :],
    ],
)
def test_a_patch_applies_however_it_was_saved(snapshot, saved_as):
    assert apply_patch(snapshot, saved_as(make_patch(snapshot, FIX).encode())) == (FIX, [])


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (b"is kept", b"is stored"),
        (b"     path = ", b"   path = "),
        (b"paths.py", b"routes.py"),
        (b"src/shelf/paths.py", b"../paths.py"),
        (b"@@", b"%%"),
    ],
)
def test_a_patch_that_nearly_fits_is_not_applied(snapshot, old, new):
    patch = make_patch(snapshot, FIX).encode()
    assert old in patch
    with pytest.raises(PatchError, match=r"does not match|no such file|corrupt patch"):
        apply_patch(snapshot, patch.replace(old, new))


def test_a_reversed_patch_is_not_applied(snapshot, clone):
    write_files(clone, FIX)
    with pytest.raises(PatchError, match="does not apply"):
        apply_patch(snapshot, diff(clone, "-R", "--src-prefix=b/", "--dst-prefix=a/"))


def test_a_patch_cannot_create_a_file_that_exists(snapshot):
    patch = f"--- /dev/null\n+++ b/{SOURCE}\n@@ -0,0 +1 @@\n+x\n"
    with pytest.raises(PatchError, match="already exists"):
        apply_patch(snapshot, patch.encode())


def test_links_are_left_out_and_never_followed(snapshot, clone, tmp_path):
    Path("secret").write_text("MARKER")
    (clone / "link").symlink_to(tmp_path / "secret")
    (clone / SOURCE).unlink()
    (clone / SOURCE).symlink_to(tmp_path / "secret")
    assert apply_patch(snapshot, diff(clone)) == ({}, ["link", SOURCE])
    assert edits_from_tree(snapshot, Snapshot(clone)) == ({}, [SOURCE])


def test_a_name_that_only_resembles_a_source_file_is_left_out(snapshot, clone):
    odd = SOURCE.replace("/", "\\")
    write_files(clone, {odd: FIXED})
    assert edits_from_tree(snapshot, Snapshot(clone)) == ({}, [odd])


def test_the_size_limit_counts_only_edits_and_never_drops_one_silently(snapshot, clone, monkeypatch):
    for module in (patches, workspace):
        monkeypatch.setattr(module, "PATCH_BYTES", len(FIXED))
    write_files(clone, FIX)
    assert edits_from_tree(snapshot, Snapshot(clone)) == (FIX, [])
    write_files(clone, {"junk": VULNERABLE})
    with pytest.raises(UnreadableWork, match="limit"):
        edits_from_tree(snapshot, Snapshot(clone))


@pytest.mark.parametrize("fault", ["echo 'error: a.py: No space left on device' >&2; exit 1", "kill -9 $$"])
def test_a_fault_of_the_machine_is_not_blamed_on_the_patch(snapshot, monkeypatch, tmp_path, fault):
    patch = make_patch(snapshot, {"data/logo.bin": b"\0"}).encode()
    script = f'#!/bin/sh\nif [ "$1" = apply ]; then {fault}; fi\nexec {shutil.which("git")} "$@"\n'
    write_files("bin", {"git": script})
    Path("bin/git").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=os.pathsep)
    with pytest.raises(VulnmarkError, match="git failed"):
        apply_patch(snapshot, patch)
