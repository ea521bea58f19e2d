"""Read any mix of result files and folders, from both tracks."""

from collections.abc import Iterable
from contextlib import suppress
from itertools import islice
from os import PathLike
from pathlib import Path

from vulnmark.errors import VulnmarkError
from vulnmark.files import StrPath, bundled, read_json, validated
from vulnmark.limits import RESULT_RECORD_BYTES
from vulnmark.repair.results import RepairResult, TaskFacts, parse_result
from vulnmark.report.load.discovery import candidates
from vulnmark.report.load.duplicates import distinct_answers, distinct_attempts
from vulnmark.report.load.outcomes import Results
from vulnmark.report.load.repair_records import is_repair_result, repair_outcome, unknown_test_words
from vulnmark.report.load.review_records import has_record_keys, is_graded_record, review_outcome
from vulnmark.report.wording import counted, listed
from vulnmark.review.results.records import UnreadableLine, parse_line, read_lines, read_records
from vulnmark.tasks.meta import TaskMeta

_LINES_SAMPLED = 5
_NOT_A_RESULT = "not a result file. Give review results (JSON lines), repair results (JSON) or folders."


def load_results(paths: StrPath | Iterable[StrPath], tasks_dir: StrPath | None = None) -> Results:
    """Load the results of vulnmark, secure-code-bench and CVE-Bench from files and folders.

    Folders are searched at any depth, and their other files are passed over. `tasks_dir` supplies the
    CWE, severity and date of a repair result that lacks them; by default `./tasks`, then the bundled tasks.
    """
    given = [Path(paths)] if isinstance(paths, str | PathLike) else [Path(path) for path in paths]
    reader = _Reader(_task_files(tasks_dir))
    for path, named in candidates(given).items():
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


def _task_files(given: StrPath | None) -> dict[str, Path]:
    if given is not None and not Path(given).is_dir():
        raise VulnmarkError(f"{given}: no such folder")
    folders = [bundled("tasks"), Path("tasks")] if given is None else [Path(given)]
    return {meta.parent.name.upper(): meta for folder in folders for meta in folder.glob("*/meta.json")}


class _Reader:
    def __init__(self, task_files: dict[str, Path]) -> None:
        self.results = Results()
        self.unknown_words: dict[str, Path] = {}
        self._task_files = task_files
        self._known_facts: dict[Path, TaskFacts] = {}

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
            self.results.repair.append(repair_outcome(result, self._facts(result), path))
            self.results.files.append(path)
        elif named:
            raise VulnmarkError(f"{path}: {_NOT_A_RESULT}")

    def _read_review(self, path: Path) -> None:
        for index, (line, record) in enumerate(read_records(path, self.results.warnings.append)):
            if index == 0 and record and (is_repair_result(record) or not has_record_keys(record)):
                raise VulnmarkError(f"{path}: {_NOT_A_RESULT}")
            self.results.review.append(review_outcome(record, path, line))
        self.results.files.append(path)

    def _facts(self, result: RepairResult) -> TaskFacts:
        path = self._task_files.get(result.cve_id.upper())
        if result.task != TaskFacts() or path is None:
            return result.task
        if path not in self._known_facts:
            self._known_facts[path] = self._read_facts(path)
        return self._known_facts[path]

    def _read_facts(self, path: Path) -> TaskFacts:
        try:
            meta = validated(TaskMeta, read_json(path), path)
        except VulnmarkError as error:
            self.results.warnings.append(f"The CWE and severity of a task are unknown: {error}")
            return TaskFacts()
        return TaskFacts(**meta.model_dump(mode="json", include=set(TaskFacts.model_fields)))


def _holds_records(path: Path) -> bool:
    """More than one line is tried, so that a damaged first line is an error and not a skipped file."""
    for line in islice(read_lines(path), _LINES_SAMPLED):
        with suppress(UnreadableLine):
            if is_graded_record(parse_line(line, path)):
                return True
    return False


def _first_line(path: Path) -> object:
    return next((parse_line(line, path) for line in read_lines(path)), None)
