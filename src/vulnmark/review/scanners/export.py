"""Write each case's source into a folder whose name tells nothing, and know such a folder again."""

import hashlib
import re
import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from vulnmark.errors import VulnmarkError
from vulnmark.review.results.records import key_of
from vulnmark.review.suite.code_files import CodeFiles
from vulnmark.review.suite.format import Case, Suite
from vulnmark.review.suite.sources import files_of

_IN_A_FOLDER = re.compile(r"(?:^|/)case-([0-9a-f]{6})-([0-9a-f]{12})(?:/(.*))?$", re.DOTALL)


class Folder(NamedTuple):
    """Both parts are hashes, so a scan of other code, or from before a case was added, is known as such."""

    suite: str
    """Of all the suite's cases."""
    case: str
    """Of this case's id and source."""

    @property
    def name(self) -> str:
        return f"case-{self.suite}-{self.case}"


def folder_in(path: str) -> tuple[Folder, str] | None:
    """The case's folder that a path runs through, wherever it was moved to, and the rest of the path."""
    found = _IN_A_FOLDER.search(path)
    return (Folder(found[1], found[2]), found[3] or "") if found else None


def has_source(case: Case) -> bool:
    return bool(case.code_files or case.repository)


def files_with_flaws(case: Case) -> set[str]:
    """Those that a scanner must have read for its silence to count. Empty if that is all of them."""
    places = [place for flaw in case.flaws if flaw.state != "other" for place in flaw.places]
    return set() if case.is_excerpt else {place.file for place in places if place.file}


def exported_files(case: Case, files: CodeFiles) -> dict[str, bytes]:
    """The name of bare code may hold its label or its advisory, so it gets a number."""
    tree = files_of(case, files)
    if case.is_excerpt:
        return {
            f"code{number}{PurePosixPath(name).suffix}": tree[name] for number, name in enumerate(tree, 1)
        }
    return tree


def folders_of(suite: Suite, files: CodeFiles) -> dict[str, Folder]:
    """By case id, for the cases that have source."""
    keys = {}
    for case in filter(has_source, suite.cases):
        try:
            keys[case.id] = key_of(case.id, _source_key(case, files))[:12]
        except VulnmarkError as error:
            raise VulnmarkError(f"{suite.path}: case {case.id}: {error}") from error
    whole = key_of(sorted(keys.values()))[:6]
    return {case_id: Folder(whole, key) for case_id, key in keys.items()}


def _source_key(case: Case, files: CodeFiles) -> object:
    """A release has its hash in the suite, so it need not be fetched or unpacked."""
    if not (repository := case.repository):
        return {path: _hash(content) for path, content in exported_files(case, files).items()}
    named = {"": repository.archive, **repository.replaced}
    return repository.sha256, {
        path: name and _hash(files.locate(name).read_bytes()) for path, name in named.items()
    }


def _hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def export_cases(suite: Suite, files: CodeFiles, output: Path) -> dict[str, Path]:
    """Each case's folder, by its id. Nothing else in `output` is touched."""
    folders = {case_id: output / each.name for case_id, each in folders_of(suite, files).items()}
    cases = {case.id: case for case in suite.cases}
    # In the suite's order, the times of the folders would tell the sides apart.
    for case_id, folder in sorted(folders.items(), key=lambda entry: entry[1]):
        tree = exported_files(cases[case_id], files)
        if planted := [path for path in tree if ".git" in path.lower().split("/")]:
            raise VulnmarkError(
                f"{suite.path}: case {case_id}: {planted[0]} would steer git, so it is not written."
            )
        try:
            _write_tree(tree, folder)
        except OSError as error:
            raise VulnmarkError(f"Cannot write {folder}: {error.strerror or error}") from error
    return folders


def _write_tree(tree: Mapping[str, bytes], folder: Path) -> None:
    """Whole or not at all, since a scan of half a tree would count against the scanner."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".partial-") as partial:
        (root := Path(partial, "tree")).mkdir()
        for path, content in tree.items():
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            (root / path).write_bytes(content)
        if folder.exists():
            shutil.rmtree(folder)
        root.rename(folder)
