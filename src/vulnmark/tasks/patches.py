"""From a patch or an edited tree to edits, and from edits to a git patch."""

import errno
import os
import shutil
import string
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import groupby
from pathlib import Path

from vulnmark.errors import VulnmarkError
from vulnmark.limits import MIB, PATCH_BYTES
from vulnmark.tasks.diffs import Diff, FileDiff, PatchError, apply_hunks, shared_ending
from vulnmark.tasks.ecosystems.registry import syntax_of
from vulnmark.tasks.secret_files import is_secret_file
from vulnmark.tasks.workspace import (
    Edits,
    EditsTooLarge,
    Snapshot,
    Workspace,
    WorkspaceError,
    inside_path,
    names_file,
)

# The user's git settings and the tree's own .gitattributes must not convert anything.
_GIT_ENV = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "LC_ALL": "C"}
_NO_CONVERSION = "* -text -filter -ident -working-tree-encoding !diff\n"
_MACHINE_FAULTS = tuple(
    os.strerror(code).encode() for code in (errno.ENOSPC, errno.EDQUOT, errno.EIO, errno.ENOMEM, errno.EMFILE)
)
_REASON_CHARACTERS = 1000

_HOW_TO_DIFF = "Make it with `git add --all && git diff --cached --binary`."
_DEEPEST_PREFIX = 16
_BULK_BYTES = 4 * MIB
_PLAIN = string.ascii_letters + string.digits + "/._-"


class UnreadableWork(VulnmarkError):
    """A patch or a tree does not show what the agent made. That is an error, and no score."""


class _GitRefused(VulnmarkError):
    """Git ran, on a machine in working order, and said no."""


def make_patch(snapshot: Snapshot, edits: Edits) -> str:
    if not edits:
        return ""
    with _scratch_repository() as folder:
        _write_files(folder, {path: snapshot.read(path) for path in edits})
        _git(folder, "add", "--all", "--force")
        before = _git(folder, "write-tree").decode().strip()
        _write_files(folder, edits)
        _git(folder, "add", "--all", "--force")
        # A result file is UTF-8, so any other text goes into the patch in git's binary form.
        not_utf8 = [path for path in edits if not _is_utf8(edits[path]) or not _is_utf8(snapshot.read(path))]
        with (folder / ".git/info/attributes").open("a") as attributes:
            attributes.writelines(f"/{_as_pattern(path)} -diff\n" for path in not_utf8)
        return _git(folder, "diff", "--cached", "--binary", "--no-renames", before).decode()


def apply_patch(
    snapshot: Snapshot, patch: bytes, is_protected: Callable[[str], bool] = lambda path: False
) -> tuple[Edits, list[str]]:
    """The edits, and the paths that were left out. All that is graded applies, or nothing does."""
    if len(patch) > PATCH_BYTES:
        raise UnreadableWork(f"The patch is larger than the limit of {PATCH_BYTES // MIB} MiB.")
    diff = Diff(patch)
    if diff.damage or (not diff.files and b"".join(diff.lines).strip()):
        raise PatchError(f"corrupt patch: {diff.damage or 'it holds no diff'}")
    applying = _Applying(snapshot)
    for _, files in groupby(_with_paths(diff.files, snapshot), lambda each: each[1].commit):
        applying.before_commit = dict(applying.edits)
        for path, file in files:
            applying.add(path, file, is_protected)
    edits = {path: content for path, content in applying.edits.items() if path not in applying.left_out}
    added = b"".join(
        text for file in diff.files for hunk in file.hunks for sign, text in hunk.lines if sign == b"+"
    )
    for path in applying.new_without_content:
        if names_file(added, path):
            raise UnreadableWork(f"The patch uses {path} and does not hold it. {_HOW_TO_DIFF}")
    return _checked(snapshot, edits, applying.left_out | applying.new_without_content)


def without_secret_files(patch: bytes) -> str:
    """A patch that did not apply, as a result keeps it."""
    diff = Diff(patch)
    secret = [file for file in diff.files if is_secret_file(file.old_name) or is_secret_file(file.new_name)]
    for file in reversed(secret):
        del diff.lines[slice(*file.span)]
    return (b"".join(diff.lines) if secret else patch).decode(errors="backslashreplace")


