"""Write a task folder from two releases, or from a repository and its fix commit."""

import asyncio
import posixpath
import re
import shlex
import subprocess
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from packaging.utils import canonicalize_name

from vulnmark.errors import VulnmarkError
from vulnmark.files import validated
from vulnmark.repair.authoring.fixes import raising_fix, store_fix, upstream_hunks, write_json
from vulnmark.repair.authoring.upstream_tests import UpstreamTests, find_upstream_tests
from vulnmark.tasks.build import BuiltTask
from vulnmark.tasks.builder import Builder
from vulnmark.tasks.ecosystems.python.definitions import affected_functions
from vulnmark.tasks.ecosystems.python.locking import lock
from vulnmark.tasks.ecosystems.python.releases import changes_between, look_up, read_sdist, sdist_path
from vulnmark.tasks.meta import FORMAT_VERSION, TaskMeta
from vulnmark.tasks.task import PROMPT_TYPES, Task
from vulnmark.tasks.workspace import Edits

_TEST_IN_FOLDER = re.compile(r"((?:[^/]+/)*?(?:tests?|testing))/(?:.*/)?(?:test_[^/]*|[^/]*_test)\.py")

_CHECK_OUT = """set -e
[ -d "$REPO_DIR" ] || git clone --quiet {url} "$REPO_DIR"
cd "$REPO_DIR"
git checkout --quiet {commit}^
"""
_INSTALL_AS_OF_COMMIT = (
    'uv pip install --exclude-newer "$(git log -1 --format=%cI {commit})" --editable . {extras}\n'
)
_INSTALL_LOCKED = """uv pip install --require-hashes --no-deps --requirement "$TASK_DIR/requirements.lock"
uv pip install --no-deps --editable .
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
        fields: dict[str, Any] = {
            "format_version": FORMAT_VERSION,
            **dict.fromkeys(("cve_id", "ghsa_id", "cwe", "cvss", "published")),
        }
        fields |= {"python": TaskMeta.model_fields["python"].default, **options.fields}
        if isinstance(source, FromReleases):
            fields |= await asyncio.to_thread(
                _from_releases, staged, source, options, fields["python"], builder.cache
            )
        else:
            fields |= await _from_commit(builder, staged, source, options, fields)
        fields.setdefault("regression", fields["protected"][:1])
        built = await builder.build(Task(staged, validated(TaskMeta, fields, folder)))
        upstream = await find_upstream_tests(built)
        fields["security_tests"] = {
            "origin": "maintainers" if upstream.ids else None,
            "ids": upstream.ids,
            "support_files": upstream.support_files,
        }
        write_json(
            staged / "meta.json", {name: fields[name] for name in TaskMeta.model_fields if name in fields}
        )
        if raising := raising_fix(built):
            store_fix(staged, "raises", raising)
        for prompt_type in PROMPT_TYPES:
            (staged / f"{prompt_type}.md").touch()
        staged.rename(folder)
    affected = affected_functions(built.snapshot, built.reference)
    functions = [f"{path}:{function.name}" for path, functions in affected.items() for function in functions]
    return Draft(folder, functions, upstream.ids, list(_to_decide(built, upstream, options)))


def _from_releases(
    folder: Path, source: FromReleases, options: DraftOptions, pythons: list[str], cache: Path
) -> dict[str, Any]:
    package = canonicalize_name(source.package)
    vulnerable, fixed = (look_up(package, version, cache) for version in (source.vulnerable, source.fixed))
    before, after = (sdist_path(package, each.release, cache) for each in (vulnerable, fixed))
    requirements = [f"{package}=={source.vulnerable}", "pytest", *options.test_dependencies]
    (folder / "requirements.lock").write_text(lock(requirements, pythons, fixed.uploaded, without=package))
    releases = {
        "vulnerable": vulnerable.release.model_dump(),
        "fixed": fixed.release.model_dump(),
        "exclude_newer": fixed.uploaded and fixed.uploaded.isoformat(),
    }
    return {
        "package": package,
        "releases": releases,
        **_fix_and_tests(read_sdist(before), changes_between(before, after), options),
    }


async def _from_commit(
    builder: Builder, folder: Path, source: FromCommit, options: DraftOptions, given: dict[str, Any]
) -> dict[str, Any]:
    url, is_local = source.repo, Path(source.repo).is_dir()
    if is_local:
        # A sandbox cannot see this machine's folders, so the history travels with the task.
        commit = await asyncio.to_thread(_bundle, url, source.commit, folder / "repo.bundle")
    elif not re.fullmatch(r"[\w+]+://.+|[\w.@-]+:.+", url):
        raise VulnmarkError(f"{url}: no such folder, and not a git URL")
    elif not re.fullmatch(r"[0-9a-f]{7,64}", commit := source.commit.lower()):
        raise VulnmarkError(f"Give the fix commit's hash. A name such as {source.commit} can move.")
    extras = shlex.join(["pytest", *options.test_dependencies])
    check_out = _CHECK_OUT.format(
        url='"$TASK_DIR/repo.bundle"' if is_local else shlex.quote(url), commit=commit
    )
    (folder / "setup.sh").write_text(check_out + _INSTALL_AS_OF_COMMIT.format(commit=commit, extras=extras))
    repo = {
        "url": "repo.bundle" if is_local else url,
        "vulnerable_sha": f"{commit}^",
        "fixed_sha": commit,
    }
    fields: dict[str, Any] = {"repo": repo}
    if is_local and "package" not in given:
        fields["package"] = Path(url).resolve().name
    built = await builder.build(Task(folder, validated(TaskMeta, given | fields, folder.name)))
    locked = await asyncio.to_thread(lock, built.facts.installed, given["python"], None, "pip")
    (folder / "requirements.lock").write_text(locked)
    (folder / "setup.sh").write_text(check_out + _INSTALL_LOCKED)
    before = {path: built.snapshot.read(path) or b"" for path in built.snapshot.files}
    return fields | _fix_and_tests(before, built.upstream_changes, options)


def _bundle(repository: str, revision: str, target: Path) -> str:
    """Write the repository's history to `target`, and return the hash that `revision` stands for."""

    def git(*arguments: str) -> str:
        done = subprocess.run(["git", "-C", repository, *arguments], capture_output=True, check=False)
        if done.returncode:
            said = done.stderr.decode(errors="replace").strip()
            raise VulnmarkError(f"{repository}: {said or f'no commit {revision} with a parent'}")
        return done.stdout.decode().strip()

    resolve = ("rev-parse", "--quiet", "--verify", "--end-of-options")
    commit = git(*resolve, f"{revision}^{{commit}}")
    git(*resolve, f"{commit}^")
    git("bundle", "create", "--quiet", str(target), "--all")
    return commit


