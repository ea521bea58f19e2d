"""What a new task can take from a JavaScript project: its versions, its settings and the start of a probe."""

import posixpath
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from vulnmark.tasks.ecosystems.contract import BuildFacts, RunReport
from vulnmark.tasks.ecosystems.javascript.imports import (
    SCRIPT_SUFFIXES,
    Project,
    package_of,
    specifiers_in,
    targets_of,
)
from vulnmark.tasks.ecosystems.javascript.inside.runners import (
    is_test_module,
    runner_named_in,
    test_modules_among,
)
from vulnmark.tasks.ecosystems.javascript.npm import VERSION, versions as versions
from vulnmark.tasks.ecosystems.javascript.outline import is_source
from vulnmark.tasks.ecosystems.javascript.settings import USUAL_NODES, manifest_in
from vulnmark.tasks.meta import TODO
from vulnmark.tasks.workspace import Edits

INDEX = "npm"

_TEST_FOLDER = re.compile(r"((?:[^/]+/)*?(?:tests?|specs?|__tests__))/")
_RUNNERS_WITH_GLOBALS = ("vitest", "jest", "mocha")
_RUNNER_SETTINGS = re.compile(
    r"\.mocharc.*|test/mocha\.opts|\.babelrc.*|(?:jest|vitest|vite|babel)\.config\..*"
)
_MOCHA_OPTION = re.compile(r"(?<!\S)(-u|--ui|-r|--require|--file)[ =]([^\s'\"]+)")
_NOT_FOUND = re.compile(r"Cannot find (?:module|package) '([^']+)'")
_DEFINED = re.compile(rb"\b(?:function|class)\s+([\w$]{4,})|([\w$]{4,})\s*[=:]\s*function\b")
_BUILT = re.compile(r"(?:dist|build|umd|bundles?)/.*|.*[.-](?:min|umd|bundle)\.[cm]?js")

_PROBE = """// Drives the package through names that exist before the fix. It holds no expectation.

// {todo} call the package with `value`, and return what happened, as JSON values or buffers.
export async function run (value) {{
{imports}
  throw new Error('not written yet')
}}
"""


def version_order(version: str) -> tuple[object, ...]:
    if not (match := VERSION.fullmatch(version)):
        raise ValueError(f"{version!r} is no version")
    parts = [(0, int(each), "") if each.isdigit() else (1, 0, each) for each in (match[4] or "").split(".")]
    return (*map(int, match.groups()[:3]), not match[4], parts)


def is_prerelease(version: str) -> bool:
    return "-" in version.partition("+")[0]


def settings(source: Mapping[str, bytes], changes: Edits) -> dict[str, Any]:
    manifest, runner = manifest_in(source), _runner(source)
    modules = [path for path in {*source, *changes} if is_test_module(path) and is_source(path)]
    places = {found[1] if (found := _TEST_FOLDER.match(path)) else path for path in modules}
    protected = sorted(places, key=lambda path: (path.count("/"), path))
    present = [each for each in protected if any(f"{path}/".startswith(f"{each}/") for path in source)]
    project = Project(source, source.get, manifest)
    removed = _other_builds(source, project, manifest)
    scripts = " ".join(each for each in targets_of(manifest.get("scripts")) if "mocha" in each)
    options = dict.fromkeys(_MOCHA_OPTION.findall(scripts)) if runner == "mocha" else {}
    pointed_at = {project.file_at(path) for path in targets_of(manifest.get("exports"))}
    own = {
        "node": _nodes(manifest),
        "entry": project.entry if pointed_at.intersection(removed) else None,
        "runner_arguments": [word for option in options for word in option],
    }
    fields = {"removed": removed, "settings": {name: value for name, value in own.items() if value}}
    return {
        "runner": runner,
        "protected": protected or ["test"],
        "regression": present,
        **{name: value for name, value in fields.items() if value},
    }


def _tests_in(source: Mapping[str, bytes]) -> list[str]:
    return test_modules_among(filter(is_source, source))


def _runner(source: Mapping[str, bytes]) -> str:
    manifest, tests = manifest_in(source), _tests_in(source)
    named = Counter(runner_named_in(source[path].decode(errors="replace")) for path in tests)
    if named and (usual := named.most_common(1)[0][0]):
        return usual
    scripts = re.findall(r"[a-z]+", " ".join(targets_of(manifest.get("scripts"))))
    hints = [*scripts, *(manifest.get("devDependencies") or {}), *named]
    return (
        next((each for each in hints if each in (*_RUNNERS_WITH_GLOBALS, "tape", "tap")), None) or "node:test"
    )


