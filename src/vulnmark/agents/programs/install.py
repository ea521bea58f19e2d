"""Install a program apart from a task's environment, and refuse a task whose fix it would bring along."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from vulnmark.agents.programs.file import Program
from vulnmark.errors import VulnmarkError
from vulnmark.limits import MIB
from vulnmark.sandbox.contract import BuildError, Caps, Command, Recipe, SandboxError
from vulnmark.sandbox.local import build_output
from vulnmark.tasks.build import BuiltTask
from vulnmark.tasks.ecosystems.registry import ECOSYSTEMS

PREFIX = "/opt/agent"

_USES_NPM = re.compile(r"^[^#\n]*(?<![\w.-])np[mx]\s", re.MULTILINE)
_INSTALL = f"""
mkdir -p {PREFIX}/files /tmp/tools/files
cp -r /tmp/tools/files/. {PREFIX}/files
chmod -R +x {PREFIX}/files
(cd {PREFIX}/files && bash -e /tmp/tools/install.sh)
find {PREFIX} -type d -exec chmod a+rx {{}} + -o -type f -perm -u=r -exec chmod a+rX {{}} +
find {PREFIX} -type f >>/out/files
find {PREFIX} -name '*.tgz' -o -name '*.tar.gz' | while IFS= read -r archive; do
  tar -tf "$archive" | while IFS= read -r member; do echo "$archive/$member"; done
done >>/out/files
"""
_SEARCH = f'LC_ALL=C grep -rsaoF -f /tmp/marks -- {PREFIX} | sort -u; [ "${{PIPESTATUS[0]}}" -le 2 ]'
_SEARCH_CAPS = Caps(seconds=600, kept_output_bytes=16 * MIB)
_MARKS_OF_EACH_KIND = 40
_FEWEST_MARKS = 4
_LINE = re.compile(r"^\s*(?!import |from |[#*/])([!-~][ -~]{28,}[!-~])\s*$", re.MULTILINE)
_STRING = re.compile(r"""["']([A-Za-z][\w ,.:;()-]{19,})["']""", re.ASCII)


class CannotPair(VulnmarkError):
    """The program must not, or cannot, work on this task."""


@dataclass(frozen=True)
class Installed:
    add_ons: Sequence[Recipe] = ()
    packages: Sequence[str] = ()
    """Each with its version."""


async def install_for(program: Program, built: BuiltTask) -> Installed:
    """Raises `BuildError` if the install fails, and `CannotPair` for this task alone. It is built once."""
    if not (program.install or program.files):
        return Installed()
    recipe = _recipe(program, built)
    try:
        folder = (await built.sandbox.build_add_on(built.environment, recipe)).folder
    except BuildError as error:
        raise BuildError(f"Cannot install the agent {program.name}: {error}") from error
    copy = next(_named_like_the_fix(built, build_output(folder, "files").splitlines()), None)
    if copy := copy or await _worded_like_the_fix(built, recipe):
        raise CannotPair(
            f"it comes with a copy of {built.task.package}, in which its shell could read the fix ({copy})."
        )
    return Installed([recipe], build_output(folder, "installed").splitlines())


def _recipe(program: Program, built: BuiltTask) -> Recipe:
    builds = ECOSYSTEMS["javascript" if _USES_NPM.search(program.install) else "python"].builds
    try:
        recipe = builds.program_recipe(_INSTALL, PREFIX, built.environment)
    except VulnmarkError as error:
        raise CannotPair(str(error)) from error
    files = {f"files/{name}": content for name, content in program.files}
    return replace(recipe, tool_files={**files, "install.sh": program.install.encode()})


def _fixed_sources(built: BuiltTask) -> dict[str, bytes]:
    syntax = built.ecosystem.syntax
    return {
        path: content
        for path, content in built.reference.items()
        if content and path.endswith(syntax.SUFFIXES) and syntax.is_source(path)
    }


def _named_like_the_fix(built: BuiltTask, installed: Sequence[str]) -> Iterator[str]:
    """Files that lie where one of the fix would in a copy of the package, vendored, compiled or packed."""
    package, endings = re.escape(built.task.package), []
    roots = sorted(built.facts.import_roots, key=len, reverse=True)
    for path in map(PurePosixPath, _fixed_sources(built)):
        module = next((path.relative_to(root) for root in roots if path.is_relative_to(root)), path)
        folder = "".join(f"{re.escape(part)}/" for part in module.parts[:-1])
        name = rf"(__pycache__/)?{re.escape(module.stem)}(\.[\w-]+)?\.(py[co]?|so|[cm]?[jt]s)"
        # Without an __init__.py, a path such as lib/parse.js says nothing but under the package's own name.
        if len(module.parts) > 1 and str(path.parent / "__init__.py") in built.snapshot.files:
            endings.append(folder + name)
        endings += [
            f"(node_modules|site-packages)/{package}/.+",
            f"{package}(-\\d[^/]*)?/(.+/)?{folder}{name}",
        ]
    pattern = re.compile(f"/({'|'.join(endings)})\\Z", re.IGNORECASE)
    return (path for path in installed if endings and pattern.search(path))


async def _worded_like_the_fix(built: BuiltTask, recipe: Recipe) -> str | None:
    """A copy under another name keeps its lines, and a minified one its strings."""
    groups = []
    for content in _fixed_sources(built).values():
        for pattern in (_LINE, _STRING):
            found = sorted(
                set(pattern.findall(content.decode(errors="replace"))), key=lambda each: (-len(each), each)
            )
            groups += [set(found[:_MARKS_OF_EACH_KIND])] * (len(found) >= _FEWEST_MARKS)
    if not groups:
        return None
    marks = {"/tmp/marks": "\n".join(set().union(*groups)).encode()}
    async with built.sandbox.open(built.environment, _SEARCH_CAPS, [recipe]) as live:
        result = await live.run(Command(["bash", "-c", _SEARCH], files=marks, caps=_SEARCH_CAPS))
    if result.cap or result.exit_code:
        raise SandboxError(
            f"Cannot search the agent for a copy of the package: {result.cap or result.output[-300:]}"
        )
    held = defaultdict(set)
    for path, _, mark in (line.partition(":") for line in result.output.splitlines()):
        held[path].add(mark)
    return next((path for path in held for group in groups if 2 * len(held[path] & group) > len(group)), None)
