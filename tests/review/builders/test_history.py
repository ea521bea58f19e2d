import os
import subprocess
from pathlib import Path

import pytest

import vulnmark
from tests.support.history import JS, JS_FIXED, PY, PY_FIXED, commit, git, repository
from tests.support.review import Scripted, records, review, write
from vulnmark.cli.app import run_command
from vulnmark.review.builders.history.paths import why_not_code
from vulnmark.review.suite.code_files import CodeFiles
from vulnmark.review.suite.format import load_suite
from vulnmark.review.suite.prompts import render_prompt

SUITE = Path("suite.yml")


def imported(*commits, repo="repo", **options):
    written = vulnmark.import_suite("git", repo, commits or ["HEAD"], output=SUITE, **options)
    left_out = {
        name.split(" (")[0]: reason for reason, names in written.selection.left_out.items() for name in names
    }
    return load_suite(SUITE).cases, left_out


def places(case):
    return [(place.file, place.function or None, place.lines) for place in case.flaws[0].places]


def prompt(case):
    return render_prompt(case, CodeFiles(SUITE))


@pytest.mark.parametrize(
    ("path", "before", "after", "function", "lines"),
    [
        ("app/run.py", PY, PY_FIXED, "Jobs.run", [(9, 10), (9, 10)]),
        ("lib/serve.js", JS, JS_FIXED, "serve", [(7, 9), (8, 10)]),
        (
            "Db.java",
            "class Db {\n  void a() {\n  }\n  void find(String id) {\n    run(id);\n  }\n}\n",
            "class Db {\n  void a() {\n  }\n  void find(String id) {\n    check(id);\n    run(id);\n  }\n}\n",
            "Db.find",
            [(4, 6), (4, 7)],
        ),
        (
            "wrapped.js",
            "(function () {\n  function a() {\n  }\n  function b(x) {\n    eval(x);\n  }\n})();\n",
            "(function () {\n  function a() {\n  }\n  function b(x) {\n    parse(x);\n  }\n})();\n",
            "b",
            [(4, 6), (4, 6)],
        ),
        ("site.conf", "a;\n" * 9 + "autoindex on;\n", "a;\n" * 9 + "autoindex off;\n", None, [(5, 15)] * 2),
    ],
)
def test_a_fix_in_any_language_gives_a_pair_with_its_place(path, before, after, function, lines):
    repository({path: before}, {path: after})
    cases, _ = imported(cwes="CWE-78")
    assert [places(case) for case in cases] == [[(path, function, each)] for each in lines]
    assert [case.is_safe for case in cases] == [False, True]
    assert vulnmark.validate_suites(SUITE) == []


@pytest.mark.parametrize(
    ("cwes", "function", "cwe", "passed"),
    [
        (22, "serve", 22, [True, False]),
        (22, "serve", 89, [False, True]),
        (22, "greet", 22, [False, True]),
        ((), "serve", 89, [True, False]),
        ((), "greet", 89, [False, True]),
    ],
)
def test_the_pair_is_scored_by_place_and_by_kind_if_it_has_one(cwes, function, cwe, passed):
    repository({"serve.js": JS}, {"serve.js": JS_FIXED})
    imported(cwes=cwes)
    review(
        Scripted(f'{{"findings": [{{"file": "serve.js", "function": "{function}", "cwe": "CWE-{cwe}"}}]}}')
    )
    assert [record["passed"] for record in records()] == passed


def test_the_kind_comes_from_the_revision_then_the_flag_then_the_message(capsys):
    repository({"a.py": PY})
    commit({"a.py": PY_FIXED}, "Quote it\n\nThis is cwe-078.")
    assert imported()[0][0].flaws[0].cwes == [78]
    assert imported(cwes=["77", "CWE-88"])[0][0].flaws[0].cwes == [77, 88]
    assert imported("HEAD=cwe-94", cwes="77")[0][0].flaws[0].cwes == [94]
    commit({"a.py": PY})
    assert run_command(["import-suite", "git", "repo", "HEAD~1", "HEAD"]) == 0
    shown = capsys.readouterr()
    assert "CWE-78 in a.py:Jobs.run" in shown.out
    assert "1 commit(s) name no CWE" in shown.err


def test_only_code_reaches_the_suite_and_the_rest_is_named():
    others = {
        "tests/test_a.py": "a test",
        "README.md": "documentation",
        "yarn.lock": "a lock file",
        "package.json": "packaging",
        "deploy/.env.prod": "it may hold keys",
    }
    repository({"a.py": PY, "logo.png": b"\0", "note.c": "int a;\n", **dict.fromkeys(others, "SECRET = 1\n")})
    Path("repo/link.py").symlink_to("a.py")
    changes = {"logo.png": b"\0\1", "new.py": "SECRET = 2\n", "note.c": "int a; /* SECRET */\n"}
    fix = commit(
        {"a.py": f"{PY_FIXED}# CVE-2024-12345, CWE-78\n", **changes, **dict.fromkeys(others, "SECRET = 2\n")},
        "SECRET: mend CVE-2024-12345",
    )
    cases, left_out = imported()
    assert left_out == {
        **{path: f"file: {reason}" for path, reason in others.items()},
        "logo.png": "file: binary, or UTF-16",
        "link.py": "file: a link or a submodule",
        "new.py": "file: the fix adds it, so it held no flaw",
        "note.c": "file: the fix alters none of its code",
    }
    stored = "".join(path.read_text() for path in [SUITE, *Path("suite-code").iterdir()])
    assert "SECRET" not in stored
    assert not [word for word in ("CVE-2024", "CWE-78", fix[:7]) for case in cases if word in prompt(case)]


