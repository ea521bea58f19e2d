"""`repair new`."""

import shlex
from pathlib import Path
from typing import Annotated, Literal

from vulnmark.api import tasks as api
from vulnmark.cli.console import TERMINAL, say
from vulnmark.cli.model_flags import SEVERAL
from vulnmark.cli.repair.flags import SandboxFlags, UnusedResultsDir
from vulnmark.repair.authoring.draft import Draft
from vulnmark.runs.scheduler import run_until_signalled

Several = Annotated[tuple[str, ...], SEVERAL]


def new(
    task: str | None = None,
    *,
    package: str | None = None,
    vulnerable: str | None = None,
    fixed: str | None = None,
    repo: str | None = None,
    fix_commit: str | None = None,
    osv: Path | None = None,
    only: Several = (),
    test_dependency: Several = (),
    protect: Several = (),
    regression: str | None = None,
    runner: Literal["pytest", "django"] | None = None,
    python: Several = (),
    store_fix: str | None = None,
    tree: Path | None = None,
    description: str = "",
    tasks_dir: Path = Path("tasks"),
    sandbox: SandboxFlags = SandboxFlags(),
    results_dir: UnusedResultsDir = None,
) -> None:
    """Draft a task from two releases or a fix commit, or store a further fix for one.

    Example: `vulnmark repair new CVE-2025-43859 --package h11 --vulnerable 0.15.0 --fixed 0.16.0`

    Args:
        task: The task's id. By default, the CVE or GHSA id in the OSV record.
        package: The package's name on the index. With --repo, the name to show in place of the repository's.
        vulnerable: Its last version with the flaw.
        fixed: Its first version without.
        repo: In place of releases: a git URL or folder.
        fix_commit: The commit of that repository that mends the flaw.
        osv: An OSV record (JSON) to take the ids, the CWE and the date from.
        only: Keep to the changes in these places: path, path:Class.method, path:10-20 (lines of the
            vulnerable file), or path: for lines outside functions.
        test_dependency: What the tests need besides pytest, as requirements.
        protect: Further paths that belong to the tests, such as a folder of test servers.
        regression: Arguments for pytest that select the regression tests, as one quoted string.
        runner: django, for Django's own test suite.
        python: The Python versions that the task supports, best first.
        store_fix: Store the edits in --tree as a fix of a task. The name starts with fair, incomplete or
            raises.
        tree: An edited copy of what `repair export` wrote.
        description: What the stored fix does.
        tasks_dir: Where the task folder goes.
    """
    if store_fix or tree:
        storing = api.store_fix(
            task or "",
            store_fix or "",
            tree or "",
            description=description,
            tasks_dir=tasks_dir,
            **vars(sandbox),
        )
        say(f"Wrote {run_until_signalled(storing)}")
        return
    drafting = api.draft_task(
        task,
        package=package,
        vulnerable=vulnerable,
        fixed=fixed,
        repo=repo,
        fix_commit=fix_commit,
        osv=osv,
        only=only,
        test_dependencies=test_dependency,
        protect=protect,
        regression=regression,
        runner=runner,
        pythons=python,
        tasks_dir=tasks_dir,
        progress=TERMINAL,
        **vars(sandbox),
    )
    _show(run_until_signalled(drafting))


def _show(draft: Draft) -> None:
    folder = draft.folder
    say(f"Wrote {folder}")
    lists = {
        "Changed functions": draft.functions,
        "Fail to pass": draft.security_tests,
        "To decide": draft.to_decide,
    }
    for title, lines in lists.items():
        say(f"\n{title}:")
        for line in lines or ["none"]:
            say(f"  - {line}")
    selection = shlex.join(["--tasks-dir", str(folder.parent), "--task", folder.name])
    say(f"\nThen: vulnmark repair validate --strict {selection}")
