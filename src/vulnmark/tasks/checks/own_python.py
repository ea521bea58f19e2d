"""A Python with pytest, for the checks of a task in another language. It needs no download.

It is the sandbox's supervisor's Python, with a trimmed copy of the pytest that vulnmark has.
"""

import io
import re
import sys
import zipfile
from functools import cache
from importlib.util import find_spec
from pathlib import Path

PROGRAM = "/opt/env/checks/bin/python"

_MODULES = ("pytest", "_pytest", "py", "pluggy", "iniconfig", "packaging", "pygments")
# Most of Pygments is languages that pytest never shows.
_UNUSED = re.compile(r"pygments/(?:lexers|styles)/(?!(?:__init__|_mapping|diff|python|default)\.py).*")
_UNPACK = """
import compileall, site, sys, zipfile
if sys.version_info < (3, 11):
    sys.exit("The checks need Python 3.11 or later in the base image, which has " + sys.version)
folder = site.getsitepackages(["/opt/env/checks"])[0]
zipfile.ZipFile("/tmp/tools/pytest.zip").extractall(folder)
compileall.compile_dir(folder, quiet=1)
"""
SCRIPT = f"""
mkdir -p /opt/env/checks/bin
IFS= read -r -d '' supervisor_python </proc/1/cmdline
ln -sf "$supervisor_python" {PROGRAM}
{PROGRAM} -I -S -c '{_UNPACK}'
"""
"""Starts a build that has `tool_files`, and leaves the Python at `PROGRAM`."""


@cache
def tool_files() -> dict[str, bytes]:
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as packed:
        for module in _MODULES:
            spec = find_spec(module)
            assert spec and spec.origin
            top = Path(spec.origin).parent if spec.submodule_search_locations else Path(spec.origin)
            for path in sorted(top.rglob("*.py")) if top.is_dir() else [top]:
                if not _UNUSED.fullmatch(name := path.relative_to(top.parent).as_posix()):
                    packed.writestr(zipfile.ZipInfo(name), path.read_bytes())
    # The build links to this Python, so it must be made again when vulnmark moves to another.
    return {"pytest.zip": archive.getvalue(), "python": f"{sys.base_prefix} {sys.version}".encode()}
