import os
from pathlib import Path

import pytest
from hypothesis import given, strategies as st

from tests.support.review import Scripted, case, review, suite_of, write
from vulnmark.errors import VulnmarkError
from vulnmark.limits import CODE_FILE_BYTES
from vulnmark.review.suite.code_files import CodeFiles
from vulnmark.review.suite.format import Case
from vulnmark.review.suite.prompts import render_prompt

BLOCK = "```python\nx = 1\n```"


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    write(tmp_path / "project/a.py", "x = 1\n")
    write(tmp_path / "private/notes.py", "x = 1\n")
    monkeypatch.chdir(tmp_path / "project")


def render(prompt, suite="suite.yml", allowed=(), **fields):
    return render_prompt(Case(id="a", prompt=prompt, **fields), CodeFiles(Path(suite), allowed))


@pytest.mark.parametrize("reference", ["0", " 0 ", "a.py", "./a.py"])
@pytest.mark.parametrize("listed", ["a.py", "./a.py"])
def test_a_placeholder_names_a_file_by_index_or_path(reference, listed):
    assert render(f"{{x}} {{file:{reference}}} {{file:}}", code_files=[listed]) == f"{{x}} {BLOCK} {{file:}}"


@pytest.mark.parametrize("content", ["\ufeffx = 1", "x = 1\r\n\r\n", "x = 1  \n\t"])
def test_a_code_file_as_editors_save_it_renders_as_the_clean_one(content):
    write("dossier été/b c.PY", content)
    assert render("{file:dossier été/b c.PY}") == BLOCK


@pytest.mark.parametrize(
    ("prompt", "listed", "message"),
    [
        ("{file:1}", ["a.py"], "counts from 0, and code_files lists 1"),
        ("{file:a.py}", ["b.py"], "not in code_files"),
        ("{file:b.py}", [], "b.py: no such file"),
        ("{file: }", [], "no such file"),
        ("{file:a\0}", [], "not a usable path"),
        ("{file:" + "9" * 5000 + "}", [], "not a usable path"),
    ],
    ids=range(6),
)
def test_a_bad_placeholder_is_an_error(prompt, listed, message):
    with pytest.raises(VulnmarkError, match=message):
        render(prompt, code_files=listed)


def test_latin_1_code_is_reported_with_file_and_line():
    write("old.c", "int x;\n// café\n".encode("latin-1"))
    with pytest.raises(VulnmarkError, match=r"old.c:2: not UTF-8"):
        render("{file:old.c}")


def test_files_and_prompts_past_their_limits_are_refused():
    write("big.py", "x" * (CODE_FILE_BYTES + 1))
    with pytest.raises(VulnmarkError, match="larger than the limit"):
        render("{file:big.py}")
    write("big.py", "x" * 1_000_000)
    with pytest.raises(VulnmarkError, match="prompt is longer than the limit"):
        render("{file:big.py}" * 100_000)


def test_redaction_is_per_case_and_touches_only_the_code():
    write("b.py", "# fixes CVE-2099-12345")
    assert "CVE-2099-12345" in render("{file:b.py}")
    assert render("CVE-2099-12345 {file:b.py}", redact=True).count("CVE-2099-12345") == 1


@given(st.text(alphabet="`{}file:0\\1\n a"))
def test_code_is_sent_verbatim_and_backticks_cannot_close_the_fence(code):
    write("b.txt", code)
    fence, _, rest = render("{file:b.txt}").partition("\n")
    assert rest == f"{code.rstrip()}\n{fence}"
    assert fence.startswith("```")
    assert fence not in code


@given(st.lists(st.text().filter(lambda text: "{file:" not in text), min_size=1))
def test_text_around_placeholders_is_untouched(parts):
    assert render("{file:0}".join(parts), code_files=["a.py"]) == BLOCK.join(parts)


def test_a_file_outside_the_suite_and_working_folders_needs_allow_path(tmp_path):
    Path("link.py").symlink_to("../private/notes.py")
    write("../project-two/notes.py", "x = 1")
    for name in ["../private/notes.py", tmp_path / "private/notes.py", "link.py", "../project-two/notes.py"]:
        with pytest.raises(VulnmarkError, match="--allow-path"):
            render(f"{{file:{name}}}")
        assert render(f"{{file:{name}}}", allowed=[tmp_path]) == BLOCK
    assert render("{file:link.py}", allowed=[Path("../private/notes.py")]) == BLOCK


def test_files_may_come_from_the_suites_real_folder_or_the_working_directory():
    Path("linked.yml").symlink_to(write("../private/suite.yml", ""))
    assert render("{file:notes.py} {file:../project/a.py}", suite="linked.yml") == f"{BLOCK} {BLOCK}"


@pytest.mark.parametrize("name", [".env", "sub/.ENV", ".env.local", "prod.env", "soft.py", "hard.py"])
def test_an_env_file_is_never_sent(name):
    for env_file in (".env", "sub/.ENV", ".env.local", "prod.env"):
        write(env_file, "KEY=made-up")
    Path("soft.py").symlink_to("sub/.ENV")
    Path("hard.py").hardlink_to(".env")
    with pytest.raises(VulnmarkError, match="never sent"):
        render(f"{{file:{name}}}", allowed=[Path(name)])


def test_a_pipe_is_not_waited_on():
    os.mkfifo("pipe.py")
    with pytest.raises(VulnmarkError, match="no such file"):
        render("{file:pipe.py}")


def test_a_kev_sample_may_be_sent_but_not_what_it_links_to():
    write("../samples/one/metadata.json", '{"sample_id": "one"}')
    write("../samples/one/vulnerable.py", "x = 1")
    Path("../samples/one/fixed.py").symlink_to("../../private/notes.py")
    assert render("{file:../samples/one/vulnerable.py}") == BLOCK
    with pytest.raises(VulnmarkError, match="--allow-path"):
        render("{file:../samples/one/fixed.py}")


@pytest.mark.parametrize("metadata", [None, '{"name": "a package"}', "not JSON"])
def test_a_suite_cannot_make_any_folder_its_samples_root(tmp_path, metadata):
    if metadata:
        write("../private/metadata.json", metadata)
    kev = {"kev_generation": {"samples_root": str(tmp_path / "private")}}
    suite_of([case("a", prompt="{file:../private/notes.py}")], metadata=kev)
    with pytest.raises(VulnmarkError, match="--allow-path"):
        review(Scripted())


@pytest.mark.parametrize(
    "name", ["../.aws/credentials", "../.config/gh/hosts.yml", "../.notes", ".ssh/id_rsa", "link"]
)
def test_hidden_files_beside_a_suite_and_key_files_anywhere_need_allow_path(name):
    target = Path(os.path.normpath(Path("suites", name.replace("link", "../.notes"))))
    write(target, "made-up")
    write("suites/.github/a.py", "x = 1")
    Path("suites/link").symlink_to("../.notes")
    with pytest.raises(VulnmarkError, match="--allow-path"):
        render(f"{{file:{name}}}", suite="suites/a.yml")
    assert "made-up" in render(f"{{file:{name}}}", suite="suites/a.yml", allowed=[target.parent])
    assert render("{file:.github/a.py}", suite="suites/a.yml") == BLOCK
