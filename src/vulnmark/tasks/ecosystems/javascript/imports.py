"""What a file loads. By patterns, since parsing a large project takes seconds."""

import posixpath
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import Any

SCRIPT_SUFFIXES = (".js", ".cjs", ".mjs", ".jsx", ".ts", ".cts", ".mts", ".tsx")

_SPECIFIER = re.compile(
    r"""(?:\b(?:require(?:\.resolve)?|import|proxyquire|[mM]ock\w*)\s*\(|\bfrom|^\s*import)\s*['"`]([^'"`\n]+)['"`]""",
    re.MULTILINE,
)
_PACKAGE = re.compile(r"(?:@[\w.~-]+/)?\w[\w.~-]*(?=/|$)")


def specifiers_in(source: bytes) -> list[str]:
    return _SPECIFIER.findall(source.decode(errors="replace"))


def package_of(specifier: str) -> str | None:
    return found[0] if (found := _PACKAGE.match(specifier)) else None


def targets_of(exports: Any, conditions: Collection[str] | None = None) -> Iterator[str]:
    """The paths in a part of package.json, in order. With `conditions`, only those that meet them."""
    if isinstance(exports, str):
        yield exports
    for key, value in exports.items() if isinstance(exports, dict) else ():
        if conditions is None or key in conditions:
            yield from targets_of(value, conditions)
    for value in exports if isinstance(exports, list) else ():
        yield from targets_of(value, conditions)


class Project:
    def __init__(
        self, paths: Collection[str], read: Callable[[str], bytes | None], manifest: Mapping[str, Any]
    ) -> None:
        self._paths, self._read, self._name = paths, read, manifest.get("name")
        exports = manifest.get("exports")
        named = [
            *targets_of(exports, (".", "node", "require", "default")),
            *targets_of(exports, (".", "node", "import", "default")),
            *targets_of(manifest.get("main")),
            "index",
        ]
        self.entry = next(filter(None, map(self.file_at, named)), None)
        """What `require` of the package loads, or else `import`."""

    def file_at(self, path: str) -> str | None:
        path = posixpath.normpath(path)
        # TypeScript names a file by what it compiles to.
        stems = (path, posixpath.normpath(f"{path}/index"), path.removesuffix(".js"))
        forms = (path, *(stem + suffix for stem in stems for suffix in SCRIPT_SUFFIXES))
        return next((form for form in forms if form in self._paths), None)

    def imported_by(self, path: str) -> set[str]:
        found = set()
        for specifier in specifiers_in(self._read(path) or b""):
            if specifier.startswith("."):
                target = posixpath.normpath(posixpath.join(posixpath.dirname(path), specifier))
            elif self._name and package_of(specifier) == self._name:
                target = posixpath.normpath(f".{specifier.removeprefix(self._name)}")
            else:
                continue
            found.add(self.entry if target == "." else self.file_at(target))
        return set(filter(None, found))

    def reached_from(self, paths: Iterable[str | None]) -> set[str]:
        reached, new = set[str](), set(filter(None, paths))
        while new:
            reached |= new
            new = {each for path in new for each in self.imported_by(path)} - reached
        return reached
