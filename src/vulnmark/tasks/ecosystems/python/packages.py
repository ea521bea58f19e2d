"""The package index that the user's uv or pip would use: download a release, and lock dependencies."""

import configparser
import hashlib
import os
import re
import ssl
import subprocess
import sys
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import date, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, cast
from urllib.parse import urlsplit

from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version
from platformdirs import user_config_path
from uv import find_uv_bin

from vulnmark.errors import VulnmarkError
from vulnmark.limits import DOWNLOAD_BYTES, MIB
from vulnmark.sandbox.contract import CA_VARIABLES, Network
from vulnmark.tasks.ecosystems.contract import DraftedSource
from vulnmark.tasks.meta import TaskMeta
from vulnmark.tasks.task import BUILD_LOCK_FILE

if TYPE_CHECKING:
    from unearth import Link, PackageFinder

LOCK_FILE = "requirements.lock"

_ASKED_FOR_WHILE_BUILDING = {"setuptools": ["wheel"], "hatchling": ["editables"], "pdm": ["editables"]}
_CA_VARIABLES = (CA_VARIABLES[0], "REQUESTS_CA_BUNDLE", "PIP_CERT", *CA_VARIABLES[1:])


def canonical_name(name: str) -> str:
    return canonicalize_name(name)


def versions(package: str) -> list[str]:
    with _index(f"list the releases of {package}") as finder:
        found = list(dict.fromkeys(version for version, _ in _sdists(finder, package)))
    if not found:
        raise VulnmarkError(f"The package index has no .tar.gz sdist of {package}, or is out of reach.")
    return found


def download(package: str, version: str) -> tuple[bytes, date | None]:
    try:
        wanted = Version(version)
    except InvalidVersion as error:
        raise VulnmarkError(f"{package}: {version!r} is not a version number.") from error
    with _index(f"download {package} {version}") as finder:
        links = (link for found, link in _sdists(finder, package) if Version(found) == wanted)
        if not (link := next(links, None)):
            raise VulnmarkError(
                f"The package index has no .tar.gz sdist of {package} {version}, or is out of reach."
            )
        content = bytearray()
        with finder.session.get_stream(link.normalized) as response:
            response.raise_for_status()
            for chunk in response.iter_bytes(MIB):
                content += chunk
                if len(content) > DOWNLOAD_BYTES:
                    raise VulnmarkError(f"{link.filename}: larger than {DOWNLOAD_BYTES // MIB} MiB")
    sha256 = hashlib.sha256(content).hexdigest()
    if sha256 not in (link.hash_option or {}).get("sha256", [sha256]):
        raise VulnmarkError(f"The download of {link.filename} does not have the sha256 that the index lists.")
    return bytes(content), link.upload_time.date() if link.upload_time else None


def _sdists(finder: "PackageFinder", package: str) -> Iterator[tuple[str, "Link"]]:
    for found in finder.find_all_packages(package, allow_yanked=True):
        if found.version and found.link.filename.endswith(".tar.gz"):
            yield found.version, found.link


@contextmanager
def _index(purpose: str) -> Iterator["PackageFinder"]:
    from httpx2 import HTTPError
    from unearth import PackageFinder
    from unearth.auth import MultiDomainBasicAuth
    from unearth.fetchers import Fetcher, PyPIClient

    settings = network()
    urls, extra_urls, trusted = (
        settings.index_variables.get(f"PIP_{name}", "").split()
        for name in ("INDEX_URL", "EXTRA_INDEX_URL", "TRUSTED_HOST")
    )

    class Client(PyPIClient):
        def iter_secure_origins(self) -> Iterator[tuple[str, str, str]]:
            """uv, which installs the dependencies, takes a plain-HTTP index that the user has set."""
            yield from super().iter_secure_origins()
            yield from (("http", urlsplit(url).hostname or "", "*") for url in [*urls, *extra_urls])

    verify = ssl.create_default_context(cafile=settings.ca_bundle)
    with Client(verify=verify, trusted_hosts=trusted, follow_redirects=True, timeout=120) as client:
        # A redirect drops the password from the address that later links are relative to.
        client.auth = MultiDomainBasicAuth(prompting=False, index_urls=[*urls, *extra_urls])
        fetcher = cast(Fetcher, client)
        finder = PackageFinder(fetcher, index_urls=urls, no_binary=[":all:"], ignore_compatibility=True)
        for url in extra_urls:
            finder.add_index_url(url)
        try:
            yield finder
        except (HTTPError, InvalidVersion) as error:
            # The message of an HTTP error can hold the index's password.
            raise VulnmarkError(f"Cannot {purpose}: {type(error).__name__}. Try again.") from error


def lock(meta: TaskMeta, requirements: Sequence[str], source: DraftedSource) -> dict[str, str]:
    left_out, requirements = "pip", [*source.installed, *requirements]
    if meta.releases and meta.package:
        left_out = meta.package
        requirements = [f"{meta.package}=={meta.releases.vulnerable.version}", "pytest", *requirements]
    return {
        LOCK_FILE: _compile(meta, requirements, "--no-emit-package", left_out),
        **(lock_back_end(meta, source.files) if meta.releases or is_packaged(source.files) else {}),
    }


