"""Make a task's lock with npm, and install from it. The lock holds versions and hashes, and no address.

A build runs this file on a lock, to fill /opt/env. Making one runs no package's code, and is done outside.
"""

from __future__ import annotations

import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any, Callable, Sequence

LOCK_FILE = "npm.lock"
QUIETLY = ("--no-audit", "--no-fund", "--no-update-notifier", "--loglevel=error")

_RUNTIME_KINDS = ("dependencies", "optionalDependencies")
_KEPT = (
    *("name", "version", "integrity", "optional", "inBundle", "hasInstallScript", "os", "cpu", "libc", "bin"),
    *(*_RUNTIME_KINDS, "peerDependencies", "peerDependenciesMeta", "bundleDependencies"),
)
_FROM_A_REGISTRY = re.compile(r"(?:npm:(?:@[^/@]+/)?[^/@]+@?)?[^:/]*")

Npm = Callable[[Sequence[str], str], "str | None"]
"""Runs npm in a folder. Gives its complaint, if it failed."""


class LockError(Exception):
    """The message says what to do."""


def split_requirement(requirement: str) -> tuple[str, str]:
    """`@scope/name@^1` gives the name and the range."""
    name, _, versions = requirement.strip()[1:].partition("@")
    return requirement.strip()[:1] + name, versions


def wanted(before: dict[str, Any], after: dict[str, Any], requirements: Sequence[str]) -> dict[str, Any]:
    """A package.json that asks for what the package needs before its fix and after, and for these."""
    manifest = {kind: {**(after.get(kind) or {}), **(before.get(kind) or {})} for kind in _RUNTIME_KINDS}
    known: dict[str, str] = {}
    for kind in ("peerDependencies", "devDependencies", *_RUNTIME_KINDS):
        known.update({**(after.get(kind) or {}), **(before.get(kind) or {})})
    optional = before.get("peerDependenciesMeta") or {}
    peers = [name for name in before.get("peerDependencies") or {} if name not in optional]
    for name, versions in map(split_requirement, [*peers, *requirements]):
        manifest["dependencies"][name] = versions or known.get(name, "*")
    for name, versions in manifest["dependencies"].items():
        if not _FROM_A_REGISTRY.fullmatch(versions):
            raise LockError(
                f"{name} does not come from a registry, so it cannot be locked by hash. "
                f"Give --test-dependency {name}@VERSION, or install it in a setup.sh of your own."
            )
    manifest["overrides"] = before.get("overrides") or {}
    return {kind: dict(sorted(entries.items())) for kind, entries in manifest.items() if entries}


def resolve(manifest: dict[str, Any], own_lock: dict[str, Any], before: str | None, npm: Npm) -> str:
    """Versions are those of the project's `own_lock`, or else the newest that were out `before` that time."""
    lock: dict[str, Any] = {"manifest": manifest, "options": [], "packages": {}}
    if any(kind in manifest for kind in _RUNTIME_KINDS):
        with tempfile.TemporaryDirectory(prefix="vulnmark-") as folder:
            _write_project(Path(folder), manifest, _pins(own_lock))
            arguments = ["install", "--package-lock-only", "--ignore-scripts", "--lockfile-version=3"]
            arguments += ["--package-lock", *([f"--before={before}"] if before else [])]
            complaint = npm([*arguments, "--legacy-peer-deps=false"], folder)
            if complaint and "ERESOLVE" in complaint:
                lock["options"] = ["--legacy-peer-deps"]
                complaint = npm([*arguments, *lock["options"]], folder)
            if complaint:
                raise LockError(f"Cannot lock the dependencies:\n{complaint}")
            lock["packages"] = _pins(json.loads(Path(folder, "package-lock.json").read_bytes()))
    _check_hashes(lock["packages"])
    lines = [f"  {json.dumps(path)}: {json.dumps(pin)}" for path, pin in lock.pop("packages").items()]
    head = "".join(f' "{name}": {json.dumps(value)},\n' for name, value in lock.items())
    return "{\n" + head + ' "packages": {\n' + ",\n".join(lines) + "\n }\n}\n"


def _pins(lock: dict[str, Any]) -> dict[str, Any]:
    packages = (lock.get("packages") or {}).items()
    return {
        path: {key: entry[key] for key in _KEPT if key in entry}
        for path, entry in packages
        if path.startswith("node_modules/") and not entry.get("link")
    }


def _check_hashes(packages: dict[str, Any]) -> None:
    for path, pin in packages.items():
        ranges = [each for kind in _RUNTIME_KINDS for each in pin.get(kind, {}).values()]
        if not (pin.get("integrity") or pin.get("inBundle")) or not all(
            map(_FROM_A_REGISTRY.fullmatch, ranges)
        ):
            raise LockError(f"{path} has no hash, or needs a package from outside a registry.")


def _write_project(folder: Path, manifest: dict[str, Any], packages: dict[str, Any]) -> None:
    (folder / "package.json").write_text(json.dumps(manifest))
    if packages:
        root = {kind: manifest[kind] for kind in _RUNTIME_KINDS if kind in manifest}
        lock = {"lockfileVersion": 3, "requires": True, "packages": {"": root, **packages}}
        (folder / "package-lock.json").write_text(json.dumps(lock))


def _install(path: str) -> None:
    try:
        lock = json.loads(Path(path).read_bytes())
        manifest, packages, options = lock["manifest"], lock["packages"], lock["options"]
        _check_hashes(packages)
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise LockError(f"{LOCK_FILE} is not a lock that `repair new` wrote: {error!r}") from error
    if packages:
        _write_project(Path("/opt/env"), manifest, packages)
        if subprocess.run(["npm", "ci", *options, *QUIETLY], cwd="/opt/env", check=False).returncode:
            raise LockError(f"npm cannot install what {LOCK_FILE} lists.")
        for name in ("package.json", "package-lock.json", "node_modules/.package-lock.json"):
            Path("/opt/env", name).unlink(missing_ok=True)


if __name__ == "__main__":
    try:
        _install(sys.argv[1])
    except LockError as error:
        sys.exit(str(error))
