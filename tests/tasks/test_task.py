"""Reading meta.json, and choosing tasks."""

import json
import re
from datetime import date
from pathlib import Path

import pytest

from tests.support.repair import edit_json, grader_of, repair
from tests.support.toy_task import write_files
from vulnmark.errors import VulnmarkError
from vulnmark.tasks.task import load_task, select_tasks

REPO = {"url": "https://example.invalid/a.git", "vulnerable_sha": "abc123^", "fixed_sha": "abc123"}


def task(name="CVE-1", **fields):
    write_files("tasks", {f"{name}/meta.json": json.dumps({"repo": REPO} | fields)})
    return load_task(Path("tasks", name))


@pytest.mark.parametrize(
    ("flags", "names"),
    [
        ((), ["CVE-1", "CVE-2", "CVE-3"]),
        (("--task", "cve-2", "tasks/CVE-1/", "--task", "CVE-2"), ["CVE-2", "CVE-1"]),
        (("--cwe", "22"), ["CVE-1", "CVE-3"]),
        (("--cwe", "cwe-79,400"), ["CVE-2", "CVE-3"]),
        (("--published-after", "2025-12-31"), ["CVE-1", "CVE-2"]),
        (("--published-after", "2026-01-01"), ["CVE-2"]),
        (("--published-after", "2025-12-31", "--cwe", "CWE-22"), ["CVE-1"]),
    ],
)
def test_selection(flags, names):
    task("CVE-1", cwe=["CWE-22"], published="2026-01-01")
    task("CVE-2", cwe=["CWE-79"], published="2026-03-01")
    task("CVE-3", cwe=["CWE-400", "CWE-22"])
    assert re.findall(r"CVE-\d", repair("list", *flags).said) == names


@pytest.mark.parametrize(
    "command", ["list", "build", "validate", "benchmark -m baseline:noop", "export", "grade a"]
)
def test_every_command_takes_the_common_flags(command):
    task(cwe=["CWE-22"])
    common = ("--tasks-dir", "tasks", "--results-dir", "out", "--sandbox", "bubblewrap")
    ran = repair(*command.split(), *common, "--cwe", "79", "--published-after", "2026-01-01")
    assert (ran.code, ran.said) == (1, "Error: No task matches --cwe and --published-after.\n")


@pytest.mark.parametrize(
    ("field", "written", "read"),
    [
        ("cwe", "cwe 22", ["CWE-22"]),
        ("cwe", [22, "CWE-022", "CWE-79: Cross-site Scripting, stored"], ["CWE-22", "CWE-79"]),
        ("cwe", "CWE-22, CWE-23", ["CWE-22", "CWE-23"]),
        ("cwe", "NVD-CWE-Other", ["NVD-CWE-Other"]),
        ("cwe", None, []),
        ("cvss", "7.5", 7.5),
        ("cvss", "", None),
        ("published", "2026-01-02T15:04:05Z", date(2026, 1, 2)),
        ("published", " ", None),
    ],
)
def test_values_as_people_write_them(field, written, read):
    assert getattr(task(**{field: written}).meta, field) == read


def test_only_a_file_of_ours_rejects_unknown_keys():
    assert task(description="CVE-Bench's own").package == "a"
    with pytest.raises(VulnmarkError, match=r"meta\.json: regresion: Extra"):
        task(format_version=1, regresion=[])


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"repo": None}, "give either `repo` or `releases`"),
        ({"repo": REPO | {"fixed_sha": "--upload-pack=x"}}, "repo.fixed_sha"),
        ({"protected": ["../tests"]}, "inside the repository"),
        ({"format_version": 2}, "newer vulnmark"),
        ({"published": "01/02/2026"}, "published: .*as YYYY-MM-DD"),
        ({"published": 2026}, "published"),
    ],
)
def test_a_bad_meta_json_is_named_with_the_field(fields, message):
    with pytest.raises(VulnmarkError, match=f"meta.json: .*{message}"):
        task(**fields)


def test_the_digest_ignores_how_a_script_was_saved(toy):
    before, script = load_task(toy).digest, toy / "setup.sh"
    script.write_bytes(b"\xef\xbb\xbf" + script.read_bytes().replace(b"\n", b"\r\n"))
    assert load_task(toy).digest == before
    script.write_text("true")
    assert load_task(toy).digest != before


def test_a_task_cannot_link_to_a_file_outside_it(toy, tmp_path):
    Path("secret").touch()
    (toy / "data").symlink_to(tmp_path / "secret")
    assert "a link that leads out of the task folder" in repair("build").said


def test_a_bad_task_is_named_and_left_out_unless_asked_for():
    task("CVE-1")
    write_files("tasks", {"CVE-2/meta.json": "{"})
    told = []
    assert [each.id for each in select_tasks(Path("tasks"), notify=told.append)] == ["CVE-1"]
    assert ["CVE-2/meta.json:1:2: invalid JSON" in line for line in told] == [True]
    with pytest.raises(VulnmarkError, match="invalid JSON"):
        select_tasks(Path("tasks"), ["CVE-1", "CVE-2"])


def test_a_build_lock_leaves_the_digest_as_it_was(toy):
    before = load_task(toy).digest
    (toy / "build.lock").write_text("setuptools==1\n")
    assert load_task(toy).digest == before


def test_a_description_is_part_of_a_build_only_if_a_script_names_it(toy, toy_grader):
    (toy / "advisory.md").write_text("Other words.")
    edit_json(toy / "meta.json", cvss=1)
    assert grader_of(toy).built.environment == toy_grader.built.environment
    (toy / "setup.sh").write_text('cat "$TASK_DIR/meta.json"')
    assert {"meta.json", "advisory.md"} & load_task(toy).setup_files.keys() == {"meta.json"}
