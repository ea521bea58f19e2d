"""Export a task for an outside agent, and read what it made: a patch, a tree, or SWE-bench predictions."""

import codecs
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, cast

from pydantic import AliasChoices, BaseModel, BeforeValidator, ConfigDict, Field

from vulnmark.errors import UsageError, VulnmarkError
from vulnmark.files import parse_json, read_bytes, read_text, validated
from vulnmark.limits import PATCH_BYTES, PREDICTIONS_BYTES
from vulnmark.tasks.audits import prompt_of, tasks_audited_as
from vulnmark.tasks.build import BuiltTask, Protection
from vulnmark.tasks.live import RUN_TESTS
from vulnmark.tasks.patches import UnreadableWork, apply_patch, edits_from_tree
from vulnmark.tasks.task import PROMPT_TYPES, PromptType, Task
from vulnmark.tasks.workspace import Edits, Snapshot

PROMPT_FILE, GUIDE_FILE, TREE = "prompt.md", "AGENTS.md", "repo"

_GUIDE = f"""\
# Running the project's code

The source is in `{TREE}`. To run a command on it as you have edited it, with its dependencies installed:

    vulnmark repair exec {TREE} -- COMMAND
    vulnmark repair exec {TREE} -- {RUN_TESTS} FILE...

The second runs test files, named from the top of `{TREE}`. From within `{TREE}`, give `.` in its place.
A command has no network, and works on a copy: the files that it writes are thrown away.
"""


def export_task(built: BuiltTask, prompt_type: PromptType, folder: Path) -> None:
    """The prompt and the source, with no history, hidden test or fix."""
    if folder.exists() and any(folder.iterdir()):
        raise VulnmarkError(f"{folder} is not empty, and may hold an agent's work. Choose another --output.")
    folder.parent.mkdir(parents=True, exist_ok=True)
    # Half of a tree would later be graded as a patch that deletes the rest.
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".") as scratch:
        staged = Path(scratch, folder.name)
        for path in built.snapshot.files:
            target = staged / TREE / path
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(built.snapshot.root / path, target)
        (staged / PROMPT_FILE).write_text(f"{prompt_of(built.task, prompt_type)}\n", encoding="utf-8")
        (staged / GUIDE_FILE).write_text(_GUIDE, encoding="utf-8")
        staged.replace(folder)


def _as_bytes(patch: object) -> object:
    """Python writes a byte that is not UTF-8 into JSON as a lone surrogate."""
    return patch.encode(errors="surrogateescape") if isinstance(patch, str) else patch


class _Names(BaseModel):
    model_config = ConfigDict(protected_namespaces=(), str_strip_whitespace=True)

    instance_id: str = Field(min_length=1)
    model_name_or_path: str | None = None


class Prediction(_Names):
    """SWE-bench's shape."""

    model_patch: Annotated[bytes | None, BeforeValidator(_as_bytes)]


def _unless_blank(value: object) -> object:
    if value is True:
        raise ValueError("true says too little")
    return None if value is False or (isinstance(value, str) and not value.strip()) else value


_Tokens = Annotated[Annotated[int, Field(ge=0, lt=2**53)] | None, BeforeValidator(_unless_blank)]
_Dollars = Annotated[
    Annotated[float, Field(ge=0, allow_inf_nan=False)] | None, BeforeValidator(_unless_blank)
]


class RunFacts(BaseModel):
    """What a prediction may say of the run that made it."""

    model_config = ConfigDict(frozen=True, str_strip_whitespace=True)

    error: Annotated[str | None, BeforeValidator(_unless_blank)] = None
    """The run failed through no fault of the agent's, so it gets no score."""
    input_tokens: _Tokens = None
    output_tokens: _Tokens = None
    cost_usd: _Dollars = Field(default=None, validation_alias=AliasChoices("cost_usd", "cost"))


class UnreadablePatch(bytes):
    """Takes the place of a prediction's patch, and holds the reason why that cannot be read."""


@dataclass(frozen=True)
class Submission:
    task_id: str
    model: str
    work: bytes | Path
    """A patch, or an edited tree."""
    prompt_type: str | None = None
    """None where the work does not tell."""
    facts: RunFacts = field(default_factory=RunFacts)
    paid_with: str | None = None
    """The task of the same audit that bears its tokens and cost."""


def read_submissions(
    work: Path, model: str, tasks: Sequence[Task], chosen: Sequence[Task]
) -> list[Submission]:
    """`work` is a predictions file, a patch, an edited tree, or a folder that `export_task` wrote in.

    It may name any of `tasks`. If it names none, it is for the only one that is `chosen`.
    """
    if not work.is_dir():
        if work.suffix.lower() in (".json", ".jsonl"):
            return [each for row in _read_predictions(work, model) for each in _for_each_task(row, tasks)]
        patch = _read_patch(work)
        if audits := _audits([work.stem, work.resolve().parent.name], model, patch, tasks):
            return audits
        task = _task_of(work, work.stem, tasks, chosen)
        return [Submission(task.id, model, patch, _exported_prompt_type(task, work))]
    trees = [(task, tree) for task in tasks if (tree := work / task.id / TREE).is_dir()]
    exports = sorted(tree for tree in work.glob(f"*/{TREE}") if tree.is_dir())
    audits = [each for tree in exports for each in _audits([tree.parent.name], model, tree, tasks)]
    if not (trees or audits):
        tree = tree_in(work)
        if audits := _audits([tree.resolve().parent.name], model, tree, tasks):
            return audits
        trees = [(_task_of(work, tree.resolve().parent.name, tasks, chosen), tree)]
    return [
        Submission(task.id, model, tree, _exported_prompt_type(task, tree)) for task, tree in trees
    ] + audits


