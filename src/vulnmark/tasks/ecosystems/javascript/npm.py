"""The registry that the user's npm would use: download a release, and lock dependencies."""

import json
import os
import re
import shutil
import ssl
import subprocess
import tempfile
from collections.abc import Sequence
from datetime import date, timedelta
from functools import lru_cache
from pathlib import Path
from typing import Any

from vulnmark.errors import VulnmarkError
from vulnmark.files import read_bytes, read_text
from vulnmark.limits import DOWNLOAD_BYTES
from vulnmark.sandbox.contract import CA_VARIABLES, Network
from vulnmark.tasks.ecosystems.contract import DraftedSource
from vulnmark.tasks.ecosystems.javascript.inside import locking
from vulnmark.tasks.ecosystems.javascript.settings import manifest_in
from vulnmark.tasks.meta import TaskMeta

SETTINGS_VARIABLE = "VULNMARK_NPMRC"
VERSION = re.compile(r"(\d+)\.(\d+)\.(\d+)(?:-([\w.-]+))?(?:\+[\w.-]+)?", re.ASCII)

# Anything else could be taken for an option, a folder or an address.
_NAME = re.compile(r"(?:@\w[\w.~-]*/)?[A-Za-z0-9][\w.~-]*", re.ASCII)
_REACHES_A_REGISTRY = re.compile(
    r"(?:@[^:]+:)?registry|//.+:(?:_authToken|_auth|username|_password)|strict-ssl|(?:https-|no)?proxy"
)
_PASSWORD = re.compile(r"(?<=://)[^/@\s]*@")


def canonical_name(name: str) -> str:
    if not _NAME.fullmatch(name.strip()):
        raise VulnmarkError(f"{name!r} is not the name of an npm package.")
    return name.strip()


def versions(package: str) -> list[str]:
    listed = _view(canonical_name(package), "versions")
    return [listed] if isinstance(listed, str) else list(listed or [])


def download(package: str, version: str) -> tuple[bytes, date | None]:
    if not VERSION.fullmatch(version):
        raise VulnmarkError(f"{package}: {version!r} is not a version number.")
    release = f"{canonical_name(package)}@{version}"
    with tempfile.TemporaryDirectory(prefix="vulnmark-") as folder:
        # npm holds the archive to the hash that the registry lists.
        if complaint := _complaint_of(["pack", release, "--ignore-scripts", "--pack-destination=."], folder):
            raise VulnmarkError(f"Cannot download {package} {version}:\n{complaint}")
        content = read_bytes(next(Path(folder).glob("*.tgz")), DOWNLOAD_BYTES)
    uploaded = (_view(canonical_name(package), "time") or {}).get(version)
    return content, date.fromisoformat(uploaded[:10]) if uploaded else None


def lock(meta: TaskMeta, requirements: Sequence[str], source: DraftedSource) -> dict[str, str]:
    before = f"{source.fixed_on + timedelta(days=1)}T00:00:00Z" if source.fixed_on else None
    own_lock = manifest_in(source.files, "package-lock.json")
    try:
        manifest = locking.wanted(manifest_in(source.files), manifest_in(source.changes), requirements)
        return {locking.LOCK_FILE: locking.resolve(manifest, own_lock, before, _complaint_of)}
    except locking.LockError as error:
        raise VulnmarkError(str(error)) from error


@lru_cache(maxsize=32)
def _view(package: str, *field: str) -> Any:
    with tempfile.TemporaryDirectory(prefix="vulnmark-") as folder:
        done = _run(["view", package, *field, "--json"], folder)
    if done.returncode:
        raise VulnmarkError(f"The npm registry has no {package}, or is out of reach:\n{_said(done)}")
    return json.loads(done.stdout or "null")


def _complaint_of(arguments: Sequence[str], folder: str) -> str | None:
    done = _run(arguments, folder)
    return _said(done) if done.returncode else None


def _said(done: subprocess.CompletedProcess[str]) -> str:
    lines = [line for line in done.stderr.splitlines() if "complete log" not in line]
    return _PASSWORD.sub("", "\n".join(lines[:20])) or "npm failed"


def _run(arguments: Sequence[str], folder: str) -> subprocess.CompletedProcess[str]:
    if not (npm := shutil.which("npm")):
        raise VulnmarkError(
            "A JavaScript release is fetched with npm, and none was found. "
            "Install Node with its npm, from nodejs.org or by `nvm install 22`."
        )
    # Without a package.json here, npm would take a folder further up for the project.
    if not (manifest := Path(folder, "package.json")).exists():
        manifest.write_text("{}")
    argv = [npm, *arguments, *locking.QUIETLY]
    return subprocess.run(
        argv, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False
    )


def network() -> Network:
    settings = _user_settings()
    lines = [f"{key}={value}" for key, value in settings.items() if _REACHES_A_REGISTRY.fullmatch(key)]
    variables = {SETTINGS_VARIABLE: "\n".join(lines)}
    for_node = settings.get("cafile") or os.environ.get("NODE_EXTRA_CA_CERTS", "").strip()
    for_all = os.environ.get(CA_VARIABLES[0], "").strip() or ssl.get_default_verify_paths().cafile or ""
    bundle = Path(for_node or for_all).expanduser()
    # Node's may hold a company's authority alone, which would not do for git.
    others = CA_VARIABLES if bundle == Path(for_all) else ()
    return Network(variables, bundle if bundle.is_file() else None, ("NODE_EXTRA_CA_CERTS", *others))


def _user_settings() -> dict[str, str]:
    """Read here, since npm will not print a token."""
    from_variables = {
        _key_of(name[len("npm_config_") :]): value
        for name, value in os.environ.items()
        if name.lower().startswith("npm_config_") and value
    }
    paths = [from_variables.get("userconfig", "~/.npmrc")]
    if shutil.which("npm"):
        with tempfile.TemporaryDirectory(prefix="vulnmark-") as folder:
            paths.insert(0, _run(["config", "get", "globalconfig"], folder).stdout.strip())
    settings = {}
    for path in filter(Path.is_file, (Path(each).expanduser() for each in paths)):
        for line in read_text(path).splitlines():
            key, is_set, value = (part.strip() for part in _expanded(line).partition("="))
            if is_set and not key.startswith(("#", ";")):
                settings[key] = value.strip("\"'")
    return settings | from_variables


def _key_of(variable: str) -> str:
    return variable if variable.startswith("//") else re.sub(r"(?<!^)_", "-", variable).lower()


def _expanded(line: str) -> str:
    return re.sub(r"\$\{(\w+)\??\}", lambda name: os.environ.get(name[1], ""), line)
