"""Make imports resolve to the checkout, and leave no other copy of its package within reach.

Runs in the checkout, on the Python that will run its tests.
"""

from __future__ import annotations

import compileall
import filecmp
import importlib.metadata
import importlib.util
import json
import os
import pkgutil
import shutil
import subprocess
import sys
import sysconfig
import tarfile
import zipfile
from pathlib import Path

REPO = Path.cwd()
SITE = Path(sysconfig.get_path("purelib"))
HARNESS = Path("/opt/env/harness")
USUAL_ROOTS = (REPO, REPO / "src", REPO / "lib")
NOT_PACKAGES = {"setup", "conftest", "noxfile", "tasks", "test", "tests", "testing", "docs", "examples"}
KEPT_IN_RUNS = ("/workspace/", "/opt/env/")
GONE_IN_RUNS = ("/proc", "/sys", "/dev", "/tmp", "/task", "/out")
ARCHIVES = (".whl", ".egg", ".zip", ".pyz", ".tar.gz")
PRINT_LOCATION = (
    "import importlib.util, sys; spec = importlib.util.find_spec(sys.argv[1]);"
    "print(*(spec.submodule_search_locations or [spec.origin]) if spec else [], sep='\\n')"
)


def resolves_to(package: Path) -> bool:
    ask = [sys.executable, "-I", "-c", PRINT_LOCATION, package.stem]
    printed = subprocess.run(ask, capture_output=True, text=True, cwd="/", check=False).stdout
    return str(package) in printed.splitlines()


def package_of(changed: Path) -> Path | None:
    """The top-level package or module that holds a changed file."""
    inside_repo = [path for path in (changed, *changed.parents) if REPO in path.parents]
    packages = [path for path in inside_repo if (path / "__init__.py").is_file()]
    top = packages[-1] if packages else changed
    if top.stem in NOT_PACKAGES or top.stem.startswith("test_") or not (packages or top.suffix == ".py"):
        return None
    # A namespace package has no __init__.py, so only the installed paths can tell where it starts.
    for candidate in [top] if top.parent in USUAL_ROOTS else (top, *top.parents):
        if REPO in candidate.parents and candidate.stem.isidentifier() and resolves_to(candidate):
            return candidate
    return top if top.exists() and (top.parent in USUAL_ROOTS or (SITE / top.name).exists()) else None


def point_imports_at(packages: list[Path]) -> None:
    for package in packages:
        if not resolves_to(package):
            remove(SITE / package.name)
        for built in REPO.glob(f"build/lib*/{package.name}"):
            remove(built)
    roots = sorted({str(package.parent) for package in packages})
    (SITE / "vulnmark.pth").write_text("\n".join([str(HARNESS), *roots, ""]))
    for package in packages:
        if not resolves_to(package):
            sys.exit(f"`import {package.stem}` does not resolve to {package}, so edits would not be tested.")


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def is_copy(path: Path, package: Path) -> bool:
    """Many folders share a package's name. A copy also shares most of its modules, or its lines."""
    try:
        if package.is_dir():
            ours = {name for name in os.listdir(package) if name != "__pycache__"}
            theirs = {name.rstrip("c") if name.endswith(".pyc") else name for name in os.listdir(path)}
        else:
            ours, theirs = (set(each.read_text(errors="replace").splitlines()) for each in (package, path))
    except OSError:
        return False
    return len(ours & theirs) * 2 > len(ours)


def archive_holds(path: Path, package: Path) -> bool:
    if not path.name.endswith(ARCHIVES):
        return False
    ending = f"/{package.name}/__init__.py" if package.is_dir() else f"/{package.name}"
    try:
        if path.name.endswith(".tar.gz"):
            # Listing a tar file means inflating all of it, so go by its name first.
            if package.stem.lower() not in path.name.lower().replace("-", "_"):
                return False
            with tarfile.open(path) as tar:
                names = tar.getnames()
        else:
            with zipfile.ZipFile(path) as archive:
                names = archive.namelist()
    except (OSError, EOFError, zipfile.BadZipFile, tarfile.TarError):
        return False
    return any(f"/{name}".endswith(ending) for name in names)


