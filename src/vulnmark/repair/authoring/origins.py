"""Decide where a task's source comes from: by the flags, then the task as it stands, then its record."""

from collections.abc import Sequence
from dataclasses import dataclass

from vulnmark.errors import UsageError, VulnmarkError
from vulnmark.repair.authoring.osv import Record, VersionPair, release_before, version_pair
from vulnmark.tasks.ecosystems.contract import Ecosystem
from vulnmark.tasks.ecosystems.registry import ECOSYSTEMS
from vulnmark.tasks.meta import TaskMeta

_WHAT_TO_GIVE = "Give --package, --vulnerable and --fixed; or --repo and --fix-commit; or --osv."


@dataclass(frozen=True)
class FromReleases:
    language: str
    package: str
    versions: VersionPair


@dataclass(frozen=True)
class FromCommit:
    language: str | None
    """None goes by the files that the commit changes."""
    repo: str
    commit: str
    """The fix, or `VULNERABLE..FIXED`."""


@dataclass(frozen=True)
class OriginFlags:
    ecosystem: str | None = None
    package: str | None = None
    vulnerable: str | None = None
    fixed: str | None = None
    repo: str | None = None
    fix_commit: str | None = None


def language_of(ecosystem: str) -> str | None:
    """From the name of a language, or of its package index."""
    name = ecosystem.strip().lower()
    return next((key for key, each in ECOSYSTEMS.items() if name in (key, each.drafting.INDEX.lower())), None)


def find_origin(
    flags: OriginFlags, record: Record | None, follow_ups: Sequence[Record], existing: TaskMeta | None
) -> FromReleases | FromCommit | None:
    """None leaves an existing task's source as it is."""
    language = existing.language.lower() if existing else None
    if flags.ecosystem and not (language := language_of(flags.ecosystem)):
        raise UsageError(f"--ecosystem must be {_indexes()}, and not {flags.ecosystem}.")
    if flags.repo or flags.fix_commit:
        if not (flags.repo and flags.fix_commit) or flags.vulnerable or flags.fixed:
            raise UsageError(_WHAT_TO_GIVE)
        return FromCommit(language, flags.repo, flags.fix_commit.strip())
    if existing and not (flags.vulnerable or flags.fixed or (follow_ups and existing.releases)):
        return None
    package = flags.package or (existing.package if existing else None)
    if named := _package_in(record, language, package):
        language, package = named
    elif record and not (flags.fixed or existing):
        return _commit_in(record, language)
    if not package:
        raise UsageError(_WHAT_TO_GIVE)
    language = language or TaskMeta.model_fields["language"].default
    ecosystem = ECOSYSTEMS[language]
    package = ecosystem.packages.canonical_name(package.strip())
    try:
        pair = _versions(ecosystem, package, flags, record, follow_ups, existing)
    except ValueError as error:
        raise VulnmarkError(f"{package}: {error}") from error
    return FromReleases(language, package, pair)


def _indexes() -> str:
    return " or ".join(each.drafting.INDEX for each in ECOSYSTEMS.values())


def _package_in(record: Record | None, language: str | None, package: str | None) -> tuple[str, str] | None:
    """The language and name of the record's first package that has versions and fits what is known."""
    for affected in record.affected if record else []:
        found = language_of(affected.package.ecosystem) if affected.package.name else None
        if (
            found
            and language in (None, found)
            and any(each.type.upper() != "GIT" for each in affected.ranges)
        ):
            canonical = ECOSYSTEMS[found].packages.canonical_name
            if not package or canonical(package) == canonical(affected.package.name):
                return found, affected.package.name
    return None


def _commit_in(record: Record, language: str | None) -> FromCommit:
    names = [(each.package.ecosystem, each.package.name) for each in record.affected if each.package.name]
    languages = [language_of(index) for index, _ in names]
    if record.fix_commit and (any(languages) or not names):
        return FromCommit(language or next(filter(None, languages), None), *record.fix_commit)
    listed = ", ".join(dict.fromkeys(f"{name} ({index})" for index, name in names)) or "no package"
    raise VulnmarkError(
        f"{record.id} gives no versions on {_indexes()} to draft from: it names {listed}. {_WHAT_TO_GIVE}"
    )


def _versions(
    ecosystem: Ecosystem,
    package: str,
    flags: OriginFlags,
    record: Record | None,
    follow_ups: Sequence[Record],
    existing: TaskMeta | None,
) -> VersionPair:
    drafting, pinned = ecosystem.drafting, existing.releases if existing else None
    vulnerable = flags.vulnerable or (pinned.vulnerable.version if pinned else None)
    fixed, is_guess = flags.fixed or (pinned.fixed.version if pinned else None), False
    if not (fixed or record):
        raise UsageError(_WHAT_TO_GIVE)
    is_settled = vulnerable and fixed and (flags.fixed or not follow_ups)
    releases = [] if is_settled else drafting.versions(package)

    def pair_in(advisory: Record) -> VersionPair | None:
        canonical = ecosystem.packages.canonical_name
        affected = [each for each in advisory.affected if canonical(each.package.name) == package]
        return version_pair(affected, releases, drafting)

    if record and (pair := pair_in(record)):
        vulnerable, fixed, is_guess = (
            vulnerable or pair.vulnerable,
            fixed or pair.fixed,
            pair.is_guess and not fixed,
        )
    if not fixed:
        raise VulnmarkError(
            f"The record names no fixed release of {package} whose source the index has, with a vulnerable "
            "one before it. Give --vulnerable and --fixed, or --repo and --fix-commit."
        )
    if not (vulnerable := vulnerable or release_before(fixed, releases, drafting)):
        raise VulnmarkError(f"The index has the source of no release of {package} before {fixed}.")
    for follow_up in [] if flags.fixed else follow_ups:
        if not (later := pair_in(follow_up)):
            raise VulnmarkError(f"{follow_up.id} names no fixed release of {package}. Give --fixed.")
        fixed = max(fixed, later.fixed, key=drafting.version_order)
    if drafting.version_order(vulnerable) >= drafting.version_order(fixed):
        raise UsageError(f"The vulnerable version, {vulnerable}, must come before the fixed one, {fixed}.")
    return VersionPair(vulnerable.strip(), fixed.strip(), is_guess)
