"""Pin a drafted task's source and lock its dependencies."""

import asyncio
import re
import shlex
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path

from vulnmark.errors import VulnmarkError
from vulnmark.repair.authoring.bundle import BundledFix, public_address, write_bundle
from vulnmark.repair.authoring.folder import DraftFolder
from vulnmark.repair.authoring.origins import FromCommit, FromReleases
from vulnmark.tasks.build import Builder
from vulnmark.tasks.ecosystems.contract import DraftedSource, Ecosystem
from vulnmark.tasks.ecosystems.registry import ECOSYSTEMS, ecosystem_of
from vulnmark.tasks.meta import Releases, TaskMeta
from vulnmark.tasks.releases import archive_path, changes_between, fetch, read_archive
from vulnmark.tasks.workspace import Edits

_BUNDLE, _SETUP = "repo.bundle", "setup.sh"
_HASHES = re.compile(r"[0-9a-f]{7,64}(?:\.\.[0-9a-f]{7,64})?")
_CHECK_OUT = """set -e
[ -d "$REPO_DIR" ] || git clone --quiet {url} "$REPO_DIR"
cd "$REPO_DIR"
git checkout --quiet {commit}
"""


@dataclass
class DraftSource:
    """Call `load`, and then read the fields."""

    builder: Builder
    folder: DraftFolder
    notify: Callable[[str], None]
    files: dict[str, bytes] = field(default_factory=dict)
    """The vulnerable version's."""
    changes: Edits = field(default_factory=dict)
    fixed_on: date | None = None
    is_new: bool = False
    """It is not the source that the task had."""

    @property
    def ecosystem(self) -> Ecosystem:
        return ecosystem_of(TaskMeta.model_construct(**self.folder.fields))

    async def load(self, origin: FromReleases | FromCommit | None, test_dependencies: Sequence[str]) -> None:
        fields, setup = self.folder.fields, None
        if isinstance(origin, FromReleases):
            await asyncio.to_thread(self._pin_releases, origin)
        elif origin:
            setup = await asyncio.to_thread(self._pin_commit, origin)
        if fields.get("releases"):
            await asyncio.to_thread(self._read_releases)
            return
        install_lines, commit = self.ecosystem.builds.install_lines, fields["repo"].get("fixed_sha")
        if setup:
            self.folder.set_file(_SETUP, setup + install_lines(commit, test_dependencies))
        self.notify("checking out and installing")
        built = await self.builder.build(self.folder.task())
        self.files = {path: built.snapshot.read(path) or b"" for path in built.snapshot.files}
        self.changes, self.folder.ledger.installed = built.upstream_changes, built.facts.installed
        self.fixed_on = self.fixed_on or built.facts.fixed_on
        if setup:
            self.folder.set_file(_SETUP, setup + install_lines(commit, None))
        elif self.folder.existing and not self.fixed_on:
            self.fixed_on = self.folder.existing.published

    def _set_language(self, language: str) -> None:
        if language != self.folder.fields.get("language", TaskMeta.model_fields["language"].default):
            self.folder.set_fields({"language": language})

    def _pin_releases(self, origin: FromReleases) -> None:
        self._set_language(origin.language)
        packages, cache, pair = self.ecosystem.packages, self.builder.cache, origin.versions
        self.notify(f"fetching {origin.package} {pair.vulnerable} and {pair.fixed}")
        vulnerable, _ = fetch(packages, origin.package, pair.vulnerable, cache)
        fixed, uploaded = fetch(packages, origin.package, pair.fixed, cache)
        pinned = self.folder.existing and self.folder.existing.releases
        if not pinned or (pinned.vulnerable, pinned.fixed) != (vulnerable, fixed):
            releases = Releases(vulnerable=vulnerable, fixed=fixed, exclude_newer=uploaded)
            self._replace_source(package=origin.package, releases=releases.model_dump(mode="json"))

    def _replace_source(self, **fields: object) -> None:
        if "repo" in self.folder.fields and "releases" in fields:
            raise VulnmarkError(f"{self.folder.target} is made from a repository. Choose another id.")
        for name in ("releases", "fix"):
            self.folder.fields.pop(name, None)
        self.folder.set_fields(fields)
        self.is_new = True

    def _read_releases(self) -> None:
        releases, package = (
            Releases.model_validate(self.folder.fields["releases"]),
            self.folder.fields["package"],
        )
        before, after = (
            archive_path(self.ecosystem.packages, package, each, self.builder.cache)
            for each in (releases.vulnerable, releases.fixed)
        )
        self.files, self.changes = read_archive(before), changes_between(before, after)
        self.fixed_on = releases.exclude_newer

    def _pin_commit(self, origin: FromCommit) -> str | None:
        """The start of setup.sh, unless the task already has this source."""
        url, is_folder, language = origin.repo, Path(origin.repo).is_dir(), origin.language
        if not is_folder and not re.fullmatch(r"[\w+]+://.+|[\w.@-]+:.+", url):
            raise VulnmarkError(f"{url}: no such folder, and not a git URL")
        if not is_folder and not _HASHES.fullmatch(origin.commit.lower()):
            raise VulnmarkError(f"Give the fix commit's hash. A name such as {origin.commit} can move.")
        vulnerable, _, fixed = origin.commit.lower().rpartition("..")
        clone_from, bundled = shlex.quote(url), None
        # A sandbox has neither this machine's folders nor its passwords, so the source goes with the task.
        if is_folder or public_address(url) != url:
            bundled = self._bundle(origin, is_folder)
            url, clone_from, vulnerable, fixed = _BUNDLE, f'"$TASK_DIR/{_BUNDLE}"', "", bundled.commit
            language = language or _language_of(bundled.paths)
        repo = {"url": url, "vulnerable_sha": vulnerable or f"{fixed}^", "fixed_sha": fixed}
        if repo == self.folder.fields.get("repo"):
            return None
        if not self.folder.owns_file(_SETUP):
            raise VulnmarkError(
                f"{self.folder.target / _SETUP} has your changes, and checks out another commit. "
                "Move it away, and draft again."
            )
        if bundled:
            self.folder.set_file(_BUNDLE, (self.folder.path.parent / _BUNDLE).read_bytes())
        if language:
            self._set_language(language)
        self._replace_source(repo=repo)
        return _CHECK_OUT.format(url=clone_from, commit=repo["vulnerable_sha"])

    def _bundle(self, origin: FromCommit, is_folder: bool) -> BundledFix:
        fix = write_bundle(origin.repo, origin.commit, self.folder.path.parent / _BUNDLE)
        public = public_address(origin.repo)
        name = Path(origin.repo).resolve().name if is_folder else Path(public).name.removesuffix(".git")
        notes = f"The fix is commit {fix.original} of {name if is_folder else public}."
        self.folder.offer_fields({"package": name, "notes": notes})
        self.fixed_on = fix.day
        return fix

    def lock(self, inferred: Sequence[str]) -> list[str]:
        """Locks those of `inferred` that can be had, with all that is known already. Returns the others."""
        ledger, meta, lock = self.folder.ledger, self.folder.task().meta, self.ecosystem.packages.lock
        source = DraftedSource(self.files, self.changes, self.fixed_on, ledger.installed)
        needed = ledger.given_dependencies
        wanted = list(dict.fromkeys([*ledger.inferred_dependencies, *inferred]))
        try:
            locks, kept = lock(meta, [*wanted, *needed], source), wanted
        except VulnmarkError:
            locks, kept = lock(meta, needed, source), []
            for requirement in wanted:
                try:
                    locks = lock(meta, [*kept, requirement, *needed], source)
                except VulnmarkError:
                    continue
                kept.append(requirement)
        ledger.inferred_dependencies = kept
        for name, text in locks.items():
            if not self.folder.owns_file(name):
                self.notify(f"{name} is locked anew, and your copy is kept as {name}.old")
                self.folder.set_file(f"{name}.old", (self.folder.path / name).read_bytes())
            self.folder.set_file(name, text)
        return [each for each in wanted if each not in kept]


def _language_of(paths: Sequence[str]) -> str | None:
    counts = Counter(
        name for name, each in ECOSYSTEMS.items() for path in paths if each.syntax.is_source(path)
    )
    return max(counts, key=counts.__getitem__, default=None)
