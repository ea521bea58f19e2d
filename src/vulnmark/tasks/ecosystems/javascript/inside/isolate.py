"""Move the dependencies out of the checkout, and leave no other copy or build of its package within reach.

Runs in the checkout. Dependencies end in /opt/env, which no run can write to or has to copy.
"""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any, Iterator

REPO = Path.cwd()
MODULES = Path("/opt/env/node_modules")
# Runners write their caches into node_modules, so the one that they see is writable, and holds links.
LINKS = Path("/workspace/node_modules")
FIXED_ON = Path("/tmp/fixed-on")
KEPT_IN_RUNS = ("/workspace/", "/opt/env/")
GONE_IN_RUNS = ("/proc", "/sys", "/dev", "/tmp", "/task", "/out")
SOURCE_MAPS = ("*.js.map", "*.cjs.map", "*.mjs.map", "*.ts.map")


def manifest_of(folder: Path) -> dict[str, Any]:
    try:
        manifest = json.loads((folder / "package.json").read_text(encoding="utf-8-sig"))
    except (OSError, ValueError):
        return {}
    return manifest if isinstance(manifest, dict) else {}


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def packages_in(modules: Path) -> Iterator[Path]:
    for package in sorted([*modules.glob("[!@.]*"), *modules.glob("@*/*")]):
        if not package.is_symlink():
            yield package
            yield from packages_in(package / "node_modules")


def take_over_modules() -> None:
    """From a set-up script that ran npm itself. A workspace's link must still lead into the checkout."""
    own = REPO / "node_modules"
    if own.is_dir() and not own.is_symlink():
        for link in filter(Path.is_symlink, [*own.glob("*"), *own.glob("@*/*")]):
            target = link.resolve()
            if own not in target.parents:
                link.unlink()
                link.symlink_to(target)
        if not MODULES.exists():
            shutil.move(str(own), MODULES)
    remove(own)
    MODULES.mkdir(exist_ok=True)


def keep_one_build(entry: str | None) -> None:
    for source_map in [path for pattern in SOURCE_MAPS for path in REPO.rglob(pattern)]:
        if not any(part.startswith(("test", "fixture", "__")) for part in source_map.relative_to(REPO).parts):
            remove(source_map)
    if not entry:
        return
    if not (REPO / entry).is_file():
        sys.exit(f"`settings.entry` in meta.json is {entry}, which the source does not have.")
    manifest = {key: value for key, value in manifest_of(REPO).items() if key not in ("module", "browser")}
    manifest["main"] = f"./{entry}"
    if exports := manifest.get("exports"):
        paths = (
            {key: value for key, value in exports.items() if key[0] == "."} if type(exports) is dict else {}
        )
        manifest["exports"] = {**paths, ".": f"./{entry}"}
    (REPO / "package.json").write_text(json.dumps(manifest, indent=2, ensure_ascii=False) + "\n", "utf-8")


def point_imports_at_checkout(names: set[str]) -> None:
    """A dependency may itself depend on the package, and would bring a release that holds the fix."""
    copies = [each for each in packages_in(MODULES) if manifest_of(each).get("name") in names]
    own = [MODULES / name for name in names if not (MODULES / name).is_symlink()]
    # The innermost first, so that nothing is done through a link.
    for path in sorted({*copies, *own}, reverse=True):
        remove(path)
        path.parent.mkdir(exist_ok=True)
        path.symlink_to(REPO)
    LINKS.mkdir()
    for entry in MODULES.iterdir():
        (LINKS / entry.name).symlink_to(entry)
    (REPO / "node_modules").symlink_to(LINKS)


def search(names: list[str]) -> list[Path]:
    def any_of(test: str, values: list[str]) -> list[str]:
        return ["(", *[word for value in values for word in ("-o", test, value)][1:], ")"]

    find = ["find", "/", *any_of("-path", list(GONE_IN_RUNS)), "-prune", "-o", *any_of("-name", names)]
    printed = subprocess.run([*find, "-print0"], capture_output=True, check=False).stdout
    found = [Path(os.fsdecode(path)) for path in printed.split(b"\0") if path]
    if REPO not in found:
        sys.exit("Cannot search for other copies of the package: `find` does not work here.")
    return found


def put_out_of_reach(names: set[str]) -> None:
    """Other copies, such as npm's own, and clones or bundles that set-up left."""
    bundles = [path.name for path in Path("/task").glob("*.bundle")]
    hidden = []
    for path in search([REPO.name, "HEAD", *bundles, *(name.rpartition("/")[2] for name in names)]):
        is_clone = path.name == "HEAD" and (path.parent / "objects").is_dir()
        is_leak = is_clone or path.name in bundles or manifest_of(path).get("name") in names
        leak = path.parent if is_clone else path
        is_own = (
            REPO in (leak.resolve(), *leak.resolve().parents) and "node_modules" not in leak.resolve().parts
        )
        if is_leak and not is_own:
            if str(leak).startswith(KEPT_IN_RUNS):
                remove(leak)
            else:
                hidden.append(str(leak))
    Path("/out/hide").write_text("".join(f"{path}\n" for path in hidden))


def main() -> None:
    plan = json.loads(Path("/tmp/tools/plan.json").read_text())
    names = {name for name in (manifest_of(REPO).get("name"), plan["release_of"]) if isinstance(name, str)}
    names = {name for name in names if name and not name.startswith((".", "/")) and "/." not in name}
    take_over_modules()
    keep_one_build(plan["entry"])
    point_imports_at_checkout(names)
    put_out_of_reach(names)
    manifests = [manifest_of(each) for each in packages_in(MODULES)]
    facts = {
        "repo": str(REPO),
        "program": "/opt/env/bin/node",
        "import_roots": ["."],
        "other_modules": [],
        "installed": sorted({f"{each.get('name')}@{each.get('version')}" for each in manifests if each}),
        "fixed_on": FIXED_ON.read_text().strip() if FIXED_ON.exists() else None,
    }
    Path("/out/facts.json").write_text(json.dumps(facts))


if __name__ == "__main__":
    main()
