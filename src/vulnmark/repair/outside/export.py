"""Hand a task to an outside agent."""

import shutil
import tempfile
from pathlib import Path

from vulnmark.errors import VulnmarkError
from vulnmark.tasks.build import BuiltTask
from vulnmark.tasks.task import PromptType

PROMPT_FILE, TREE = "prompt.md", "repo"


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
        (staged / PROMPT_FILE).write_text(f"{built.task.prompt(prompt_type)}\n", encoding="utf-8")
        staged.replace(folder)
