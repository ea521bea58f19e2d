"""Find a Python of this machine for a bubblewrap environment."""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from vulnmark.sandbox.contract import BuildError

_DESCRIBE = (
    "import ctypes, json, os, platform, sys;"
    "print(json.dumps([os.path.realpath(sys._base_executable), os.path.realpath(sys.base_prefix),"
    " platform.python_version()]))"
)


@dataclass(frozen=True)
class Interpreter:
    executable: str
    prefix: str
    version: str


def find_interpreter(versions: Sequence[str]) -> Interpreter:
    for version in versions:
        if interpreter := _find(version):
            return interpreter
    raise BuildError(
        f"needs Python {' or '.join(versions)}, and none was found. "
        f"Install one (uv python install {versions[0]}), or use --sandbox docker."
    )


@cache
def _find(version: str) -> Interpreter | None:
    for candidate in _candidates(f"python{version}"):
        try:
            described = subprocess.run([candidate, "-I", "-c", _DESCRIBE], capture_output=True, check=True)
        except (OSError, subprocess.CalledProcessError):
            continue
        interpreter = Interpreter(*json.loads(described.stdout))
        if interpreter.version.startswith(f"{version}."):
            return interpreter
    return None


def _candidates(name: str) -> Iterator[Path]:
    # pyenv's shims refuse a version that is not selected, so look where pyenv and uv install.
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv") / "versions"
    uv = Path(os.environ.get("UV_PYTHON_INSTALL_DIR") or Path.home() / ".local/share/uv/python")
    for folder in (pyenv, uv):
        yield from sorted(folder.glob(f"*/bin/{name}"), reverse=True)
    for found in (Path(sys.base_prefix) / "bin" / name, shutil.which(name), f"/usr/bin/{name}"):
        if found:
            yield Path(found)