def is_packaged(source: Mapping[str, bytes]) -> bool:
    """Otherwise it is an app, which runs from its checkout."""
    return "setup.py" in source or bool(re.search(rb"(?m)^\[build-system", source.get("pyproject.toml", b"")))


def lock_back_end(meta: TaskMeta, source: Mapping[str, bytes]) -> dict[str, str]:
    try:
        system = tomllib.loads(source.get("pyproject.toml", b"").decode("utf-8-sig")).get("build-system", {})
    except ValueError as error:
        raise VulnmarkError(f"The package's pyproject.toml: {error}") from error
    back_end = system.get("build-backend", "setuptools").partition(".")[0]
    requirements = [*system.get("requires", ["setuptools"]), *_ASKED_FOR_WHILE_BUILDING.get(back_end, [])]
    return {BUILD_LOCK_FILE: _compile(meta, requirements)}


def _compile(meta: TaskMeta, requirements: Sequence[str], *options: str) -> str:
    # Wheels only: building an sdist would run its code outside any sandbox.
    argv = [find_uv_bin(), "pip", "compile", "-", "--quiet", "--no-config", "--no-build", "--universal"]
    argv += ["--generate-hashes", "--no-header", "--no-annotate", "--python", sys.executable, *options]
    argv += ["--python-version", min(meta.python, key=Version), *as_of_release(meta)]
    settings = network()
    env = {**os.environ, **settings.variables(str(settings.ca_bundle))}
    done = subprocess.run(
        argv, input="\n".join(requirements), env=env, capture_output=True, text=True, check=False
    )
    if done.returncode:
        said = done.stderr.strip()
        if no_wheel := re.search(r"Wheels are required for `([^`]+)`", " ".join(said.split())):
            raise VulnmarkError(
                f"Cannot lock the dependencies: {no_wheel[1]} has no wheel in a version that fits, and "
                "to read its sdist would run its code outside any sandbox. Choose versions that have "
                f"wheels, or write a git task with a setup.sh of its own (see docs/tasks.md).\n{said}"
            )
        raise VulnmarkError(f"Cannot lock the dependencies:\n{said}")
    return done.stdout


def as_of_release(meta: TaskMeta) -> list[str]:
    """The options that keep uv to what had been uploaded by the day of the fixed release."""
    day = meta.releases and meta.releases.exclude_newer
    return ["--exclude-newer", f"{day + timedelta(days=1)}T00:00:00Z"] if day else []


def network() -> Network:
    pip, variables = _pip_settings(), dict[str, str]()
    index = _first_variable("UV_DEFAULT_INDEX", "UV_INDEX_URL", "PIP_INDEX_URL")
    if index := index or _uv_index() or pip.get("index-url"):
        variables |= dict.fromkeys(("PIP_INDEX_URL", "UV_DEFAULT_INDEX"), index)
    extras = _first_variable("UV_EXTRA_INDEX_URL", "PIP_EXTRA_INDEX_URL") or pip.get("extra-index-url", "")
    # An index in a folder of this machine cannot be seen from a sandbox.
    if extras := " ".join(url for url in extras.split() if url.startswith(("http://", "https://"))):
        variables |= dict.fromkeys(("PIP_EXTRA_INDEX_URL", "UV_EXTRA_INDEX_URL"), extras)
    if trusted := _first_variable("UV_INSECURE_HOST", "PIP_TRUSTED_HOST") or pip.get("trusted-host"):
        variables |= dict.fromkeys(("PIP_TRUSTED_HOST", "UV_INSECURE_HOST"), " ".join(trusted.split()))
    bundle = _first_variable(*_CA_VARIABLES) or pip.get("cert") or ssl.get_default_verify_paths().cafile
    return Network(variables, Path(bundle) if bundle and Path(bundle).is_file() else None, _CA_VARIABLES)


def _first_variable(*names: str) -> str | None:
    return next(filter(None, (os.environ.get(name, "").strip() for name in names)), None)


def _config_home() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")


def _pip_settings() -> dict[str, str]:
    parser = configparser.RawConfigParser(strict=False)
    own = [Path.home() / ".pip", _config_home() / "pip", user_config_path("pip"), Path(sys.prefix)]
    paths = [folder / "pip.conf" for folder in [Path("/etc/xdg/pip"), Path("/etc"), *own]]
    try:
        parser.read([*paths, os.environ.get("PIP_CONFIG_FILE", "")], encoding="utf-8-sig")
    except (configparser.Error, UnicodeDecodeError) as error:
        raise VulnmarkError(f"Cannot read pip's settings: {error}") from error
    return {
        name.replace("_", "-"): value
        for section in ("global", "install")
        if parser.has_section(section)
        for name, value in parser.items(section)
    }


def _uv_index() -> str | None:
    for path in (_first_variable("UV_CONFIG_FILE"), _config_home() / "uv/uv.toml", "/etc/uv/uv.toml"):
        if path and Path(path).is_file():
            try:
                settings = tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
            except ValueError as error:
                raise VulnmarkError(f"{path}: {error}") from error
            urls = [index.get("url") for index in settings.get("index", []) if index.get("default")]
            urls += [settings.get("index-url"), settings.get("pip", {}).get("index-url")]
            if any(urls):
                return str(next(filter(None, urls)))
    return None
