"""Which edits grading leaves out: tests, and whatever decides how tests are run."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

from vulnmark.tasks.snapshot import Snapshot
from vulnmark.tasks.workspace import Edits

_SETTINGS_ANYWHERE = (
    *("conftest", "conftest.*", "pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml", "tox.ini"),
    *("setup.cfg", "pyproject.toml", ".coveragerc", "sitecustomize*", "usercustomize*", "pyvenv.cfg"),
    *("*.pth", "*.pyc", "__pycache__", "*.dist-info", "*.egg-info", "*.egg-link", "site-packages"),
)
_TEST_FILES = ("test_*.py", "*_test.py")
_USUAL_TEST_FOLDERS = ("test", "tests", "testing")


@dataclass(frozen=True)
class Protection:
    snapshot: Snapshot
    test_paths: Sequence[str] | None
    """None goes by the usual names of tests."""
    import_roots: Sequence[str]
    other_modules: Collection[str]
    """Importable from outside the checkout. A new module of such a name would take its place."""
    observed: Collection[str] = ()
    """Files that were seen to hold tests or pytest hooks."""

    def split(self, edits: Edits) -> tuple[Edits, list[str]]:
        """The edits to grade, and the paths of the rest."""
        ignored = sorted(filter(self.protects, edits))
        return {path: content for path, content in edits.items() if path not in ignored}, ignored

    def protects(self, path: str) -> bool:
        parts = path.lower().split("/")
        if path in self.observed or any(_matches(part, _SETTINGS_ANYWHERE) for part in parts):
            return True
        if self.test_paths is None:
            is_test = has_usual_test_name(path)
        else:
            is_test = any(PurePosixPath(path).is_relative_to(folder) for folder in self.test_paths)
        if is_test or path in self.snapshot.files:
            return is_test
        return any(_matches(part, _TEST_FILES) for part in parts) or self._shadows_a_module(path)

    def _shadows_a_module(self, path: str) -> bool:
        for root in {".", *self.import_roots}:
            if PurePosixPath(path).parent.is_relative_to(root):
                top = PurePosixPath(path).relative_to(root).parts[0]
                name, top_path = top.partition(".")[0], PurePosixPath(root, top)
                is_new = not (self.snapshot.root / top_path).exists()
                if is_new and (name in self.other_modules or name.startswith("pytest_")):
                    return True
        return False


def has_usual_test_name(path: str) -> bool:
    parts = path.lower().split("/")
    return parts[0] in _USUAL_TEST_FOLDERS or "tests" in parts[:-1] or _matches(parts[-1], _TEST_FILES)


def _matches(name: str, patterns: Sequence[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)