@pytest.mark.parametrize(
    "path",
    ["latest.py", "Contest.java", "src/history.js", "security.py", "app/docs/views.py", "CMakeLists.txt",
     "attestation/verify.go", "src/spec/parse.rs", "lock.py", "api/protests/list.rb", "cmd/setup.py"],
)  # fmt: skip
def test_code_is_not_mistaken_for_what_comes_with_it(path):
    assert why_not_code(path) is None


@pytest.mark.parametrize(
    "path",
    ["a/b_test.go", "src/test/java/A.java", "UserTest.java", "a.spec.ts", "a.test.js",
     "spec/a.rb", "App.Tests/A.cs"],
)  # fmt: skip
def test_tests_are_known_in_many_languages(path):
    assert why_not_code(path) == "a test"


def test_a_renamed_file_has_its_own_path_on_each_side():
    repository({"old name.py": PY, "moved.js": JS})
    commit({"old name.py": None, "nëw.py": PY_FIXED, "moved.js": None, "lib/moved.js": JS})
    cases, left_out = imported()
    assert [places(case) for case in cases] == [
        [(name, "Jobs.run", (9, 10))] for name in ("old name.py", "nëw.py")
    ]
    assert list(left_out) == ["lib/moved.js"]


def test_a_deleted_file_is_the_place_and_leaves_no_control():
    repository({"a.py": PY, "b.py": "x = 1\n"}, {"a.py": None})
    [case], left_out = imported()
    assert places(case) == [("a.py", None, (1, 10))]
    assert list(left_out.values()) == ["control: the fix removes the code that held the flaw"]


def test_a_merge_is_all_that_it_brought_in():
    repository({"a.py": PY, "b.js": JS})
    git("checkout", "-b", "fix")
    commit({"a.py": PY_FIXED})
    git("checkout", "main")
    commit({"b.js": JS_FIXED})
    git("merge", "fix", "-m", "Merge")
    git("tag", "-a", "v2", "-m", "Two")
    cases, _ = imported("v2", "HEAD")
    assert [case.source_paths for case in cases] == [["a.py"], ["a.py"]]


def test_line_endings_and_encodings_move_no_line():
    repository({"a.py": PY}, {"a.py": PY_FIXED})
    clean = [places(case) for case in imported()[0]]
    commit({"a.py": b"\xef\xbb\xbf" + PY.replace("\n", "\r\n").encode()})
    commit({"a.py": PY_FIXED.encode() + b"# caf\xe9\n"})
    cases, _ = imported()
    assert [places(case) for case in cases] == clean
    assert "\r" not in prompt(cases[0])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["git", "repo", "HEAD~1"], "it is the first"),
        (["git", "repo", "nowhere"], "'nowhere' names no commit"),
        (["git", "repo", "HEAD:a.py"], "names no commit"),
        (["git", "repo", "^HEAD"], "names no commit"),
        (["git", "repo", "--", "--output=x"], "names no commit"),
        (["git", "repo", "HEAD~1..HEAD"], "is a range"),
        (["git", "repo"], "at least one fix commit"),
        (["git", "repo", "HEAD", "--cwe", "xss"], "not a CWE"),
        (["git", "repo", "HEAD", "--language", "c"], "any language"),
        (["git", "empty", "HEAD"], "not a git repository"),
        (["git", "https://127.0.0.1/a.git", "HEAD"], "clone it first"),
        (["sven", "repo", "HEAD"], "are for git"),
    ],
)
def test_bad_input_gets_a_message_and_writes_nothing(arguments, message, capsys):
    repository({"a.py": PY}, {"a.py": PY_FIXED})
    Path("empty").mkdir()
    assert run_command(["import-suite", *arguments]) in (1, 2)
    assert message in capsys.readouterr().err
    assert not Path("examples").exists()


@pytest.mark.parametrize("flag", ["--depth=1", "--filter=blob:none"])
def test_what_a_clone_lacks_is_not_fetched(flag):
    repository({"a.py": PY}, {"a.py": PY_FIXED})
    git("config", "uploadpack.allowFilter", "true")
    git("clone", "--no-checkout", flag, Path("repo").absolute().as_uri(), "../part")
    before = sorted(Path("part").rglob("*"))
    with pytest.raises(vulnmark.VulnmarkError, match="nothing is fetched"):
        imported(repo="part")
    assert sorted(Path("part").rglob("*")) == before


def test_no_program_that_the_repository_names_is_run(monkeypatch):
    repository({"src/a.py": PY, "b.js": JS, ".gitattributes": "* diff=own filter=own\n"})
    commit({"src/a.py": PY_FIXED, "b.js": JS_FIXED})
    program = write("program", f"#!/bin/sh\ntouch {Path('ran').absolute()}\n").absolute()
    program.chmod(0o755)
    for key in ("core.pager", "core.fsmonitor", "diff.external", "diff.own.textconv", "filter.own.smudge"):
        git("config", key, str(program))
    monkeypatch.setenv("GIT_DIR", os.devnull)
    assert imported(repo="repo/src")[0][0].source_paths == ["b.js", "src/a.py"]
    assert not Path("ran").exists()
    monkeypatch.delenv("GIT_DIR")
    subprocess.run(["git", "-C", "repo", "show"], capture_output=True, check=False)
    assert Path("ran").exists()
