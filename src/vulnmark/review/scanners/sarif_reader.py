"""What a run in a SARIF file found, read and failed at, with its references followed."""

import json
import math
import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TypeVar
from urllib.parse import unquote

from vulnmark.review.scanners.answers import Alert
from vulnmark.review.scanners.sarif_format import (
    VERBATIM,
    ArtifactLocation,
    Component,
    Location,
    LogicalLocation,
    Reference,
    Result,
    Rule,
    Run,
)

T = TypeVar("T")

_CWE = re.compile(r"(?<![a-z])cwe[-_:/ ]{0,2}(\d{1,5})(?!\d)", re.IGNORECASE)
_CWE_KEY = re.compile(r"(?:.*[-_./])?cwes?(?:[-_]?ids?)?", re.IGNORECASE)
_ABSOLUTE = re.compile(r"/|[a-z][a-z0-9+.-]*:/", re.IGNORECASE)
_NOT_A_FLAW = ("pass", "notapplicable", "informational")
_DOES_NOT_CLASSIFY = {"disjoint", "incomparable", "canFollow", "canPrecede", "willFollow", "willPrecede"}
# Ruff and Flake8 report a file that they cannot parse as a result.
_SYNTAX_ERRORS = ("invalid-syntax", "E999", "E902")
# On the scale of `security-severity`, in the middle of its high, medium and low bands.
_SEVERITY_OF_LEVEL = {"error": 8.0, "warning": 5.5, "note": 2.0, "none": 0.0}
_SEVERITY_OF_WORD = {"critical": 9.5, "high": 8.0, "medium": 5.5, "low": 2.0}
_PRECISIONS = ("low", "medium", "high", "very-high")


@dataclass
class Scan:
    """One run. Its paths are as whole as it gives them, with forward slashes."""

    alerts: list[Alert] = field(default_factory=list)
    mentioned: set[str] = field(default_factory=set)
    """The files of all results, suppressed and passing ones included."""
    listed: set[str] = field(default_factory=set)
    """The files in the run's own list, which may be of those it read or only of those with a result."""
    lists_all_it_read: bool = False
    unread: dict[str, str] = field(default_factory=dict)
    """Files that the scanner failed at, each with the cause."""
    failure: str | None = None
    """Why none of this run can be trusted."""
    roots: set[str] = field(default_factory=set)
    """The folders that it was started in or on."""


def read_scan(run: Run) -> Scan:
    reader = _Reader(run)
    scan = Scan(failure=_failure(run), roots=reader.roots())
    for result in run.results or ():
        location = next(iter(result.locations), Location())
        path = reader.path(location.physical_location.artifact_location) or reader.path(
            result.analysis_target
        )
        scan.mentioned.add(path)
        if result.rule_id in _SYNTAX_ERRORS:
            scan.unread.setdefault(path, result.message.text)
        elif _reports_a_flaw(result):
            scan.alerts.append(reader.alert(result, location, path))
    for invocation in run.invocations:
        for note in (*invocation.tool_execution_notifications, *invocation.tool_configuration_notifications):
            for location in note.locations if note.level == "error" else ():
                scan.unread[reader.path(location.physical_location.artifact_location)] = note.message.text
    scan.listed = {reader.path(each.location) for each in run.artifacts}
    scan.lists_all_it_read = any("analysisTarget" in each.roles for each in run.artifacts)
    # Bandit has its list here.
    if isinstance(metrics := run.properties.get("metrics"), dict) and "_totals" in metrics:
        scan.listed |= {reader.path(ArtifactLocation(uri=name)) for name in metrics if name != "_totals"}
        scan.lists_all_it_read = True
    return scan


def _failure(run: Run) -> str | None:
    for invocation in run.invocations:
        if not invocation.execution_successful:
            notes = (*invocation.tool_execution_notifications, *invocation.tool_configuration_notifications)
            return (
                next((each.message.text for each in notes if each.level == "error"), "")
                or "no cause is given"
            )
    return "its run has no list of results" if run.results is None else None


def _reports_a_flaw(result: Result) -> bool:
    statuses = {each.status for each in result.suppressions}
    return result.kind not in _NOT_A_FLAW and result.baseline_state != "absent" and statuses != {"accepted"}


