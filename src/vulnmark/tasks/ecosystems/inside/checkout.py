"""Find the checkout that set-up left, write its fix to /out, remove its history, and print its path."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

WORKSPACE = Path("/workspace")
REGULAR_FILE_MODES = ("100644", "100755")


def git(repo: Path, *arguments: str) -> bytes:
    return subprocess.check_output(["git", "-c", "safe.directory=*", "-C", str(repo), *arguments])


def find_checkout() -> Path:
    if (WORKSPACE / "repo").is_dir():
        return WORKSPACE / "repo"
    trees = [path.parent for path in WORKSPACE.rglob(".git")]
    outermost = [tree for tree in trees if not any(other in tree.parents for other in trees)]
    if len(outermost) != 1:
        sys.exit(f"setup.sh left {len(outermost)} git work trees under /workspace. Clone into $REPO_DIR.")
    return outermost[0]


def commit(repo: Path, revision: str) -> str:
    resolve = ("rev-parse", "--quiet", "--verify", f"{revision}^{{commit}}")
    try:
        return git(repo, *resolve).decode().strip()
    except subprocess.CalledProcessError:
        pass
    try:
        git(repo, "fetch", "--quiet", "--depth=2", "origin", revision.rstrip("^"))
        return git(repo, *resolve).decode().strip()
    except subprocess.CalledProcessError:
        sys.exit(f"The clone has no commit {revision}. Check `repo` in meta.json.")


def write_fix(repo: Path, vulnerable: str, fixed: str) -> list[str]:
    """Write the fixed files to /out/fixed, and return the paths that the fix changes or deletes."""
    fixed, vulnerable = commit(repo, fixed), commit(repo, vulnerable)
    fields = git(repo, "diff", "--raw", "--no-renames", "--no-abbrev", "-z", vulnerable, fixed).split(b"\0")
    changed = []
    for index in range(0, len(fields) - 1, 2):
        old_mode, new_mode, old_blob, new_blob, _ = fields[index].decode().lstrip(":").split()
        path = os.fsdecode(fields[index + 1])
        if new_mode in REGULAR_FILE_MODES:
            target = Path("/out/fixed", path)
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(git(repo, "cat-file", "--filters", f"--path={path}", new_blob))
            if old_mode in REGULAR_FILE_MODES:
                before = git(repo, "cat-file", "--filters", f"--path={path}", old_blob)
                keep_edits_of_setup(target, before, repo / path)
        if new_mode in REGULAR_FILE_MODES or old_mode in REGULAR_FILE_MODES:
            changed.append(path)
    return changed


def keep_edits_of_setup(fixed: Path, vulnerable: bytes, checked_out: Path) -> None:
    if checked_out.is_file() and checked_out.read_bytes() != vulnerable:
        Path("/tmp/base").write_bytes(vulnerable)
        subprocess.run(["git", "merge-file", "--ours", fixed, "/tmp/base", checked_out], check=False)


def main() -> None:
    plan = json.loads(Path("/tmp/tools/plan.json").read_text())
    repo = find_checkout()
    changed = write_fix(repo, *plan["commits"]) if plan["commits"] else plan["fix_paths"]
    Path("/out/changed.json").write_text(json.dumps(changed))
    for history in list(WORKSPACE.rglob(".git")):
        if history.is_dir() and not history.is_symlink():
            shutil.rmtree(history)
        else:
            history.unlink(missing_ok=True)
    print(repo)


if __name__ == "__main__":
    main()
