"""Find and read any mix of result files and folders, from both tracks."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from os import PathLike
from pathlib import Path

from vulnmark.errors import VulnmarkError
from vulnmark.files import StrPath, read_json
from vulnmark.limits import RESULT_RECORD_BYTES
from vulnmark.repair.results import parse_result
from vulnmark.report.load.cve_bench import TaskFolders, unknown_test_words
from vulnmark.report.load.duplicates import distinct_answers, distinct_attempts
from vulnmark.report.load.outcomes import Results
from vulnmark.report.load.records import (
    has_record_keys,
    is_graded_record,
    is_repair_result,
    repair_outcome,
    review_outcome,
)
from vulnmark.report.wording import counted, listed
from vulnmark.review.results.records import UnreadableLine, parse_line, read_lines, read_records

_LINES_SAMPLED = 5
_NOT_A_RESULT = "not a result file. Give review results (JSON lines), repair results (JSON) or folders."
_SET_ASIDE = "superseded"


def load_results(paths: StrPath | Iterable[StrPath], tasks_dir: StrPath | None = None) -> Results:
    """Load the results of vulnmark, secure-code-bench and CVE-Bench from files and folders.

    Folders are searched at any depth, and their other files are passed over. `tasks_dir` supplies the
    CWE, severity and date of a repair result that lacks them; by default `./tasks`, then the bundled tasks.
    """
    given = [Path(paths)] if isinstance(paths, str | PathLike) else [Path(path) for path in paths]
    reader = _Reader(tasks_dir)
    for path, named in _candidates(given).items():
        reader.read(path, named)
    found = reader.results
    if not found.files:
        raise VulnmarkError("\n".join([f"No results in {', '.join(map(str, given))}.", *found.warnings]))
    if reader.unknown_words:
        words = listed([f"{word!r} in {path}" for word, path in reader.unknown_words.items()])
        found.warnings.append(f"Tests of an unknown kind or outcome may be misjudged: {words}.")
    review, repair = distinct_answers(found.review), distinct_attempts(found.repair)
    if copies := len(found.review) + len(found.repair) - len(review) - len(repair):
        found.warnings.append(f"Left out {counted(copies, 'duplicate result')}. Each result counts once.")
    return Results(review, repair, found.files, found.warnings)


class _Reader:
    def __init__(self, tasks_dir: StrPath | None) -> None:
        self.results = Results()
        self.unknown_words: dict[str, Path] = {}
        self._tasks = TaskFolders(tasks_dir, self.results.warnings.append)

    def read(self, path: Path, named: bool) -> None:
        is_json = path.suffix.lower() == ".json"
        if (named and not is_json) or _holds_records(path):
            self._read_review(path)
            return
        try:
            document = read_json(path, RESULT_RECORD_BYTES) if is_json else _first_line(path)
        except VulnmarkError as error:
            if named:
                raise
            self.results.warnings.append(f"Skipped a file that cannot be read: {error}")
            return
        if is_json and is_repair_result(document):
            result = parse_result(document, path)
            for word in unknown_test_words(result):
                self.unknown_words.setdefault(word, path)
            self.results.repair.append(repair_outcome(result, self._tasks.facts(result), path))
            self.results.files.append(path)
        elif named:
            raise VulnmarkError(f"{path}: {_NOT_A_RESULT}")

    def _read_review(self, path: Path) -> None:
        for index, (line, record) in enumerate(read_records(path, self.results.warnings.append)):
            if index == 0 and record and (is_repair_result(record) or not has_record_keys(record)):
                raise VulnmarkError(f"{path}: {_NOT_A_RESULT}")
            self.results.review.append(review_outcome(record, path, line))
        self.results.files.append(path)


def _holds_records(path: Path) -> bool:
    """More than one line is tried, so that a damaged first line is an error and not a skipped file."""
    for line in islice(read_lines(path), _LINES_SAMPLED):
        with suppress(UnreadableLine):
            if is_graded_record(parse_line(line, path)):
                return True
    return False


def _first_line(path: Path) -> object:
    return next((parse_line(line, path) for line in read_lines(path)), None)


def _candidates(paths: Iterable[Path]) -> dict[Path, bool]:
    """The files that may hold results, each with whether the user named it.

    Manifests and set-aside results are left out even when named, since `results/*` names them.
    """
    found: dict[str, tuple[Path, bool]] = {}
    for path in paths:
        if not path.exists():
            raise VulnmarkError(f"{path}: no such file or folder")
        if path.name == _SET_ASIDE:
            continue
        for file in _walk(path) if path.is_dir() else [path]:
            if not file.name.lower().endswith(".manifest.json"):
                found.setdefault(os.path.realpath(file), (file, file == path))
    return dict(found.values())


def _walk(folder: Path) -> Iterator[Path]:
    visited = set()
    for parent, folders, names in os.walk(folder, onerror=_fail, followlinks=True):
        visited.add(os.path.realpath(parent))
        folders[:] = [
            name
            for name in sorted(folders)
            if name != _SET_ASIDE
            and not name.startswith(".")
            and os.path.realpath(Path(parent, name)) not in visited
        ]
        for name in sorted(names):
            file = Path(parent, name)
            if file.suffix.lower() in (".json", ".jsonl") and not name.startswith(".") and file.is_file():
                yield file


def _fail(error: OSError) -> None:
    raise VulnmarkError(f"{error.filename}: {error.strerror}") from error
