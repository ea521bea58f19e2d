"""Copy a fix commit and its parent into a task, and nothing else of their repository."""

import os
import re
import subprocess
import tempfile
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from urllib.parse import urlsplit

from vulnmark.errors import VulnmarkError
from vulnmark.tasks.secret_files import is_secret_file

_AUTHOR = {
    f"GIT_{role}_{field}": "vulnmark" for role in ("AUTHOR", "COMMITTER") for field in ("NAME", "EMAIL")
}


@dataclass(frozen=True)
class BundledFix:
    commit: str
    """Its hash in the bundle, which differs since its history does."""
    original: str
    day: date
    paths: list[str]
    """Those that it changes."""


def public_address(url: str) -> str:
    """Over HTTP a token may also stand in the user's place, or in the query."""
    if url.lower().startswith(("http://", "https://")):
        return re.sub(r"(?<=://)[^/]*@|[?#].*", "", url)
    return re.sub(r"(://[^:/@]*):[^/]*@", r"\1@", url)


def write_bundle(repository: str, revision: str, target: Path) -> BundledFix:
    """From a folder or a URL, a commit or `VULNERABLE..FIXED`. Secret files are left out."""
    with tempfile.TemporaryDirectory(prefix="vulnmark-") as scratch:
        git = _Git(repository, scratch)
        if Path(repository).is_dir():
            source = _Git(repository, repository)
            git(
                "init",
                "--quiet",
                "--bare",
                "--template=",
                f"--object-format={source('rev-parse', '--show-object-format')}",
            )
            objects = Path(repository, source("rev-parse", "--git-path", "objects")).resolve()
            Path(scratch, "objects/info/alternates").write_bytes(os.fsencode(objects))
        else:
            source = git
            git("clone", "--quiet", "--bare", "--template=", "--", repository, ".")
        resolve = ("rev-parse", "--quiet", "--verify", "--end-of-options")
        missing = f"no commit {revision} with a parent"
        start, _, end = revision.rpartition("..")
        fixed = source(*resolve, f"{end}^{{commit}}", otherwise=missing)
        vulnerable = source(*resolve, f"{start}^{{commit}}" if start else f"{fixed}^", otherwise=missing)
        made = source("show", "--no-patch", "--no-show-signature", "--format=%cI", fixed)
        env, parent = {**_AUTHOR, "GIT_AUTHOR_DATE": made, "GIT_COMMITTER_DATE": made}, list[str]()
        for name, commit in (("Vulnerable", vulnerable), ("Fixed", fixed)):
            git("read-tree", source("rev-parse", f"{commit}^{{tree}}"))
            secret = filter(is_secret_file, git("ls-files", "-z").split("\0"))
            removals = "".join(f"0 {'0' * len(commit)}\t{path}\0" for path in secret)
            git("update-index", "-z", "--index-info", stdin=removals)
            parent = [
                "-p",
                git("commit-tree", "--no-gpg-sign", "-m", name, *parent, git("write-tree"), env=env),
            ]
        git("update-ref", "--no-deref", "HEAD", parent[1])
        git("bundle", "create", "--quiet", str(target), "HEAD")
        paths = git("diff-tree", "-r", "-z", "--name-only", "--no-commit-id", "HEAD").split("\0")
    return BundledFix(parent[1], fixed, date.fromisoformat(made[:10]), list(filter(None, paths)))


@dataclass(frozen=True)
class _Git:
    repository: str
    folder: str

    def __call__(
        self,
        *arguments: str,
        stdin: str = "",
        env: dict[str, str] | None = None,
        otherwise: str = "git failed",
    ) -> str:
        argv = ["git", "-C", self.folder, "-c", "safe.bareRepository=all", *arguments]
        done = subprocess.run(
            argv,
            input=os.fsencode(stdin),
            env={**os.environ, **(env or {})},
            capture_output=True,
            check=False,
        )
        if not done.returncode:
            return os.fsdecode(done.stdout).strip()
        said, url = done.stderr.decode(errors="replace").strip(), urlsplit(self.repository)
        for secret in filter(None, (url.password or url.username, url.query)):
            said = said.replace(secret, "[withheld]")
        raise VulnmarkError(f"{public_address(self.repository)}: {said or otherwise}")
