"""A task folder, and choosing among them."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal, get_args

from vulnmark.errors import VulnmarkError
from vulnmark.files import read_bytes, read_json, read_text, validated
from vulnmark.limits import DOWNLOAD_BYTES
from vulnmark.runs.progress import LOG_ONLY
from vulnmark.sandbox.contract import digest_of
from vulnmark.tasks.meta import TODO, StoredFix, TaskMeta

WrittenPrompt = Literal["advisory", "diagnose", "locate"]
PromptType = Literal[WrittenPrompt, "audit"]
PROMPT_TYPES: tuple[WrittenPrompt, ...] = get_args(WrittenPrompt)
"""Those that a task has a file for, which are also the default."""
ALL_PROMPT_TYPES: tuple[PromptType, ...] = get_args(PromptType)
SECURITY_TEST_FILE = "test_security.py"
CHECKS_FILE = "checks.py"
BUILD_LOCK_FILE = "build.lock"
"""Pins the tools that install the package. They are gone before any test runs, so no grade depends on it."""

_TEXT_FILES = (
    "setup.sh",
    "run_tests.sh",
    "Dockerfile",
    "requirements.lock",
    "npm.lock",
    BUILD_LOCK_FILE,
    SECURITY_TEST_FILE,
    CHECKS_FILE,
)
_DESCRIPTIVE_FILES = ("meta.json", *(f"{prompt_type}.md" for prompt_type in PROMPT_TYPES))
_DESCRIPTIVE_FIELDS = {
    "format_version",
    "cve_id",
    "ghsa_id",
    "cwe",
    "cvss",
    "published",
    "notes",
    "follow_ups",
    "audit_folder",
    "review",
}
_LITTER = {"__pycache__", ".pytest_cache", ".ruff_cache", ".DS_Store", ".git"}


@dataclass(frozen=True)
class TaskSet:
    """One version of a named list of tasks."""

    name: str
    version: int
    size: int

    def __str__(self) -> str:
        return f"{self.name} v{self.version}"


@dataclass(frozen=True)
class Task:
    folder: Path
    meta: TaskMeta
    chosen_from: TaskSet | None = field(default=None, compare=False)

    @property
    def id(self) -> str:
        return self.folder.name

    @property
    def package(self) -> str:
        url = self.meta.repo.url if self.meta.repo else ""
        return self.meta.package or url.rstrip("/").rpartition("/")[2].removesuffix(".git")

    @property
    def language(self) -> str:
        return self.meta.language.lower()

    def prompt(self, prompt_type: WrittenPrompt) -> str:
        path = self.folder / f"{prompt_type}.md"
        if (text := read_text(path).strip()) and TODO not in text:
            return text
        raise VulnmarkError(f"{path}: the prompt is {'not filled in' if text else 'empty'}")

    @cached_property
    def files(self) -> Mapping[str, bytes]:
        """The folder's files, less the stored fixes. Scripts have LF endings however they were saved."""
        files, has_checks = {}, (self.folder / CHECKS_FILE).is_file()
        for path in sorted(self.folder.rglob("*")):
            name = path.relative_to(self.folder)
            if path.is_dir() or name.parts[0] == "fixes" or _LITTER & set(name.parts):
                continue
            if not path.resolve().is_relative_to(self.folder.resolve()):
                raise VulnmarkError(f"{path}: a link that leads out of the task folder")
            is_text = name.as_posix() in _TEXT_FILES or (has_checks and _is_probe(name.as_posix()))
            files[name.as_posix()] = read_text(path).encode() if is_text else read_bytes(path, DOWNLOAD_BYTES)
        return files

    @property
    def unfilled(self) -> list[str]:
        """The files in which a draft's placeholders are left."""
        paths = (path for path in sorted(self.folder.iterdir()) if path.is_file())
        written = (
            path for path in paths if path.name in (*_DESCRIPTIVE_FILES, CHECKS_FILE) or _is_probe(path.name)
        )
        return [path.name for path in written if TODO.encode() in read_bytes(path)]

    @property
    def working_files(self) -> dict[str, bytes]:
        """Those that building or grading can depend on."""
        return {name: content for name, content in self.files.items() if name not in _DESCRIPTIVE_FILES}

    @cached_property
    def digest(self) -> str:
        """Changes when a grade could, and not when a prompt or a description does."""
        fields = self.meta.model_dump(mode="json", exclude=_DESCRIPTIVE_FIELDS, exclude_defaults=True)
        return digest_of(
            fields, {name: file for name, file in self.working_files.items() if name != BUILD_LOCK_FILE}
        )

    @property
    def setup_files(self) -> dict[str, bytes]:
        """What a set-up script may read. A prompt or meta.json is among them only if a script names it."""
        has_checks = CHECKS_FILE in self.files
        files = {
            name: content
            for name, content in self.working_files.items()
            if name not in (SECURITY_TEST_FILE, CHECKS_FILE) and not (has_checks and _is_probe(name))
        }
        scripts = b"".join(content for content in files.values() if b"\0" not in content)
        for name in self.files.keys() & _DESCRIPTIVE_FILES:
            if name.encode() in scripts or f"*{Path(name).suffix}".encode() in scripts:
                files[name] = self.files[name]
        return files

    def stored_fixes(self, kind: str) -> dict[Path, StoredFix]:
        paths = sorted(self.folder.glob(f"fixes/{kind}*.json"))
        return {path: validated(StoredFix, read_json(path), path) for path in paths}