def _with_paths(files: list[FileDiff], snapshot: Snapshot) -> Iterator[tuple[str, FileDiff]]:
    """Each with its path in the source. The prefix is the one that makes most sense of the whole patch."""

    def path_of(file: FileDiff, depth: int) -> str:
        # As in `diff -u name name.new`.
        name = file.old_name if file.old_name and file.new_name.startswith(file.old_name) else file.new_name
        return "/".join(each for each in (name or file.old_name).split("/")[depth:] if each not in ("", "."))

    def usual_depth(file: FileDiff) -> int:
        old, new = file.old_name.split("/"), file.new_name.split("/")
        shared = shared_ending(old, new)
        return (
            len(new) - shared
            if shared and file.old_name
            else int((file.new_name or file.old_name)[:2] in ("a/", "b/"))
        )

    plain = [file for file in files if not file.headers.keys() & {"rename to", "copy to"}]
    changed = [file for file in plain if file.old_name and "new file mode" not in file.headers]
    depths = [*map(usual_depth, (changed or plain)[:1]), *range(_DEEPEST_PREFIX)]
    depth = max(depths, key=lambda depth: sum(path_of(file, depth) in snapshot.files for file in changed))
    old_roots = {file.old_name.removesuffix(path_of(file, depth)) for file in changed[:1]} - {""}
    for file in files:
        root = next(filter(file.new_name.startswith, old_roots), None)
        if root and file.lacks_content and not file.old_name:
            # `diff -r` says no more of what was deleted than that it is only in the old tree.
            gone = file.new_name.removeprefix(root)
            within = (
                [each for each in snapshot.files if each.startswith(f"{gone}/")]
                if gone in snapshot.folders
                else [gone]
            )
            deletion = replace(file, headers={"deleted file mode": ""})
            yield from ((path, deletion) for path in within if path in snapshot.files)
        else:
            yield file.headers.get("rename to") or file.headers.get("copy to") or path_of(file, depth), file


@dataclass
class _Applying:
    """A patch's edits so far."""

    snapshot: Snapshot
    edits: dict[str, bytes | None] = field(default_factory=dict)
    before_commit: Edits = field(default_factory=dict)
    """A copy or a rename starts from the file as it was before its commit."""
    left_out: set[str] = field(default_factory=set)
    new_without_content: set[str] = field(default_factory=set)

    def add(self, path: str, file: FileDiff, is_protected: Callable[[str], bool]) -> None:
        is_link = any(
            value.split(" ")[-1] in ("120000", "160000")
            for name, value in file.headers.items()
            if name.endswith("mode") or name == "index"
        )
        if part := path if is_link else _never_graded_part(self.snapshot, path):
            self.left_out.add(part)
            if not is_link and file.headers.get("rename from") in self.snapshot.files:
                self.edits[file.headers["rename from"]] = None
            return
        try:
            self._apply(path, file)
        except (PatchError, UnreadableWork) as error:
            if not all(map(is_protected, [path, file.headers.get("rename from", path)])):
                raise type(error)(f"{path or file.new_name}: {error}") from error
            self.left_out.add(path)

    def _apply(self, path: str, file: FileDiff) -> None:
        if file.damage or not path or ".." in path.split("/"):
            raise PatchError(f"corrupt patch: {file.damage or 'that is no path in the repository'}")
        source = file.headers.get("rename from") or file.headers.get("copy from")
        before = self.edits.get(path, self.snapshot.read(path))
        if before is not None and (source or "new file mode" in file.headers):
            raise PatchError("already exists")
        if source:
            before = self.before_commit.get(source, self.snapshot.read(source))
        is_deleted = "deleted file mode" in file.headers
        if file.lacks_content and not is_deleted:
            if before is not None:
                raise UnreadableWork(f"the patch does not hold its new content. {_HOW_TO_DIFF}")
            self.new_without_content.add(path)
            return
        is_new = "new file mode" in file.headers or [hunk.old_start for hunk in file.hunks] == [0]
        if before is None and not is_new:
            raise PatchError("no such file")
        after = _apply_binary(before, file) if file.binary else apply_hunks(before or b"", file.hunks)
        if is_deleted and after and not file.lacks_content:
            raise PatchError("patch does not apply: it deletes the file, and not all of its lines")
        if source and "rename from" in file.headers:
            self.edits[source] = None
        self.edits[path] = None if is_deleted else after


def _apply_binary(before: bytes | None, file: FileDiff) -> bytes:
    modes = "".join(
        f"{name} 100644\n" for name in ("new file mode", "deleted file mode") if name in file.headers
    )
    header = f"diff --git a/file b/file\n{modes}index {file.headers.get('index', '').partition(' ')[0]}\n"
    with _scratch_repository() as folder:
        _write_files(folder, {"file": before})
        try:
            _git(folder, "apply", stdin=os.fsencode(header) + (file.binary or b""))
        except _GitRefused as error:
            raise PatchError(f"patch does not apply: {error}") from error
        return Snapshot(folder).read("file") or b""