class _Reader:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._rules_by_id = {
            rule.id: rule for each in (*run.tool.extensions, run.tool.driver) for rule in each.rules
        }
        folders = {self._joined(each.working_directory) for each in run.invocations}
        self._working_folder = folders.pop() if len(folders) == 1 else ""

    def roots(self) -> set[str]:
        bases = map(self.path, self._run.original_uri_base_ids.values())
        return {self._working_folder, *bases} - {""}

    def path(self, location: ArtifactLocation) -> str:
        if location.uri is None and (artifact := _at(self._run.artifacts, location.index)):
            location = artifact.location
        if not (path := self._joined(location)):
            return ""
        return posixpath.normpath(
            path if _ABSOLUTE.match(path) else posixpath.join(self._working_folder, path)
        )

    def _joined(self, location: ArtifactLocation) -> str:
        """Bases may rest on other bases, and a faulty file may have them in a ring."""
        bases, path = dict(self._run.original_uri_base_ids), _decoded(location)
        while not _ABSOLUTE.match(path) and (base := bases.pop(location.uri_base_id, None)):
            location, path = base, posixpath.join(_decoded(base), path)
        return path

    def alert(self, result: Result, location: Location, path: str) -> Alert:
        rule, region = self._rule(result), location.physical_location.region
        start, name = region.start_line, rule.name or rule.properties.get("name") or rule.id
        return Alert(
            path=path,
            lines=(start, max(start, region.end_line)) if start > 0 else None,
            function=next(filter(None, map(self._function, location.logical_locations)), None),
            cwes=self._cwes(result, rule),
            rule=f"{name} {rule.short_description.text}".strip(),
            message=_message(result, rule),
            gravity=_gravity(result, rule),
            verbatim=json.dumps(result.properties[VERBATIM]) if VERBATIM in result.properties else None,
        )

    def _function(self, location: LogicalLocation) -> str:
        location = _at(self._run.logical_locations, location.index) or location
        is_function = location.kind in ("function", "member", "method")
        return (location.fully_qualified_name or location.name) if is_function else ""

    def _rule(self, result: Result) -> Rule:
        tool, rule_id = self._run.tool, result.rule_id or result.rule.id
        component = _named(tool.extensions, result.rule.tool_component) or tool.driver
        indexed = _at(component.rules, max(result.rule_index, result.rule.index))
        # An id may go on after its rule's, as in `CA5350/md5`. Tools that merge files leave indexes wrong.
        ids = (rule_id, rule_id.rpartition("/")[0])
        if indexed and (not rule_id or indexed.id in ids):
            return indexed
        by_id = (self._rules_by_id.get(each) for each in ids if each)
        return next(filter(None, by_id), None) or _named(component.rules, result.rule) or Rule(id=rule_id)

    def _cwes(self, result: Result, rule: Rule) -> tuple[int, ...]:
        """From the first place that has any, since a result knows its kind better than its rule does."""
        related = [each.target for each in rule.relationships if _DOES_NOT_CLASSIFY.isdisjoint(each.kinds)]
        places = (
            [*self._taxa(result.taxa), *_cwes_in(result.properties)],
            [*self._taxa(related), *_cwes_in(rule.properties)],
            _CWE.findall(f"{rule.id} {rule.name} {rule.short_description.text} {result.message.text}"),
        )
        return tuple(number for number in dict.fromkeys(map(int, next(filter(None, places), []))) if number)

    def _taxa(self, references: Sequence[Reference]) -> Iterator[str]:
        for reference in references:
            named = reference.tool_component or Reference()
            taxonomy = _named(self._run.taxonomies, named) or Component(name=named.name)
            taxon_id = reference.id or (_named(taxonomy.taxa, reference) or Rule()).id
            is_cwe = re.search(r"\bcwe\b|common weakness", taxonomy.name, re.IGNORECASE)
            yield from _CWE.findall(f"CWE-{taxon_id}" if is_cwe else taxon_id)


def _at(items: Sequence[T], index: int) -> T | None:
    return items[index] if 0 <= index < len(items) else None


_Named = TypeVar("_Named", Component, Rule)


def _named(items: Sequence[_Named], reference: Reference | None) -> _Named | None:
    if not reference:
        return None
    for each in items:
        if (reference.guid and reference.guid == each.guid) or (
            reference.name and reference.name == each.name
        ):
            return each
    return None if reference.name or reference.id else _at(items, reference.index)


def _decoded(location: ArtifactLocation) -> str:
    return unquote(location.uri or "").replace("\\", "/")


def _cwes_in(properties: dict[str, object]) -> Iterator[str]:
    for key, value in properties.items():
        for item in value if isinstance(value, list) else [value]:
            if key.lower() == "tags":
                yield from _CWE.findall(str(item))
            elif _CWE_KEY.fullmatch(key):
                text = str(item.get("id") if isinstance(item, dict) else item)
                yield from _CWE.findall(text) or re.findall(r"\b\d{1,5}\b", text)


def _message(result: Result, rule: Rule) -> str:
    message = result.message
    text = message.text or rule.message_strings.get(message.id, rule.short_description).text
    arguments = {f"{{{index}}}": each for index, each in enumerate(message.arguments)}
    return " ".join(re.sub(r"\{\d+\}", lambda found: arguments.get(found[0], found[0]), text).split())


def _gravity(result: Result, rule: Rule) -> tuple[float, ...]:
    """Severity, then the scanner's own rank, then its confidence."""
    properties, default = rule.properties | result.properties, rule.default_configuration
    level = result.level or (default.level if result.kind == "fail" else "none")
    by_level = _SEVERITY_OF_LEVEL.get(level, _SEVERITY_OF_LEVEL["warning"])
    severity = _severity(properties.get("security-severity"))
    precision = str(properties.get("issue_confidence") or properties.get("precision")).lower()
    return (
        by_level if severity is None else severity,
        by_level,
        result.rank if result.rank >= 0 else default.rank,
        _PRECISIONS.index(precision if precision in _PRECISIONS else "medium"),
    )


def _severity(value: object) -> float | None:
    try:
        number = float(str(value))
    except ValueError:
        return _SEVERITY_OF_WORD.get(str(value).strip().lower())
    return number if math.isfinite(number) else None
