"""Lock a task's dependencies: versions and hashes, with no address."""

import os
import subprocess
import sys
from collections.abc import Sequence
from datetime import date, timedelta

from packaging.version import Version
from uv import find_uv_bin

from vulnmark.errors import VulnmarkError
from vulnmark.sandbox.index import index_settings


def lock(requirements: Sequence[str], pythons: Sequence[str], as_of: date | None, without: str | None) -> str:
    # Wheels only: building an sdist would run its code outside any sandbox.
    argv = [find_uv_bin(), "pip", "compile", "-", "--quiet", "--no-config", "--no-build", "--universal"]
    argv += ["--generate-hashes", "--no-header", "--no-annotate", "--python", sys.executable]
    argv += ["--python-version", min(pythons, key=Version)]
    argv += ["--exclude-newer", f"{as_of + timedelta(days=1)}T00:00:00Z"] if as_of else []
    argv += ["--no-emit-package", without] if without else []
    index = index_settings()
    env = {**os.environ, **index.variables(str(index.ca_bundle))}
    done = subprocess.run(
        argv, input="\n".join(requirements), env=env, capture_output=True, text=True, check=False
    )
    if done.returncode:
        raise VulnmarkError(f"Cannot lock the dependencies:\n{done.stderr.strip()}")
    return done.stdout
