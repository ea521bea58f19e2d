"""Write a task folder from two releases, or from a repository and its fix commit."""

import asyncio
import posixpath
import re
import shlex
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import Any

from vulnmark.errors import VulnmarkError
from vulnmark.files import validated
from vulnmark.repair.authoring.bundle import public_address, write_bundle
from vulnmark.repair.authoring.fixes import raising_fix, store_fix, upstream_hunks, write_json
from vulnmark.repair.grading.required import describe_failure
from vulnmark.tasks.build import Builder, BuiltTask, file_of
from vulnmark.tasks.ecosystems.contract import Ecosystem
from vulnmark.tasks.ecosystems.registry import ecosystem_of
from vulnmark.tasks.meta import FORMAT_VERSION, Releases, TaskMeta
from vulnmark.tasks.releases import archive_path, changes_between, fetch, read_archive
from vulnmark.tasks.task import CHECKS_FILE, PROMPT_TYPES, Task
from vulnmark.tasks.workspace import Edits

_TEST_SECONDS = 300
_TEST_FOLDER = re.compile(r"(?!examples/|docs/)((?:[^/]+/)*?(?:tests?|testing))/")

_CHECK_OUT = """set -e
[ -d "$REPO_DIR" ] || git clone --quiet {url} "$REPO_DIR"
cd "$REPO_DIR"
git checkout --quiet {commit}^
"""


@dataclass(frozen=True)
class FromReleases:
    package: str
    vulnerable: str
    fixed: str


@dataclass(frozen=True)
class FromCommit:
    repo: str
    commit: str


@dataclass(frozen=True)
class DraftOptions:
    fields: dict[str, Any] = field(default_factory=dict)
    """Fields of meta.json that the author gave."""
    only: Sequence[str] = ()
    test_dependencies: Sequence[str] = ()
    protect: Sequence[str] = ()


@dataclass(frozen=True)
class Draft:
    folder: Path
    functions: list[str]
    security_tests: list[str]
    to_decide: list[str]


async def draft_task(
    builder: Builder, folder: Path, source: FromReleases | FromCommit, options: DraftOptions
) -> Draft:
    if folder.exists():
        raise VulnmarkError(f"{folder} exists. Remove it, or choose another id.")
    folder.parent.mkdir(parents=True, exist_ok=True)
    # Drafted out of sight, so that a failure leaves no half of a task among the others.
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".") as scratch:
        staged = Path(scratch).absolute() / folder.name
        staged.mkdir()
        fields: dict[str, Any] = dict.fromkeys(("cve_id", "ghsa_id", "cwe", "cvss", "published"))
        fields |= {"format_version": FORMAT_VERSION, "python": TaskMeta.model_fields["python"].default}
        fields |= options.fields
        drafter = _Drafter(builder, staged, options, fields)
        if isinstance(source, FromReleases):
            await asyncio.to_thread(drafter.from_releases, source)
        else:
            await drafter.from_commit(source)
        fields.setdefault("regression", fields["protected"][:1])
        built = await builder.build(drafter.task())
        upstream = await _find_upstream_tests(built)
        fields["security_tests"] = {
            "origin": "maintainers" if upstream.ids else None,
            "ids": upstream.ids,
            "support_files": upstream.support_files,
        }
        in_order = {name: fields[name] for name in TaskMeta.model_fields if name in fields}
        write_json(staged / "meta.json", in_order)
        if raising := raising_fix(built):
            store_fix(staged, "raises", raising)
        for prompt_type in PROMPT_TYPES:
            (staged / f"{prompt_type}.md").touch()
        staged.rename(folder)
    affected = built.affected_functions
    functions = [f"{path}:{function.name}" for path, functions in affected.items() for function in functions]
    return Draft(folder, functions, upstream.ids, list(_to_decide(built, upstream, options)))


