"""Tell the code that a fix mends from the files that come with it, in any language."""

import re

from vulnmark.tasks.secret_files import is_secret_file

_ANY_FOLDER = r"(?:.*/)?"
_PATTERNS = {
    "a test": (
        r"(?:tests?|__tests__|__mocks__|__snapshots__|test[-_]?(?:data|suite)|unit[-_]?tests?|e2e|cypress)/.*",
        r"[^/]+[._-]tests?/.*|(?-i:[^/]*[a-z]Tests?/.*)",
        r"(?:tests?|conftest|test[_-][^/]+|[^/]+[._-](?:tests?|unittest))\.\w+|[^/]+\.(?:phpt|snap|t)",
        r"[^/]+(?:\.(?:spec|cy)\.[cm]?[jt]sx?|_spec\.(?:rb|lua|cr))",
        r"(?-i:[^/]*[a-z0-9](?:Tests?|TestCase|IT)\.(?:java|kt|scala|groovy|cs|php|swift|mm?|cpp))",
    ),
    "documentation": (
        r"(?!CMakeLists\.txt$)[^/]+\.(?:md|mdx|markdown|rst|txt|adoc|asciidoc|rdoc|pod|po|pot|[1-9])",
        r"(?:readme|change(?:s|log)|news|history|authors|contributors|thanks|licen[cs]e|copying|notice)",
        r"(?:changelog\.d|news\.d|newsfragments|\.changeset|release-?notes)/.*",
    ),
    "a lock file": (
        r"[^/]+(?:\.lock|\.lockb|\.lockfile|[.-]lock\.(?:json|ya?ml|hcl|toml))",
        r"npm-shrinkwrap\.json|go(?:\.work)?\.sum|Package\.resolved|pylock(?:\.\w+)?\.toml",
    ),
    "packaging": (
        r"package\.json|composer\.json|pyproject\.toml|setup\.cfg|Pipfile|Cargo\.toml|go\.mod|pom\.xml|Gemfile",
        r"[^/]+\.(?:gemspec|csproj)|build\.gradle(?:\.kts)?|VERSION|_+(?:version|about)_*\.py|\.git\w+",
        r"(?:requirements|constraints)[^/]*\.(?:txt|in)",
    ),
    "generated": (r"[^/]+\.(?:min\.(?:js|css)|(?:js|css)\.map)",),
}
# Deeper down, folders of these names are often a part of the program.
_AT_THE_TOP = {
    "a test": r"(?:specs?|fixtures)/.*",
    "documentation": r"(?:docs?|documentation|man)/.*",
    "packaging": r"setup\.py",
}
_KINDS = {
    kind: re.compile(
        f"{_ANY_FOLDER}(?:{'|'.join(_PATTERNS[kind])})|{_AT_THE_TOP.get(kind, '')}", re.IGNORECASE | re.DOTALL
    )
    for kind in ("a test", "a lock file", "packaging", "documentation", "generated")
}


def why_not_code(path: str) -> str | None:
    """What the file is instead, such as `a test`."""
    if is_secret_file(path):
        return "it may hold keys"
    return next((kind for kind, pattern in _KINDS.items() if pattern.fullmatch(path)), None)
