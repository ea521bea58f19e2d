"""Keep the archives of releases in the cache, and read them safely."""

import hashlib
import posixpath
import tarfile
import zlib
from collections.abc import Callable, Collection, Mapping
from datetime import date
from functools import lru_cache
from pathlib import Path

from filelock import FileLock
from pydantic import ConfigDict, TypeAdapter, ValidationError

from vulnmark.durable import write_atomically
from vulnmark.errors import VulnmarkError
from vulnmark.limits import MIB, UNPACKED_BYTES
from vulnmark.tasks.ecosystems.contract import Packages
from vulnmark.tasks.ecosystems.registry import ecosystem_of
from vulnmark.tasks.line_edits import apply_fix
from vulnmark.tasks.meta import Release
from vulnmark.tasks.task import Task
from vulnmark.tasks.workspace import Edits

_STORED_EDITS = TypeAdapter(
    dict[str, bytes | None], config=ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")
)


def archives_of(task: Task, cache: Path) -> list[Path]:
    """The vulnerable release and the fixed one. Empty for a git task."""
    packages, releases = ecosystem_of(task.meta).packages, task.meta.releases
    pinned = [releases.vulnerable, releases.fixed] if releases else []
    return [archive_path(packages, task.package, release, cache) for release in pinned]


def archive_path(packages: Packages, package: str, release: Release, cache: Path) -> Path:
    """The release in the cache, downloaded if it is not there, and always true to its hash."""
    path = _cached(release.sha256, cache)
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")):
        if not path.exists() or hashlib.sha256(path.read_bytes()).hexdigest() != release.sha256:
            found = fetch(packages, package, release.version, cache)[0].sha256
            if found != release.sha256:
                raise VulnmarkError(
                    f"{package} {release.version} has sha256 {found}, but the task pins {release.sha256}."
                )
    return path


def fetch(packages: Packages, package: str, version: str, cache: Path) -> tuple[Release, date | None]:
    """Download a release into the cache. Returns it with the day of its upload."""
    content, uploaded = packages.download(package, version)
    sha256 = hashlib.sha256(content).hexdigest()
    write_atomically(_cached(sha256, cache), content)
    return Release(version=version, sha256=sha256), uploaded


def _cached(sha256: str, cache: Path) -> Path:
    return cache / "downloads" / f"{sha256}.tar.gz"


def changes_between(vulnerable: Path, fixed: Path) -> Edits:
    """Kept beside the archives, since inflating a large one takes seconds."""
    kept = fixed.with_name(f"{vulnerable.name[:32]}-{fixed.name[:32]}.json")
    try:
        return _STORED_EDITS.validate_json(kept.read_bytes())
    except (FileNotFoundError, ValidationError):
        before, after = _last_read(vulnerable), read_archive(fixed)
    paths = sorted(path for path in {*before, *after} if before.get(path) != after.get(path))
    changes = {path: after.get(path) for path in paths}
    write_atomically(kept, _STORED_EDITS.dump_json(changes))
    return changes


def reference_fix(task: Task, changes: Edits, read: Callable[[str], bytes | None]) -> Edits:
    """With no build. `changes` lie between its two releases, and `read` gives a vulnerable file."""
    where = f"{task.folder / 'meta.json'}: fix"
    return apply_fix(task.meta.fix or [], read, lambda path: changes.get(path, read(path)), where)


def files_in(archive: Path, paths: Collection[str]) -> dict[str, bytes]:
    """Those of `paths` that a cached release has. They too are kept beside it."""
    names = hashlib.sha256(repr(sorted(paths)).encode()).hexdigest()
    kept = archive.with_name(f"{archive.name[:32]}-files-{names[:32]}.json")
    try:
        files = _STORED_EDITS.validate_json(kept.read_bytes())
    except (FileNotFoundError, ValidationError):
        files = {path: _last_read(archive).get(path) for path in paths}
        write_atomically(kept, _STORED_EDITS.dump_json(files))
    return {path: content for path, content in files.items() if content is not None}


@lru_cache(maxsize=1)
def _last_read(archive: Path) -> Mapping[str, bytes]:
    """Tasks often share a release."""
    return read_archive(archive)


def read_archive(path: Path) -> dict[str, bytes]:
    """The archive's regular files, by their path below its top folder. Nothing touches the disk."""
    files, size = {}, 0
    try:
        with tarfile.open(path) as archive:
            for member in archive:
                _check_stays_inside(member, path)
                size += member.size
                if size > UNPACKED_BYTES:
                    raise VulnmarkError(f"{path}: unpacks to more than {UNPACKED_BYTES // MIB} MiB")
                if member.isfile() and (file := archive.extractfile(member)):
                    files[posixpath.normpath(member.name).partition("/")[2]] = file.read()
    except (tarfile.TarError, EOFError, zlib.error) as error:
        raise VulnmarkError(f"{path}: not a readable archive: {error}") from error
    return files


def _check_stays_inside(member: tarfile.TarInfo, archive: Path) -> None:
    top = posixpath.normpath(member.name).partition("/")[0]
    base = posixpath.dirname(member.name) if member.issym() else ""
    target = posixpath.normpath(posixpath.join(base, member.linkname or member.name))
    if ".." in member.name.split("/") or not top or target.partition("/")[0] != top:
        raise VulnmarkError(f"{archive}: its entry {member.name} leads out of the archive")