def edits_from_tree(snapshot: Snapshot, tree: Snapshot) -> tuple[Edits, list[str]]:
    """How `tree` differs from the snapshot, and the paths that were left out, such as links and litter."""
    edits, left_out, size = {}, set(), 0
    for path in snapshot.files | tree.files:
        is_replaced_by_link = path not in tree.files and tree.foreign_part(path) in tree.off_limits
        if part := path if is_replaced_by_link else _never_graded_part(snapshot, path):
            left_out.add(part)
        elif _is_bulk(snapshot, path, _size(tree, path)):
            left_out.add(path)
        elif _size(tree, path) > max(PATCH_BYTES - size, _size(snapshot, path)):
            raise UnreadableWork(f"{path}: the edited files pass the limit of {PATCH_BYTES // MIB} MiB.")
        elif (content := tree.read(path)) != snapshot.read(path):
            edits[path] = content
            size += len(content or b"")
    return _checked(snapshot, edits, left_out)


def _size(tree: Snapshot, path: str) -> int:
    return (tree.root / path).stat().st_size if path in tree.files else 0


def _never_graded_part(snapshot: Snapshot, path: str) -> str | None:
    """`path`, or the folder that holds it, if it is litter, a link or a secret file."""
    return snapshot.foreign_part(path) or (path if is_secret_file(path) else None)


def _is_bulk(snapshot: Snapshot, path: str, size: int) -> bool:
    """A large new file that is not code is some tool's output."""
    return size > _BULK_BYTES and path not in snapshot.files and not syntax_of(path)


def _checked(snapshot: Snapshot, edits: Edits, left_out: set[str]) -> tuple[Edits, list[str]]:
    """The edits as the agent's own tools would have allowed them. Deletions go first."""
    workspace = Workspace(snapshot)
    for path in sorted(edits, key=lambda path: (edits[path] is not None, path)):
        try:
            is_usable = inside_path(path, "/") == path
        except WorkspaceError:
            is_usable = False
        if not is_usable or _is_bulk(snapshot, path, len(edits[path] or b"")):
            left_out.add(path)
            continue
        try:
            workspace.write(path, edits[path])
        except EditsTooLarge as error:
            raise UnreadableWork(f"{path}: {error}") from error
        except WorkspaceError as error:
            raise PatchError(f"{path}: {error}") from error
    return workspace.edits, sorted(left_out)


@contextmanager
def _scratch_repository() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="vulnmark-") as name:
        folder = Path(name)
        _git(folder, "init", "--quiet", "--template=")
        (folder / ".git/info").mkdir()
        (folder / ".git/info/attributes").write_text(_NO_CONVERSION)
        yield folder


def _git(folder: Path, *arguments: str, stdin: bytes = b"") -> bytes:
    env = {"PATH": os.environ.get("PATH", os.defpath), **_GIT_ENV}
    try:
        done = subprocess.run(
            ["git", *arguments], cwd=folder, env=env, input=stdin, capture_output=True, check=False
        )
    except OSError as error:
        raise VulnmarkError(f"Patches need git, which cannot be started: {error.strerror}") from error
    if not done.returncode:
        return done.stdout
    said = " ".join(done.stderr.decode(errors="replace").split())[:_REASON_CHARACTERS]
    # Git quotes a patch that it cannot read, so the patch's own words are no sign of a fault.
    if done.returncode < 0 or any(fault in done.stderr and fault not in stdin for fault in _MACHINE_FAULTS):
        raise VulnmarkError(f"git failed in {folder.parent}: {said or 'it was killed'}")
    raise _GitRefused(said)


def _write_files(folder: Path, files: Edits) -> None:
    for path, content in sorted(files.items(), key=lambda file: file[1] is not None):
        target = folder / path
        if content is None:
            if target.is_file():
                target.unlink()
            continue
        if target.is_dir():
            shutil.rmtree(target)
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(content)


def _is_utf8(content: bytes | None) -> bool:
    return content is None or content.decode(errors="ignore").encode() == content


def _as_pattern(path: str) -> str:
    """Any character that could be special matches through a wildcard."""
    return "".join(chr(byte) if chr(byte) in _PLAIN else "?" for byte in path.encode())
