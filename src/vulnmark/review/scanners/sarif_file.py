"""Share out a SARIF file among the cases of a suite, and tell a clean case from one that was not scanned."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from vulnmark.models.messages import ModelError
from vulnmark.review.baselines.models import UNSUPPORTED
from vulnmark.review.scanners.answers import Alert
from vulnmark.review.scanners.export import Folder, files_with_flaws, folder_in
from vulnmark.review.scanners.sarif_format import read_runs
from vulnmark.review.scanners.sarif_reader import Scan, read_scan
from vulnmark.review.suite.format import Case

_CAUSE_CHARACTERS = 300
_WHOLE_FOLDER = ""


class SarifFile:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._runs = [_SortedRun(read_scan(run)) for run in read_runs(path)]

    def alerts_for(self, case: Case, folder: Folder) -> list[Alert]:
        """With paths from the case's folder. Raises `ModelError` if the file does not speak for the case."""
        for run in self._runs:
            if run.scan.failure and run.may_be_about(folder):
                raise ModelError(f"{self._path}: the scan failed: {_cut(run.scan.failure)}", "scan_failed")
        if not (runs := [run for run in self._runs if run.covers(folder)]):
            raise ModelError(
                f"{self._path} does not show that this case was scanned. "
                "Export the suite with export-suite, and scan the whole folder.",
                UNSUPPORTED,
            )
        gaps = [run.gap(folder, files_with_flaws(case)) for run in runs]
        if all(gaps):
            raise ModelError(f"{self._path}: {gaps[0]}", UNSUPPORTED)
        return [alert for run in runs for alert in run.alerts.get(folder.case, ())]

    def notices(self, folders: Mapping[str, Folder]) -> Iterator[str]:
        """What the user should know before trusting the score."""
        alerts = [alert for run in self._runs for each in folders.values() for alert in run.alerts[each.case]]
        if outside := sum(len(run.scan.alerts) for run in self._runs) - len(alerts):
            yield f"{outside} result(s) lie outside this suite's exported folders, and are not counted"
        if bare := [alert for alert in alerts if not (alert.cwes or alert.verbatim)]:
            unnamed = sum(not alert.has_kind for alert in bare)
            yield (
                f"{len(bare)} of {len(alerts)} result(s) give no CWE, so their words give their kind. "
                f"{unnamed} of them name no known kind"
            )
        assumed = [
            each
            for each in folders.values()
            if any(run.covers(each) for run in self._runs) and not any(run.names(each) for run in self._runs)
        ]
        if assumed:
            yield f"it does not say what was read, so {len(assumed)} case(s) with no result count as scanned"


class _SortedRun:
    """One run, by the `case` part of the folders that it names."""

    def __init__(self, scan: Scan) -> None:
        self.scan = scan
        self.alerts: dict[str, list[Alert]] = defaultdict(list)
        for alert in scan.alerts:
            if found := folder_in(alert.path):
                self.alerts[found[0].case].append(replace(alert, path=found[1]))
        self._unread: dict[str, dict[str, str]] = defaultdict(dict)
        for path, cause in scan.unread.items():
            if found := folder_in(path):
                self._unread[found[0].case][found[1]] = cause
        paths = {*scan.mentioned, *scan.listed, *scan.unread} - {""}
        self._is_silent = not paths
        self._named = _by_case(paths)
        self._suites = {found[0].suite for found in map(folder_in, paths) if found}
        self._roots = _by_case(scan.roots)
        # Many tools list only the files that have a result. One that lists a clean case lists them all.
        self._has_list = scan.lists_all_it_read or bool(
            _by_case(scan.listed).keys() - _by_case([*scan.mentioned, *scan.unread]).keys()
        )

    def may_be_about(self, folder: Folder) -> bool:
        return not self._roots or self.names(folder)

    def names(self, folder: Folder) -> bool:
        return folder.case in self._named or folder.case in self._roots

    def covers(self, folder: Folder) -> bool:
        if self.names(folder):
            return True
        return not (self._has_list or self._roots) and (self._is_silent or folder.suite in self._suites)

    def gap(self, folder: Folder, needed: set[str]) -> str | None:
        """Why this run says nothing of the files that hold the flaw or, with none given, of the case."""
        for path, cause in self._unread[folder.case].items():
            if path in needed or path == _WHOLE_FOLDER or not needed:
                return f"the scanner could not read {path or 'the folder'}: {_cut(cause)}"
        read = self._named.get(folder.case, set())
        if self._has_list and needed and read.isdisjoint({*needed, _WHOLE_FOLDER}):
            return f"the scanner did not read {min(needed)}"
        return None


def _by_case(paths: Iterable[str]) -> dict[str, set[str]]:
    files = defaultdict(set)
    for folder, rest in filter(None, map(folder_in, paths)):
        files[folder.case].add(rest)
    return dict(files)


def _cut(cause: str) -> str:
    return " ".join(cause.split())[:_CAUSE_CHARACTERS]
