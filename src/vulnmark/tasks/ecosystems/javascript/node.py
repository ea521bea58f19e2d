"""Find a Node on this machine, and describe it to a sandbox."""

import os
import subprocess
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

from vulnmark.sandbox.contract import BuildError, Runtime
from vulnmark.tasks.ecosystems.javascript.npm import network
from vulnmark.tasks.ecosystems.javascript.settings import USUAL_NODES

_VERSION_MANAGERS = (
    ("NVM_DIR", ".nvm", "versions/node/*/bin/node"),
    ("FNM_DIR", ".local/share/fnm", "node-versions/*/installation/bin/node"),
    ("VOLTA_HOME", ".volta", "tools/image/node/*/bin/node"),
    ("ASDF_DATA_DIR", ".asdf", "installs/nodejs/*/bin/node"),
    ("MISE_DATA_DIR", ".local/share/mise", "installs/node/*/bin/node"),
)
# Every global package but npm itself.
_GLOBAL_PACKAGES = tuple(f"lib/node_modules/{name}*" for name in ("[!n]", "n[!p]", "np[!m]", "npm?"))
_IMAGE_SETUP = """
mkdir -p /opt/tools/bin
command -v node >/dev/null || {
  echo "This image has no Node. Choose another with --base-image, or leave VULNMARK_BASE_IMAGE unset."
  exit 1
}
"""


def runtime(versions: Sequence[str]) -> Runtime:
    return Runtime(
        name="Node",
        versions=tuple(versions),
        find=find_node,
        installed_packages=_GLOBAL_PACKAGES,
        image=f"node:{versions[0]}-slim",
        image_setup=_IMAGE_SETUP,
        program="node",
        env={"NO_COLOR": "1", "npm_config_update_notifier": "false"},
        network=network,
        litter=frozenset({".cache"}),
        compiled_prefix=_no_compiled_form,
    )


def _no_compiled_form(path: str) -> None:
    return None


@cache
def find_node(versions: Sequence[str] = USUAL_NODES) -> list[Path]:
    """The user's own if it fits, and else one that a version manager has installed."""
    unfit = []
    for version, program in _installed_nodes():
        if version.partition(".")[0] in versions:
            return [program]
        unfit.append(version)
    raise BuildError(
        f"needs Node {' or '.join(sorted(versions))}, and {f'found {unfit[0]}' if unfit else 'found none'}. "
        f"Install one with its npm, from nodejs.org or by `nvm install {versions[0]}`."
    )


def _installed_nodes() -> Iterator[tuple[str, Path]]:
    candidates = [folder / "node" for folder in map(Path, os.get_exec_path()) if folder.is_absolute()]
    for variable, usual, pattern in _VERSION_MANAGERS:
        candidates += sorted(
            Path(os.environ.get(variable) or Path.home() / usual).glob(pattern), reverse=True
        )
    for candidate in filter(lambda path: path.is_file() and os.access(path, os.X_OK), candidates):
        # It may be a version manager's shim, so it is asked where it is.
        ask = [str(candidate), "-p", "process.versions.node + ' ' + process.execPath"]
        env = {**os.environ, "NODE_OPTIONS": ""}
        try:
            printed = subprocess.run(ask, env=env, capture_output=True, text=True, timeout=60, check=True)
        except (OSError, subprocess.SubprocessError):
            continue
        version, _, program = printed.stdout.strip().partition(" ")
        yield version, Path(program).resolve()