def _nodes(manifest: Mapping[str, Any]) -> list[str]:
    """Nothing if the usual ones will do."""
    wanted = " ".join(targets_of(manifest.get("engines"), ["node"]))
    oldest = min(map(int, re.findall(r"(?<![\d.<])(?<!< )\d+", wanted)), default=0)
    fitting = [each for each in USUAL_NODES if int(each) >= oldest]
    return [] if len(fitting) == len(USUAL_NODES) else fitting or [str(oldest)]


def _other_builds(source: Mapping[str, bytes], project: Project, manifest: Mapping[str, Any]) -> list[str]:
    """Scripts that neither the entry nor a test loads, and that are built from the same source."""

    def names_in(path: str) -> set[bytes]:
        return {name or assigned for name, assigned in _DEFINED.findall(source[path])}

    if not project.entry:
        return []
    product = project.reached_from([project.entry])
    programs = map(project.file_at, targets_of(manifest.get("bin")))
    needed = product | project.reached_from([*_tests_in(source), *programs])
    ours, top = set[bytes]().union(*map(names_in, product)), project.entry.partition("/")[0]
    builds = []
    for path in sorted(filter(is_source, source.keys() - needed)):
        names, is_beside_entry = names_in(path), path.startswith(f"{top}/") and ".min." not in path
        is_alike = len(names & ours) > 1 and 2 * len(names & ours) > min(len(names), len(ours))
        is_built = _BUILT.fullmatch(path) and not is_beside_entry
        is_bundle = len(ours) > 1 and 2 * len(names & ours) > len(ours)
        # One that loads the entry's own files is a wrapper. A bundle only seems to.
        is_wrapper = not (is_bundle or product.isdisjoint(project.imported_by(path)))
        if (is_alike or is_built) and not (is_wrapper or is_test_module(path)):
            builds.append(path)
    return builds + sorted(
        path for path in source if path.endswith(".min.js") and path not in {*needed, *builds}
    )


def test_dependencies(package: str, source: Mapping[str, bytes]) -> list[str]:
    manifest = manifest_in(source)
    declared, runner = manifest.get("devDependencies") or {}, _runner(source)
    project = Project(source, source.get, manifest)
    loaded = project.reached_from(_tests_in(source))
    names = {package_of(each) for path in loaded for each in specifiers_in(source[path])}
    if runner in _RUNNERS_WITH_GLOBALS:
        arguments = settings(source, {}).get("settings", {}).get("runner_arguments")
        files = [source[path].decode(errors="replace") for path in source if _RUNNER_SETTINGS.fullmatch(path)]
        text = repr([files, arguments, *(manifest.get(key) for key in (runner, "babel"))])
        names |= set(map(package_of, re.findall(r"[@\w./-]+", text)))
        names |= {"typescript"} if names & {"ts-jest", "ts-node"} else set()
    needed = {name for name in declared if name in names} | ({runner} - {"node:test"})
    return sorted(needed - {manifest.get("name")})


def missing_dependencies(package: str, source: Mapping[str, bytes], run: RunReport) -> list[str]:
    """Only what the project declares, since an unknown name may be anyone's on the registry."""
    said = "\n".join([run.result.output, *run.messages.values()])
    declared = manifest_in(source).get("devDependencies") or {}
    return sorted(
        name for name in set(map(package_of, _NOT_FOUND.findall(said))) if name and name in declared
    )


def leaving_out(selection: Sequence[str], tests: Sequence[str]) -> list[str]:
    options = (("--deselect" if "::" in test else "--ignore", test) for test in tests)
    return [*selection, *(word for option in options for word in option)]


def probe(paths: Sequence[str], facts: BuildFacts) -> str:
    lines = [
        f"  const {_variable_for(path)} = await import({f'./{path}'!r})"
        for path in sorted(paths)
        if path.endswith(SCRIPT_SUFFIXES)
    ]
    return _PROBE.format(imports="\n".join(lines), todo=TODO)


def _variable_for(path: str) -> str:
    words = re.findall(r"[A-Za-z]+\d*", posixpath.splitext(path)[0])
    return "".join([*(word.lower() for word in words[:1]), *map(str.capitalize, words[1:]), "Module"])
