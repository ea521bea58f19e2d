import shutil
from pathlib import Path

from tests.support.cli import vulnmark


def test_doctor_names_keys_and_routes_but_no_secret(tmp_path):
    Path(".env").write_text("ANTHROPIC_API_KEY=sk-made-up-secret\n")
    (tmp_path / "my cache").mkdir()
    (tmp_path / "my cache/file").write_bytes(bytes(2_500_000))
    env = {"VULNMARK_CACHE_DIR": "my cache", "LOCAL_BASE_URL": "http://me:made-up-secret@127.0.0.1:9/v1"}
    done = vulnmark("doctor", env=env)
    assert done.returncode == 0
    for said in ("bubblewrap  works", "ANTHROPIC_API_KEY set", "OPENAI_API_KEY not set", "2.5 MB"):
        assert said in done.stdout
    assert f"rm -rf '{tmp_path}/my cache'" in done.stdout
    assert "made-up-secret" not in done.stdout + done.stderr


def test_with_no_sandbox_each_remedy_is_given(tmp_path):
    nothing_installed = {"PATH": str(tmp_path)}
    for command in (["doctor"], ["repair", "build", "--task", "CVE-2025-43859"]):
        done = vulnmark(*command, env=nothing_installed)
        assert done.returncode == 1
        assert "Install your system's `bubblewrap` package" in done.stdout + done.stderr
        assert "Install Docker Engine" in done.stdout + done.stderr


def test_with_no_node_doctor_says_how_to_get_one_and_still_succeeds(tmp_path):
    for program in ("bwrap", "setpriv", "git"):
        (tmp_path / program).symlink_to(shutil.which(program))
    done = vulnmark("doctor", env={"PATH": str(tmp_path), "HOME": str(tmp_path), "NVM_DIR": ""})
    assert done.returncode == 0
    assert "Python      ready" in done.stdout
    assert "JavaScript  needs Node 20 or" in done.stdout and "nodejs.org" in done.stdout
