"""What every sandbox does: build an environment, and run one command in a fresh copy of it.

Inside, an environment is `/workspace` (writable, thrown away after each run) and `/opt/env`
(read-only). A build also has network, its files at `/task`, `uv` and `$BASE_PYTHON`, and `/out`
for what it hands back. No run sees `/out`, nor any path that the build lists in `/out/hide`.
"""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Protocol

from vulnmark.errors import VulnmarkError
from vulnmark.limits import GIB, MIB

Cap = Literal["time", "memory", "processes", "disk", "output", "crash"]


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
class Recipe:
    name: str
    script: str
    """Bash, run in /workspace."""
    pythons: Sequence[str]
    """Versions such as 3.12, best first."""
    task_files: Mapping[str, bytes] = field(default_factory=dict)
    """Placed under /task. A `Dockerfile` among them is built first, and needs Docker."""
    tool_files: Mapping[str, bytes] = field(default_factory=dict)
    """Placed under /tmp/tools."""

    @property
    def digest(self) -> str:
        return digest_of(self.script, list(self.pythons), self.task_files, self.tool_files)


@dataclass(frozen=True)
class Environment:
    key: str
    """How its sandbox finds it."""
    digest: str
    """Of what was built, so two machines that built the same agree."""
    sandbox: str
    python: str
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
