"""Put the checks' process out of the patch's reach, and then run pytest in it.

The patch runs later, in the same sandbox and as the same user. It can write wherever a run can.
"""

from __future__ import annotations

import ctypes
import gc
import json
import os
import signal
import site
import socket
import sys
import traceback
from importlib.machinery import BuiltinImporter, FrozenImporter, ModuleSpec, PathFinder
from typing import Any, NoReturn, Sequence

from .calls import SERVER

WRITABLE = ("/workspace/", "/tmp/", "/dev/shm/", "/task/")
PR_SET_DUMPABLE = 4
PR_SET_CHILD_SUBREAPER = 36


def is_writable(path: str) -> bool:
    return any(f"{each}/".startswith(WRITABLE) for each in (os.path.abspath(path), os.path.realpath(path)))


class ReadOnlyFinder(PathFinder):
    """Finds no module that the patch could have written."""

    @classmethod
    def find_spec(cls, name: str, path: Sequence[str] | None = None, target: Any = None) -> ModuleSpec | None:
        folders = [each for each in (sys.path if path is None else path) if not is_writable(each)]
        spec = super().find_spec(name, folders, target)
        return None if spec and spec.origin and is_writable(spec.origin) else spec


def close_imports() -> None:
    """The last step before the probe starts. Until then, a virtual environment in the checkout is sound."""
    sys.meta_path[:] = [BuiltinImporter, FrozenImporter, ReadOnlyFinder]
    with open("/proc/self/maps") as maps:
        for path in {line.split(None, 5)[-1].strip() for line in maps}:
            if path.startswith(WRITABLE):
                raise RuntimeError(f"the checks have loaded {path}, which a patch could overwrite")


def main() -> NoReturn:
    _, checks, *probe_argv = sys.argv
    prctl = ctypes.CDLL(None).prctl
    # The first shuts this process's memory and descriptors. The second keeps orphans' CPU time in sight.
    if prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) or prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0):
        sys.exit("the checks' process cannot be protected on this kernel")
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    address, report = os.environ.pop("VULNMARK_REPORT"), socket.socket(socket.AF_UNIX)
    report.connect(address)
    os.unlink(address)

    def send(event: str, **fields: object) -> None:
        report.sendall(json.dumps({"event": event, **fields}).encode() + b"\n")

    SERVER.prepare(probe_argv, os.getcwd(), dict(os.environ))
    os.chdir("/")
    # The probe shares the run's output, and could read there what the checks expect.
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    sys.path.remove(os.path.dirname(checks))
    prefix, (major, minor) = os.path.dirname(os.path.dirname(sys.executable)), sys.version_info[:2]
    # Under -S, Debian's Python does not know that it is in a virtual environment, and leaves this one out.
    sys.path.append(f"{prefix}/lib/python{major}.{minor}/site-packages")
    sys.path += site.getsitepackages([prefix, sys.base_prefix])
    try:
        # Looking for garbage among pytest's own objects would take a fifth of a short run.
        gc.disable()
        from .plugin import run_checks

        gc.freeze()
        gc.enable()
        all_passed = run_checks(checks, send, close_imports)
    except Exception:
        send("crashed", text=traceback.format_exc(-3))
        os._exit(2)
    send("finished")
    os._exit(0 if all_passed else 1)
