import pytest

from vulnmark.durable import LineLog, exclusive, remove_partials, replacing
from vulnmark.errors import VulnmarkError


def test_a_failed_replacement_leaves_the_old_file(tmp_path):
    path = tmp_path / "result.json"
    path.write_text("old")
    with pytest.raises(VulnmarkError, match="No space"), replacing(path) as file:
        file.write(b"new")
        raise OSError(28, "No space left on device")
    assert [(each.name, each.read_text()) for each in tmp_path.iterdir()] == [("result.json", "old")]


def test_only_the_named_files_partials_are_removed(tmp_path):
    abandoned = replacing(tmp_path / "killed")
    abandoned.__enter__()
    with replacing(tmp_path / "live"):
        remove_partials((tmp_path / "killed").parent, [(tmp_path / "killed").name])
    assert [path.name for path in tmp_path.iterdir()] == ["live"]


def test_a_torn_line_does_not_swallow_the_next(tmp_path):
    path = tmp_path / "log.jsonl"
    path.write_bytes(b"whole\nto")
    log = LineLog(path)
    offset = log.append(b"next")
    assert path.read_bytes() == b"whole\nto\nnext\n"
    assert path.read_bytes()[offset:] == b"next\n"
    log.close()


def test_a_second_run_is_refused_only_while_the_first_is_live(tmp_path):
    output = tmp_path / "out.jsonl"
    with exclusive(output), pytest.raises(VulnmarkError, match="Another run"), exclusive(output):
        pass
    with exclusive(output):
        pass