def search(packages: list[Path]) -> list[Path]:
    """All that a run could read and that, going by its name, might hold the fix."""

    def any_of(test: str, values: list[str]) -> list[str]:
        return ["(", *[word for value in values for word in ("-o", test, value)][1:], ")"]

    names = [package.name for package in packages] + [f"*{suffix}" for suffix in ARCHIVES]
    names += ["HEAD", *task_files()]
    find = ["find", "/", *any_of("-path", list(GONE_IN_RUNS)), "-prune", "-o", *any_of("-name", names)]
    printed = subprocess.run([*find, "-print0"], capture_output=True, check=False).stdout
    if os.fsencode(packages[0]) not in printed.split(b"\0"):
        sys.exit("Cannot search for other copies of the package: `find` does not work here.")
    return [Path(os.fsdecode(path)) for path in printed.split(b"\0") if path]


def other_copies(found: list[Path], packages: list[Path]) -> list[Path]:
    return [
        path
        for path in found
        for package in packages
        if path.resolve() != package
        and (is_copy(path, package) if path.name == package.name else archive_holds(path, package))
    ]


def tells_of_the_fix(path: Path) -> bool:
    """A clone or mirror beside the checkout, or a copy of one of the task's own files."""
    if path.name == "HEAD":
        return REPO not in path.parents and (path.parent / "objects").is_dir()
    original = Path("/task", path.name)
    try:
        return path.name in task_files() and filecmp.cmp(path, original, shallow=False)
    except OSError:
        return False


def task_files() -> list[str]:
    patterns = ("meta.json", "advisory.md", "diagnose.md", "locate.md", "*.bundle")
    return [path.name for pattern in patterns for path in Path("/task").glob(pattern)]


def put_out_of_reach(packages: list[Path]) -> None:
    found, hidden = search(packages), []
    for path in filter(tells_of_the_fix, found):
        leak = path.parent if path.name == "HEAD" else path
        if str(leak).startswith(KEPT_IN_RUNS):
            remove(leak)
        else:
            hidden.append(str(leak))
    for copy in other_copies(found, packages):
        installer = next((SITE / name for name in ("pip", "setuptools") if SITE / name in copy.parents), None)
        if installer:
            remove(installer)
            remove(SITE / "distutils-precedence.pth")
        elif not str(copy).startswith(KEPT_IN_RUNS):
            hidden.append(str(copy))
        elif copy.exists() and not is_fixture_of_checkout(copy):
            sys.exit(f"Another copy of the package, which may hold the fix, can be read at {copy}")
    Path("/out/hide").write_text("".join(f"{path}\n" for path in hidden))


def is_fixture_of_checkout(copy: Path) -> bool:
    """An archive among the project's own test data is as old as the checkout."""
    return copy.name.endswith(ARCHIVES) and REPO in copy.parents and bool(NOT_PACKAGES & set(copy.parts))


def main() -> None:
    if not importlib.util.find_spec("pytest"):
        sys.exit(f"pytest is not installed for {sys.executable}. The task's set-up must install it.")
    changed = json.loads(Path("/out/changed.json").read_text())
    packages = sorted({package for path in changed for package in [package_of(REPO / path)] if package})
    if not packages:
        sys.exit(f"The fix changes no importable package of the checkout. It changes: {', '.join(changed)}")
    shutil.copytree("/tmp/tools/harness", HARNESS)
    point_imports_at(packages)
    put_out_of_reach(packages)
    for path in (*packages, HARNESS):
        (compileall.compile_dir if path.is_dir() else compileall.compile_file)(str(path), quiet=2)
    elsewhere = [entry for entry in sys.path if Path(entry) == SITE or not entry.startswith(str(REPO))]
    facts = {
        "repo": str(REPO),
        "program": os.path.abspath(sys.executable),
        "import_roots": sorted({package.parent.relative_to(REPO).as_posix() for package in packages}),
        "other_modules": sorted({module.name for module in pkgutil.iter_modules([*elsewhere, str(HARNESS)])}),
        "installed": sorted(
            {
                f"{each.metadata['Name']}=={each.version}"
                for each in importlib.metadata.distributions(path=[str(SITE)])
                if not each.read_text("direct_url.json")
            }
        ),
    }
    Path("/out/facts.json").write_text(json.dumps(facts))


if __name__ == "__main__":
    main()