def _is_probe(name: str) -> bool:
    return name.rpartition(".")[0] == "probe"


def load_task(folder: Path) -> Task:
    path = folder / "meta.json"
    return Task(folder, validated(TaskMeta, read_json(path), path))


def task_folders(folders: Sequence[Path]) -> dict[str, Path]:
    """By id in capitals. Of two tasks with one id, that in the earlier folder counts."""
    found: dict[str, Path] = {}
    for folder in folders:
        for path in sorted(folder.glob("*/meta.json")):
            found.setdefault(path.parent.name.upper(), path.parent.absolute())
    return found


def select_tasks(
    folders: Path | Sequence[Path],
    ids: Sequence[str] = (),
    notify: Callable[[str], None] = LOG_ONLY.notice,
    among: Collection[str] | None = None,
) -> list[Task]:
    """Those that `ids` names, else all or those `among`. An unreadable one is left out, unless named."""
    folders = [folders] if isinstance(folders, Path) else folders
    available = task_folders(folders)
    wanted = _resolved(ids, available) or [name for name in available if among is None or name in among]
    if not wanted:
        raise VulnmarkError(f"{folders[0]}: no tasks here. A task is a folder that holds a meta.json.")
    tasks, problems = _load_each([available[name] for name in wanted])
    if problems and (ids or not tasks):
        raise VulnmarkError("\n".join(problems))
    for problem in problems:
        notify(f"A task is left out. {problem}")
    return tasks


def _load_each(folders: Collection[Path]) -> tuple[list[Task], list[str]]:
    tasks, problems = [], []
    for folder in folders:
        try:
            tasks.append(load_task(folder))
        except VulnmarkError as error:
            problems.append(str(error))
    return tasks, problems


def _resolved(ids: Sequence[str], available: Mapping[str, Path]) -> list[str]:
    """A task also answers to its CVE and GHSA ids."""
    given = [Path(each.strip()).name.upper() for each in ids]
    meant = {name: [name] * (name in available) for name in given}
    for task in [] if all(meant.values()) else _load_each(available.values())[0]:
        for alias in {each.upper() for each in (task.meta.cve_id, task.meta.ghsa_id) if each}:
            if alias in meant and alias not in available:
                meant[alias].append(task.id.upper())
    if unknown := [name for name, found in meant.items() if not found]:
        raise VulnmarkError(
            f"There is no task {', '.join(unknown)}. `vulnmark repair list --set all` shows them."
        )
    for name, found in meant.items():
        if len(found) > 1:
            raise VulnmarkError(f"{name} could be any of: {', '.join(found)}")
    return list(dict.fromkeys(found[0] for found in meant.values()))