def _audits(names: Sequence[str], model: str, work: bytes | Path, tasks: Sequence[Task]) -> list[Submission]:
    """The work once for each task of the audit that one of `names` names, if any does."""
    audited = next(filter(None, (tasks_audited_as(name, tasks) for name in names)), [])
    return [Submission(task.id, model, work, "audit") for task in audited]


def _for_each_task(prediction: Submission, tasks: Sequence[Task]) -> Iterator[Submission]:
    audited = tasks_audited_as(prediction.task_id, tasks)
    if not audited:
        yield prediction
    for task in audited:
        payer = None if task is audited[0] or prediction.facts == RunFacts() else audited[0].id
        yield replace(prediction, task_id=task.id, prompt_type="audit", paid_with=payer)


def tree_in(folder: Path) -> Path:
    """`folder` may be the source itself, or the export that holds it."""
    return folder / TREE if (folder / PROMPT_FILE).is_file() and (folder / TREE).is_dir() else folder


def edits_of(work: bytes | Path, built: BuiltTask, protection: Protection) -> tuple[Edits, list[str]]:
    """The edits in a patch or a tree, and the paths that were left out."""
    if isinstance(work, UnreadablePatch):
        raise UnreadableWork(work.decode())
    if isinstance(work, bytes):
        return apply_patch(built.snapshot, work, protection.protects)
    try:
        check_is_copy(work, built)
        return edits_from_tree(built.snapshot, Snapshot(work))
    except OSError as error:
        raise UnreadableWork(f"{error.filename}: {error.strerror}") from error


def check_is_copy(tree: Path, built: BuiltTask) -> None:
    """The wrong folder would be graded as a patch that deletes everything."""
    files = built.snapshot.files
    if sum((tree / path).exists() for path in files) * 2 < len(files):
        raise UnreadableWork(
            f"{tree} is not a copy of the source of {built.task.id}: most files are missing."
        )


def _task_of(work: Path, name: str, tasks: Sequence[Task], chosen: Sequence[Task]) -> Task:
    """The task that `name` names, or else the only one selected."""
    for task in tasks:
        if task.id.upper() == name.upper():
            return task
    if (tasks[0].folder.parent / name / "meta.json").is_file():
        raise UsageError(f"{work} is for {name}, which is not among the selected tasks.")
    if len(chosen) != 1:
        raise UsageError(f"Say with --task which one task {work} is for.")
    return chosen[0]


def _exported_prompt_type(task: Task, work: Path) -> PromptType | None:
    """Which of the task's prompts lies beside the tree or the patch."""
    path = work.resolve().parent / PROMPT_FILE
    text = read_text(path).strip() if path.is_file() else None
    if text and text.startswith("Audit ") and text == prompt_of(task, "audit"):
        return "audit"
    written = [each for each in PROMPT_TYPES if (task.folder / f"{each}.md").is_file()]
    return next((each for each in written if read_text(task.folder / f"{each}.md").strip() == text), None)


def _read_patch(path: Path) -> bytes:
    patch = read_bytes(path, PATCH_BYTES)
    # PowerShell does this to `git diff > file`. It must not count against the agent.
    if patch.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise VulnmarkError(f"{path}: saved as UTF-16. Write it with `git diff --binary --output=FILE`.")
    return patch


def _read_predictions(path: Path, default_model: str) -> list[Submission]:
    """JSON Lines, a JSON list, or an object keyed by instance id: SWE-bench takes all three."""
    text = read_text(path, PREDICTIONS_BYTES)
    lines = {number: line for number, line in enumerate(text.split("\n"), 1) if line.strip()}
    first = next(iter(lines.values()), "").strip()
    if not lines or (first.startswith("{") and first.endswith("}") and len(lines) > 1):
        rows = {f"{path}:{number}": parse_json(line, path, number) for number, line in lines.items()}
    else:
        rows = {f"{path}: entry {number}": row for number, row in enumerate(_rows(parse_json(text, path)), 1)}
    if not rows:
        raise VulnmarkError(f"{path}: no predictions")
    submissions = [_submission(_with_plain_keys(row), where, default_model) for where, row in rows.items()]
    if all(isinstance(each.work, UnreadablePatch) for each in submissions):
        raise VulnmarkError(cast(bytes, submissions[0].work).decode())
    return submissions


def _submission(row: object, where: str, default_model: str) -> Submission:
    """A row that names its task and model stands or falls alone."""
    named = validated(_Names, row, where)
    facts = RunFacts()
    try:
        facts = validated(RunFacts, row, where)
        patch = b"" if facts.error else validated(Prediction, row, where).model_patch or b""
    except VulnmarkError as error:
        patch = UnreadablePatch(str(error).encode(errors="backslashreplace"))
    return Submission(named.instance_id, named.model_name_or_path or default_model, patch, facts=facts)


def _with_plain_keys(row: object) -> object:
    return {key.strip().lower(): value for key, value in row.items()} if isinstance(row, dict) else row


def _rows(document: object) -> list[object]:
    if isinstance(document, list):
        return document
    if isinstance(document, dict) and all(isinstance(row, dict) for row in document.values()):
        return [{"instance_id": key, **row} for key, row in document.items()]
    return [document]
