"""Download a release's sdist from the user's package index, and read it safely."""

import hashlib
import posixpath
import ssl
import tarfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import cast

from filelock import FileLock
from packaging.version import InvalidVersion, Version
from pydantic import ConfigDict, TypeAdapter, ValidationError

from vulnmark.durable import write_atomically
from vulnmark.errors import VulnmarkError
from vulnmark.limits import DOWNLOAD_BYTES, MIB, UNPACKED_BYTES
from vulnmark.sandbox.index import index_settings
from vulnmark.tasks.meta import Release
from vulnmark.tasks.workspace import Edits

_STORED_EDITS = TypeAdapter(
    dict[str, bytes | None], config=ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")
)


@dataclass(frozen=True)
class PublishedRelease:
    release: Release
    uploaded: date | None


def sdist_path(package: str, release: Release, cache: Path) -> Path:
    """The sdist in the cache, downloaded if it is not there, and always true to its hash."""
    path = _cached(release.sha256, cache)
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")):
        if not path.exists() or hashlib.sha256(path.read_bytes()).hexdigest() != release.sha256:
            found = look_up(package, release.version, cache).release.sha256
            if found != release.sha256:
                raise VulnmarkError(
                    f"The sdist of {package} {release.version} has sha256 {found}, "
                    f"but the task pins {release.sha256}."
                )
    return path


def look_up(package: str, version: str, cache: Path) -> PublishedRelease:
    """Download the release's sdist into the cache."""
    from unearth import PackageFinder
    from unearth.fetchers import Fetcher, PyPIClient

    try:
        wanted = Version(version)
    except InvalidVersion as error:
        raise VulnmarkError(f"{package}: {version!r} is not a version number.") from error
    index = index_settings()
    urls = [index.index_url] if index.index_url else []
    verify = ssl.create_default_context(cafile=index.ca_bundle)
    with _downloading(f"{package} {version}"), PyPIClient(verify=verify, timeout=120) as client:
        fetcher = cast(Fetcher, client)
        finder = PackageFinder(fetcher, index_urls=urls, no_binary=[":all:"], ignore_compatibility=True)
        for url in index.extra_index_urls:
            finder.add_index_url(url)
        links = [
            found.link
            for found in finder.find_all_packages(package, allow_yanked=True)
            if found.link.filename.endswith(".tar.gz") and Version(found.version or "0") == wanted
        ]
        if not links:
            raise VulnmarkError(
                f"The package index has no .tar.gz sdist of {package} {version}, or is out of reach."
            )
        content = bytearray()
        with client.get_stream(links[0].normalized) as response:
            response.raise_for_status()
            for chunk in response.iter_bytes(MIB):
                content += chunk
                if len(content) > DOWNLOAD_BYTES:
                    raise VulnmarkError(f"{links[0].filename}: larger than {DOWNLOAD_BYTES // MIB} MiB")
    sha256 = hashlib.sha256(content).hexdigest()
    if sha256 not in (links[0].hash_option or {}).get("sha256", [sha256]):
        raise VulnmarkError(
            f"The download of {links[0].filename} does not have the sha256 that the index lists."
        )
    write_atomically(_cached(sha256, cache), bytes(content))
    uploaded = links[0].upload_time
    return PublishedRelease(Release(version=version, sha256=sha256), uploaded.date() if uploaded else None)


@contextmanager
def _downloading(what: str) -> Iterator[None]:
    from httpx2 import HTTPError

    try:
        yield
    except (HTTPError, InvalidVersion) as error:
        # The message of an HTTP error can hold the index's password.
        raise VulnmarkError(f"Cannot download {what}: {type(error).__name__}. Try again.") from error


def _cached(sha256: str, cache: Path) -> Path:
    return cache / "downloads" / f"{sha256}.tar.gz"


def changes_between(vulnerable: Path, fixed: Path) -> Edits:
    """Kept beside the sdists, since inflating a large one takes seconds."""
    kept = fixed.with_name(f"{vulnerable.name[:32]}-{fixed.name[:32]}.json")
    try:
        return _STORED_EDITS.validate_json(kept.read_bytes())
    except (FileNotFoundError, ValidationError):
        before, after = read_sdist(vulnerable), read_sdist(fixed)
    paths = sorted(path for path in {*before, *after} if before.get(path) != after.get(path))
    changes = {path: after.get(path) for path in paths}
    write_atomically(kept, _STORED_EDITS.dump_json(changes))
    return changes


def read_sdist(path: Path) -> dict[str, bytes]:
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