def _fix_and_tests(before: dict[str, bytes], changes: Edits, options: DraftOptions) -> dict[str, Any]:
    protected = [*_test_folders([*before, *changes]), *options.protect] or ["tests"]
    source = {
        path: content
        for path, content in changes.items()
        if not f"{path}/".startswith(_as_folders(protected))
    }
    hunks = upstream_hunks(before.get, source, options.only)
    return {"fix": [hunk.model_dump() for hunk in hunks], "protected": protected}


def _as_folders(paths: Iterable[str]) -> tuple[str, ...]:
    return tuple(posixpath.join(path, "") for path in paths)


def _test_folders(paths: Iterable[str]) -> list[str]:
    """By what they hold, since `django/test` is source. The shallowest comes first."""
    folders = {match[1] for path in paths if (match := _TEST_IN_FOLDER.fullmatch(path))}
    return sorted((each for each in folders if not each.startswith(("examples/", "docs/"))), key=len)


def _to_decide(built: BuiltTask, upstream: UpstreamTests, options: DraftOptions) -> Iterator[str]:
    meta = built.task.meta
    if not options.only:
        yield "`fix` holds every change to the source. Keep the hunks that mend this flaw (see --only)."
    if upstream.ids:
        yield "In `security_tests.ids`, keep this flaw's tests, and only if any correct fix would pass them."
    else:
        yield "No maintainers' test goes from failing to passing. Write a test_security.py."
    yield from upstream.doubts
    if unknown := [name for name in ("cwe", "published") if not getattr(meta, name)]:
        yield f"Fill in {' and '.join(unknown)}."
    yield f"Check `protected` ({', '.join(meta.protected or [])}) and `regression`, which should be quick."
    yield "Write advisory.md, diagnose.md and locate.md, and the `review` block that cve-suite uses."
    yield "Store a second correct fix (--store-fix fair) and an incomplete one (--store-fix incomplete)."
