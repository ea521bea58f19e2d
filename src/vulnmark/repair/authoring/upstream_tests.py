"""Find the maintainers' tests that the fix turns from failing to passing, and doubt the unfair ones."""

import ast
import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass

from vulnmark.repair.grading.required import describe_failure
from vulnmark.tasks.build import BuiltTask
from vulnmark.tasks.ecosystems.python.definitions import functions_in

_SECONDS = 300
_TEST_MODULE = re.compile(r"test_.*\.py|.*_test\.py|tests\.py")
_SHORTEST_MESSAGE = 8


@dataclass(frozen=True)
class UpstreamTests:
    ids: list[str]
    support_files: list[str]
    doubts: list[str]


async def find_upstream_tests(built: BuiltTask) -> UpstreamTests:
    protected = built.task.meta.protected or []
    changed = {
        path: content
        for path, content in built.upstream_changes.items()
        if content is not None and path.startswith(tuple(f"{folder}/" for folder in protected))
    }
    modules = [path for path in changed if _TEST_MODULE.fullmatch(posixpath.basename(path))]
    if not modules:
        return UpstreamTests([], [], ["The fixed version changes no test."])
    before = await built.run_pytest(changed, modules, "security", _SECONDS)
    after = await built.run_pytest({**built.reference, **changed}, modules, "security", _SECONDS)
    # Before the fix, every one of the changed tests may rightly fail.
    troubled = {"Before": before} if before.result.cap or not before.tests else {}
    troubled |= {} if after.passed else {"After": after}
    doubts = [f"{when} the fix: {describe_failure(run)}" for when, run in troubled.items()]
    # A run that was cut short still shows which tests are not the ones wanted.
    already_passing = {test for test, outcome in before.tests.items() if outcome == "passed"}
    fail_to_pass = sorted(after.passed - already_passing)
    unimportable = {path for path in modules if before.tests.get(path) == "error"}
    for path in sorted(unimportable):
        if after.tests.get(path) == "error":
            doubts.append(f"{path} cannot be imported, with this fix or without.")
        else:
            doubts.append(f"{path} cannot be imported before the fix, so it needs a name that the fix adds.")
    ids = [test for test in fail_to_pass if test.partition("::")[0] not in unimportable]
    for function in dict.fromkeys(test.partition("[")[0] for test in ids):
        doubts += [f"{function} {doubt}" for doubt in _doubts_about(built, function)]
    folders = tuple({f"{posixpath.dirname(test.partition('::')[0])}/" for test in ids})
    support = [path for path in changed if path not in modules and path.startswith(folders)]
    return UpstreamTests(ids, support, doubts)


def _doubts_about(built: BuiltTask, test: str) -> Iterator[str]:
    path, _, name = test.partition("::")
    before = b"".join(built.snapshot.read(each) or b"" for each in built.reference).decode(errors="replace")
    after = b"".join(content or b"" for content in built.reference.values()).decode(errors="replace")
    new_names = set(re.findall(r"(?:def |class |^\s*(?:self\.)?(?=\w+ =))(\w+)", after, re.MULTILINE))
    new_names -= set(re.findall(r"\w+", before))
    found: dict[str, None] = {}
    for function in functions_in(built.fixed_file(path)):
        for node in ast.walk(function.node) if function.name == name.replace("::", ".") else ():
            if isinstance(node, ast.Attribute) and node.attr in new_names:
                found[f"uses the new name {node.attr}"] = None
            elif isinstance(node, ast.Name) and node.id in new_names and node.id[0].isupper():
                found[f"uses the new name {node.id}"] = None
            elif isinstance(node, ast.Constant) and isinstance(node.value, str):
                opening = node.value[: 3 * _SHORTEST_MESSAGE]
                if len(opening) >= _SHORTEST_MESSAGE and opening in after and opening not in before:
                    found[f"matches the new text {node.value!r}"] = None
    yield from found
