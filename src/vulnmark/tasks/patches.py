"""Edits to a git patch and back, exactly."""

import errno
import os
import shutil
import string
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

from vulnmark.errors import VulnmarkError
from vulnmark.limits import MIB, PATCH_BYTES
from vulnmark.tasks.workspace import Edits, EditsTooLarge, Snapshot, Workspace, WorkspaceError, inside_path

# The user's git settings and the tree's own .gitattributes must not convert anything.
_GIT_ENV = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "LC_ALL": "C"}
_NO_CONVERSION = "* -text -filter -ident -working-tree-encoding !diff\n"
_MACHINE_FAULTS = tuple(
    os.strerror(code).encode() for code in (errno.ENOSPC, errno.EDQUOT, errno.EIO, errno.ENOMEM, errno.EMFILE)
)
_REASON_CHARACTERS = 1000
_BOM = b"\xef\xbb\xbf"
_PLAIN = string.ascii_letters + string.digits + "/._-"


class PatchError(Exception):
    """The patch does not apply to the task's source."""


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


def apply_patch(snapshot: Snapshot, patch: bytes) -> tuple[Edits, list[str]]:
    """The edits, and the paths of links, which are left out. Never fuzzy, and never in reverse."""
    patch = patch.removeprefix(_BOM)
    if not patch.strip():
        return {}, []
    # If even its headers end in CRLF, an editor converted the patch file itself.
    is_converted = patch.count(b"\n") == patch.count(b"\r\n")
    if not patch.endswith(b"\n"):
        patch += b"\r\n" if is_converted and not patch.endswith(b"\r") else b"\n"
    if is_converted:
        try:
            return _apply(snapshot, patch.replace(b"\r\n", b"\n"))
        except PatchError:
            pass
    return _apply(snapshot, patch)


def _apply(snapshot: Snapshot, patch: bytes) -> tuple[Edits, list[str]]:
    with _scratch_repository() as folder:
        try:
            # In reverse, a renamed file is listed under its old name.
            listed = b"".join(
                _git(folder, "apply", "--numstat", "-z", *way, stdin=patch) for way in ([], ["-R"])
            )
            paths = {os.fsdecode(entry.split(b"\t", 2)[-1]) for entry in listed.split(b"\0") if entry}
            _write_files(folder, {path: snapshot.read(path) for path in paths & snapshot.files})
            # Without --unidiff-zero, git puts an insertion that has no context at the end of the file.
            _git(folder, "apply", "--whitespace=nowarn", "--unidiff-zero", stdin=patch)
        except _GitRefused as error:
            raise PatchError(str(error)) from error
        return edits_from_tree(snapshot, Snapshot(folder), among=paths)


def edits_from_tree(
    snapshot: Snapshot, tree: Snapshot, among: set[str] | None = None
) -> tuple[Edits, list[str]]:
    """How `tree` differs from the snapshot, and the paths that cannot be graded, such as links."""
    workspace, left_out = Workspace(snapshot), []
    paths = snapshot.files | tree.files if among is None else among
    for path in sorted(paths, key=lambda path: (path in tree.files, path)):
        if _size(tree, path) > max(PATCH_BYTES, _size(snapshot, path)):
            raise PatchError(f"{path} is larger than the limit of {PATCH_BYTES // MIB} MiB")
        content = tree.read(path)
        if content is None and _is_off_limits(tree, path):
            left_out.append(path)
            continue
        if content == snapshot.read(path):
            continue
        try:
            if inside_path(path, "/") == path:
                workspace.write(path, content)
            else:
                left_out.append(path)
        except EditsTooLarge as error:
            raise PatchError(f"{path}: {error}") from error
        except WorkspaceError:
            left_out.append(path)
    return workspace.edits, left_out


def _size(tree: Snapshot, path: str) -> int:
    return (tree.root / path).stat().st_size if path in tree.files else 0


def _is_off_limits(tree: Snapshot, path: str) -> bool:
    return any(str(each) in tree.off_limits for each in (path, *PurePosixPath(path).parents))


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
