"""A small git repository in ./repo, with flaws and their fixes."""

import os
import subprocess
from pathlib import Path

from tests.support.review import write

PY = """\
import subprocess


class Jobs:
    def count(self):
        return 0


    def run(self, name):
        subprocess.run("job " + name, shell=True)
"""
PY_FIXED = PY.replace('subprocess.run("job " + name, shell=True)', "self.queue.append(name)")
JS = """\
const fs = require("fs");

function greet(name) {
  return name;
}

function serve(name) {
  return fs.readFileSync("public/" + name);
}
"""
JS_FIXED = JS.replace("+ name", "+ path.basename(name)").replace(
    ";\n", ';\nconst path = require("path");\n', 1
)


def git(*arguments):
    environment = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
    command = ["git", "-C", "repo", "-c", "user.name=A", "-c", "user.email=a@example.org", *arguments]
    return subprocess.run(command, env=environment, capture_output=True, check=True, text=True).stdout.strip()


def commit(files, message="Change"):
    """None deletes a file."""
    for path, content in files.items():
        Path("repo", path).unlink() if content is None else write(Path("repo", path), content)
    git("add", "--all")
    git("commit", "-m", message)
    return git("rev-parse", "HEAD")


def repository(*states):
    Path("repo").mkdir()
    git("init", "--initial-branch=main")
    return [commit(files) for files in states]
