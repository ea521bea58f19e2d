"""What every sandbox does: build an environment, and run one command in a fresh copy of it.

Inside, an environment is `/workspace` (writable, thrown away after each run) and `/opt/env`
(read-only). A build also has network, its files at `/task`, its runtime's program at `$RUNTIME`, the
sandbox's name in `$SANDBOX`, and `/out` for its output. No run sees `/out`, nor any path that the
build lists in `/out/hide`.
"""

import hashlib
import json
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Protocol

from vulnmark.errors import VulnmarkError
from vulnmark.limits import GIB, MIB

Cap = Literal["time", "memory", "processes", "disk", "output", "crash"]
CA_BUNDLE_INSIDE = "/tmp/tools/ca-bundle.pem"
CA_VARIABLES = ("SSL_CERT_FILE", "GIT_SSL_CAINFO", "CURL_CA_BUNDLE")

_PROXY_VARIABLES = ("http_proxy", "https_proxy", "all_proxy", "no_proxy")


class SandboxError(VulnmarkError):
    """The sandbox itself failed. Never the fault of the code inside."""


class BuildError(SandboxError):
    """A build's own steps failed."""


@dataclass(frozen=True)
class Caps:
    seconds: float = 900
    memory_bytes: int = 2 * GIB
    processes: int = 256
    disk_bytes: int = 512 * MIB
    output_bytes: int = 16 * MIB


@dataclass(frozen=True)
class Network:
    """How a build reaches its package index."""

    index_variables: Mapping[str, str]
    ca_bundle: Path | None
    ca_variables: Sequence[str] = CA_VARIABLES

    def variables(self, ca_bundle_path: str = CA_BUNDLE_INSIDE) -> dict[str, str]:
        proxies = {name: value for name, value in os.environ.items() if name.lower() in _PROXY_VARIABLES}
        certificates = dict.fromkeys(self.ca_variables if self.ca_bundle else (), ca_bundle_path)
        return {**proxies, **self.index_variables, **certificates}


@dataclass(frozen=True)
class Runtime:
    """All that a sandbox needs to know of a language. Its functions are called on the machine that builds."""

    name: str
    versions: Sequence[str]
    """Such as 3.12, best first."""
    find: Callable[[Sequence[str]], list[Path]]
    """For bubblewrap: the real path of its program on this machine, then those of its build tools."""
    installed_packages: Sequence[str]
    """For bubblewrap: globs under an installation's prefix that no build or run may see."""
    image: str
    """For Docker: the default parent image."""
    image_setup: str
    """For Docker: bash that adds the build tools to an image, in /opt/tools/bin."""
    program: str
    """For Docker: its program's name on an image's path."""
    env: Mapping[str, str]
    network: Callable[[], Network]
    litter: frozenset[str]
    """Names of files and folders that differ between two builds of the same thing."""
    compiled_prefix: Callable[[str], str | None]
    """For a source file, how the paths of its compiled forms start. An edit to it deletes them."""


@dataclass(frozen=True)
class Recipe:
    name: str
    script: str
    """Bash, run in /workspace."""
    runtime: Runtime
    task_files: Mapping[str, bytes] = field(default_factory=dict)
    """Placed under /task. A `Dockerfile` among them is built first, and needs Docker."""
    tool_files: Mapping[str, bytes] = field(default_factory=dict)
    """Placed under /tmp/tools."""


@dataclass(frozen=True)
class Environment:
    digest: str
    """Of what was built, so two machines that built the same agree."""
    build_id: str
    """New with every build, so that nothing learnt from a damaged one outlives it."""
    sandbox: str
    runtime: Runtime
    runtime_version: str
    folder: Path
    """On this machine. It holds copies of /workspace and /out under those names."""


@dataclass(frozen=True)
class Command:
    argv: Sequence[str]
    cwd: str = "/workspace"
    files: Mapping[str, bytes | None] = field(default_factory=dict)
    """By absolute path under /workspace, /tmp or /task. None deletes."""
    env: Mapping[str, str] = field(default_factory=dict)
    caps: Caps = field(default_factory=Caps)


@dataclass(frozen=True)
class CommandResult:
    exit_code: int | None
    output: str
    reports: Sequence[bytes] = ()
    """What each connection to the socket at $VULNMARK_REPORT sent."""
    cap: Cap | None = None
    seconds: float = 0.0


class Sandbox(Protocol):
    async def build(self, recipe: Recipe) -> Environment: ...

    async def run(self, environment: Environment, command: Command) -> CommandResult: ...


def digest_of(*parts: object) -> str:
    """A digest of JSON values, in which bytes may stand too."""
    text = json.dumps(parts, sort_keys=True, default=lambda content: hashlib.sha256(content).hexdigest())
    return hashlib.sha256(text.encode()).hexdigest()[:32]