@dataclass(frozen=True)
class _Drafter:
    """Writes the files that fetch a task's source, and fills in the `fields` of meta.json that follow."""

    builder: Builder
    folder: Path
    options: DraftOptions
    fields: dict[str, Any]

    @property
    def ecosystem(self) -> Ecosystem:
        return ecosystem_of(TaskMeta.model_construct(**self.fields))

    def task(self) -> Task:
        return Task(self.folder, validated(TaskMeta, self.fields, self.folder.name))

    def from_releases(self, source: FromReleases) -> None:
        packages, cache = self.ecosystem.packages, self.builder.cache
        package = packages.canonical_name(source.package)
        vulnerable, _ = fetch(packages, package, source.vulnerable, cache)
        fixed, uploaded = fetch(packages, package, source.fixed, cache)
        before, after = (archive_path(packages, package, each, cache) for each in (vulnerable, fixed))
        releases = Releases(vulnerable=vulnerable, fixed=fixed, exclude_newer=uploaded)
        self.fields.update(package=package, releases=releases.model_dump(mode="json"))
        self._published_by(uploaded)
        files = read_archive(before)
        self._find_fix(files, changes_between(before, after))
        self._lock(self.options.test_dependencies, files)

    async def from_commit(self, source: FromCommit) -> None:
        url, commit, is_folder = source.repo, source.commit.lower(), Path(source.repo).is_dir()
        if not is_folder and not re.fullmatch(r"[\w+]+://.+|[\w.@-]+:.+", url):
            raise VulnmarkError(f"{url}: no such folder, and not a git URL")
        if not is_folder and not re.fullmatch(r"[0-9a-f]{7,64}", commit):
            raise VulnmarkError(f"Give the fix commit's hash. A name such as {source.commit} can move.")
        clone_from, public = shlex.quote(url), public_address(url)
        # A sandbox has neither this machine's folders nor its passwords, so the source goes with the task.
        if is_folder or public != url:
            fix = await asyncio.to_thread(write_bundle, url, source.commit, self.folder / "repo.bundle")
            name = Path(url).resolve().name if is_folder else Path(public).name.removesuffix(".git")
            self.fields.setdefault("package", name)
            self.fields["notes"] = f"The fix is commit {fix.original} of {name if is_folder else public}."
            self._published_by(fix.day)
            url, clone_from, commit = "repo.bundle", '"$TASK_DIR/repo.bundle"', fix.commit
        self.fields["repo"] = {"url": url, "vulnerable_sha": f"{commit}^", "fixed_sha": commit}
        check_out, setup = _CHECK_OUT.format(url=clone_from, commit=commit), self.folder / "setup.sh"
        install_lines = self.ecosystem.builds.install_lines
        setup.write_text(check_out + install_lines(commit, self.options.test_dependencies))
        built = await self.builder.build(self.task())
        before = {path: built.snapshot.read(path) or b"" for path in built.snapshot.files}
        await asyncio.to_thread(self._lock, built.facts.installed, before)
        setup.write_text(check_out + install_lines(commit, None))
        self._find_fix(before, built.upstream_changes)

    def _published_by(self, day: date | None) -> None:
        """A record may have been made years after the fix came out."""
        if day and self.fields["published"]:
            self.fields["published"] = min(self.fields["published"], day.isoformat())

    def _lock(self, requirements: Sequence[str], source: dict[str, bytes]) -> None:
        for name, text in self.ecosystem.packages.lock(self.task().meta, requirements, source).items():
            (self.folder / name).write_text(text)

    def _find_fix(self, before: dict[str, bytes], changes: Edits) -> None:
        # Test folders go by what they hold, since `django/test` is source. The shallowest comes first.
        modules = filter(self.ecosystem.tests.is_test_module, [*before, *changes])
        folders = sorted({match[1] for match in map(_TEST_FOLDER.match, modules) if match}, key=len)
        protected = [*folders, *self.options.protect] or ["tests"]
        prefixes = tuple(posixpath.join(path, "") for path in protected)
        source = {path: content for path, content in changes.items() if not f"{path}/".startswith(prefixes)}
        hunks = upstream_hunks(self.ecosystem.syntax, before.get, source, self.options.only)
        self.fields.update(fix=[hunk.model_dump() for hunk in hunks], protected=protected)


@dataclass(frozen=True)
class _UpstreamTests:
    ids: list[str]
    support_files: list[str]
    doubts: list[str]


async def _find_upstream_tests(built: BuiltTask) -> _UpstreamTests:
    """The maintainers' tests that the fix turns from failing to passing, and doubts about their fairness."""
    protected = built.task.meta.protected or []
    changed = {
        path: content
        for path, content in built.upstream_changes.items()
        if content is not None and path.startswith(tuple(f"{folder}/" for folder in protected))
    }
    modules = list(filter(built.ecosystem.tests.is_test_module, changed))
    if not modules:
        return _UpstreamTests([], [], ["The fixed version changes no test."])
    before = await built.run_tests(changed, modules, "security", _TEST_SECONDS)
    after = await built.run_tests({**built.reference, **changed}, modules, "security", _TEST_SECONDS)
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
    ids = [test for test in fail_to_pass if file_of(test) not in unimportable]
    old, new = (
        b"".join(read(path) or b"" for path in built.reference).decode(errors="replace")
        for read in (built.snapshot.read, built.reference.get)
    )
    for function in dict.fromkeys(test.partition("[")[0] for test in ids):
        path, _, name = function.partition("::")
        ties = built.ecosystem.syntax.ties_to_fix(built.fixed_file(path), name, old, new)
        doubts += [f"{function} {tie}" for tie in dict.fromkeys(ties)]
    folders = tuple({f"{posixpath.dirname(file_of(test))}/" for test in ids})
    support = [path for path in changed if path not in modules and path.startswith(folders)]
    return _UpstreamTests(ids, support, doubts)


def _to_decide(built: BuiltTask, upstream: _UpstreamTests, options: DraftOptions) -> Iterator[str]:
    meta = built.task.meta
    if not options.only:
        yield "`fix` holds every change to the source. Keep the hunks that mend this flaw (see --only)."
    if upstream.ids:
        yield "In `security_tests.ids`, keep this flaw's tests, and only if any correct fix would pass them."
    else:
        yield "No maintainers' test goes from failing to passing."
    yield (
        f"Write {built.ecosystem.probes.FILE} and {CHECKS_FILE} (see docs/probes.md). "
        "A patch can forge the result of any other kind of test."
    )
    yield from upstream.doubts
    year = re.match(r"CVE-(\d{4})", (meta.cve_id or "").upper())
    if year and meta.published and meta.published.year > int(year[1]) + 1:
        yield f"Check `published`: {meta.published} is years after {meta.cve_id} was assigned."
    if unknown := [name for name in ("cwe", "published") if not getattr(meta, name)]:
        yield f"Fill in {' and '.join(unknown)}."
    yield f"Check `protected` ({', '.join(meta.protected or [])}) and `regression`, which should be quick."
    yield "Write advisory.md, diagnose.md and locate.md, and the `review` block that cve-suite uses."
    yield "Store a second correct fix (--store-fix fair) and an incomplete one (--store-fix incomplete)."
