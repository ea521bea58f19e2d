"""What every sandbox does: build an environment, run one command in a fresh copy of it, or keep a copy open.

Inside, an environment is `/workspace` (writable, thrown away after each run) and `/opt/env`
(read-only). A build also has network, its files at `/task`, its runtime's program at `$RUNTIME`, the
sandbox's name in `$SANDBOX`, and `/out` for its output. No run sees `/out`, nor any path that the
build lists in `/out/hide`.
"""

import asyncio
import hashlib
import json
import os
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Protocol

from vulnmark.errors import VulnmarkError
from vulnmark.limits import GIB, KIB, MIB

Cap = Literal["time", "memory", "processes", "disk", "output", "crash"]
ENV_PREFIX = "/opt/env"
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
    kept_output_bytes: int = 64 * KIB
    """Half from the start of the output, and half from its end."""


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
    prefix: str = ENV_PREFIX
    """The folder that it installs in. With another, such as /opt/agent, it can be a live sandbox's add-on."""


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
    prefix: str = ENV_PREFIX


@dataclass(frozen=True)
class Command:
    argv: Sequence[str]
    cwd: str = "/workspace"
    files: Mapping[str, bytes | None] = field(default_factory=dict)
    """By absolute path under /workspace, /tmp or /task. None deletes. Those in /tmp/bin can be run."""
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


@dataclass(frozen=True)
class Comparison:
    """Which files of a live sandbox to compare with the build."""

    folder: str
    """Under /workspace."""
    off_limits: Sequence[str]
    """Paths within `folder` to pass over."""
    litter: str
    """A regular expression for more such paths, which holds only where the build has nothing."""
    marks: Sequence[str]
    """A new folder that holds one of these names is passed over."""
    most_bytes: int
    most_files: int


@dataclass(frozen=True)
class Changes:
    """By path within the compared folder. All of it is the word of the code inside."""

    files: Mapping[str, bytes | None]
    """New content. None deletes. A change of mode alone is no change."""
    left_out: Sequence[str] = ()
    """Changed, but now a special file, a link to no file in the folder, or past the limits."""


OnConnection = Callable[[asyncio.StreamReader, asyncio.StreamWriter], Awaitable[None]]


class SandboxLost(SandboxError):
    """A live sandbox stopped. Its commands may have brought it down, so this is not yet our error."""


class LiveSandbox(Protocol):
    """An environment whose files last from one command to the next. Any call may raise `SandboxLost`.

    It sees the build's workspace, read-only, at /snapshot. Its commands give no reports.
    """

    async def run(self, command: Command, holds_core: bool = True) -> CommandResult:
        """One at a time. When it ends, reaches a cap or is cancelled, every process inside is ended.

        A program that mostly waits should hold no core. It then runs at a low priority.
        """

    async def listen(self, on_connection: OnConnection) -> int:
        """Open a port on the sandbox's own 127.0.0.1, and return it. A connection is closed on return."""

    async def changes(self, comparison: Comparison) -> Changes:
        """Also while a command runs."""


class Sandbox(Protocol):
    async def build(self, recipe: Recipe) -> Environment: ...

    async def run(self, environment: Environment, command: Command) -> CommandResult: ...

    def open(
        self, environment: Environment, caps: Caps, add_ons: Sequence[Recipe] = ()
    ) -> AbstractAsyncContextManager[LiveSandbox]:
        """Always on this machine. No command may ask for more than `caps`, and the disk cap is for them all.

        Each add-on is built once, as by `build_add_on`, and its prefix is then seen read-only. With
        Docker nothing else of its image is seen, so it finds no runtime but that of `environment`.
        """

    async def build_add_on(self, environment: Environment, recipe: Recipe) -> Environment:
        """Build it where a live sandbox of `environment` can use it."""


def digest_of(*parts: object) -> str:
    """A digest of JSON values, in which bytes may stand too."""
    text = json.dumps(parts, sort_keys=True, default=lambda content: hashlib.sha256(content).hexdigest())
    return hashlib.sha256(text.encode()).hexdigest()[:32]
