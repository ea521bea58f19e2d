"""The one rule for files that may hold keys. Suites, agents, exports and drafted tasks all go by it."""

import re
import shlex
from collections.abc import Iterable
from fnmatch import fnmatchcase

_ENV_FILES = ("*.env", "*.envrc", ".env.*")
# Not *.pem or *.key: in a repository those are nearly always the fixtures of its tests.
_FILES = (
    *_ENV_FILES,
    *(".netrc", "_netrc", ".pypirc", ".npmrc", ".pgpass", ".git-credentials", ".dockercfg", ".s3cfg"),
    *("id_rsa", "id_dsa", "id_ecdsa", "id_ed25519"),
)
_PATHS = ("*/.aws/*", "*/.azure/*", "*/.ssh/*", "*/.gnupg/*", "*/.kube/*", "*/.docker/config.json")
_SHORTEST_VALUE = 6

_FIND = [*(("-iname", each) for each in _FILES), *(("-ipath", each) for each in _PATHS)]
# Deleting them at the start of a run would not do, since a run can see what its workspace is copied from.
WITHHOLD_SCRIPT = f"""
mkdir -p /out/withheld
find /workspace \\( {" -o ".join(map(shlex.join, _FIND))} \\) -print0 >/tmp/secret-files
while IFS= read -r -d '' found; do
  [ -f "$found" ] && real=$(readlink -f "$found") && [[ $real = /workspace/* ]] || continue
  mkdir -p "/out/withheld${{real%/*}}"
  mv "$real" "/out/withheld$real"
done </tmp/secret-files
chmod -R u+rwX,go+rX /out/withheld
"""
"""Ends a build: moves secret files, and what links of such names lead to, where no run sees them."""


def is_env_file(name: str) -> bool:
    return any(fnmatchcase(name.lower(), pattern) for pattern in _ENV_FILES)


def is_secret_file(path: str) -> bool:
    name, rooted = path.lower().rpartition("/")[2], f"/{path.lower()}"
    return any(fnmatchcase(name, each) for each in _FILES) or any(
        fnmatchcase(rooted, each) for each in _PATHS
    )


def mask_values(text: str, secret_files: Iterable[bytes]) -> str:
    """`text` without the values that these files set, or the passwords in their addresses."""
    values = set()
    for line in b"\n".join(secret_files).decode(errors="replace").splitlines():
        value = re.sub(r"^[^=]*=|\s+#.*", "", line).strip().strip("\"'")
        values |= {value, *re.findall(r"://[^:/]*:([^@]*)@", value), *re.findall(r"password\s+(\S+)", value)}
    for value in sorted(values, key=len, reverse=True):
        if len(value) >= _SHORTEST_VALUE:
            text = text.replace(value, "[withheld]")
    return text
