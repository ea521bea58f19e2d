"""The YAML file that describes an agent program. The bundled programs are files of the same form."""

import re
from collections.abc import Iterator
from dataclasses import astuple, dataclass, field, fields
from pathlib import Path
from typing import Any, get_args

import yaml

from vulnmark.errors import VulnmarkError, nearest
from vulnmark.files import read_bytes, read_text
from vulnmark.limits import AGENT_FILES, AGENT_FILES_BYTES, MIB
from vulnmark.models.routing import WireProtocol
from vulnmark.sandbox.contract import digest_of
from vulnmark.tasks.secret_files import is_secret_file
from vulnmark.yaml_reader import read_yaml

FORMAT_VERSION = 1
BUNDLED = {path.stem: path for path in sorted(Path(__file__).parent.glob("*.yml"))}
SYSTEM_PROMPT_VARIABLE = "VULNMARK_SYSTEM_PROMPT_FILE"

_REQUIRED = ("name", "protocol", "run")
_NOT_SOURCE = ("__pycache__", "node_modules", "venv")
_PROTOCOL_SPELLINGS = {"chatcompletions": "chat"}


@dataclass(frozen=True)
class Program:
    name: str
    protocol: WireProtocol
    run: str
    """Bash, started in the repository, in the task's environment."""
    install: str = ""
    """Bash, run once, with network."""
    version: str = ""
    files: tuple[tuple[str, bytes], ...] = field(default=(), repr=False)
    """The user's own, by their path from the YAML file."""

    @property
    def digest(self) -> str:
        """Of what the file says, however it is laid out."""
        return digest_of(astuple(self))[:12]

    @property
    def takes_system_prompt(self) -> bool:
        return SYSTEM_PROMPT_VARIABLE in self.run


def read_program(path: Path) -> Program:
    text, document = read_text(path), read_yaml(path)
    if not isinstance(document, dict):
        raise VulnmarkError(f"{path}:1: not an agent, which is a YAML mapping with {', '.join(_REQUIRED)}.")
    root = next(
        each for each in yaml.compose_all(text, yaml.CSafeLoader) if isinstance(each, yaml.MappingNode)
    )
    lines = {key.value: key.start_mark.line + 1 for key, _ in root.value}
    given: dict[str, Any] = {}
    for typed, value in document.items():
        key = typed.strip().lower().replace("-", "_")
        try:
            if key in given:
                raise ValueError(f"the key {key} appears twice, in different spellings.")
            given[key] = _files(path.parent, value) if key == "files" else _checked(key, value)
        except (ValueError, VulnmarkError) as error:
            raise VulnmarkError(f"{path}:{lines.get(typed, 1)}: {error}") from None
    if missing := [key for key in _REQUIRED if key not in given]:
        raise VulnmarkError(f"{path}:{root.start_mark.line + 1}: an agent needs {' and '.join(missing)}.")
    given.pop("format_version", None)
    return Program(**given)


def _files(folder: Path, named: object) -> tuple[tuple[str, bytes], ...]:
    """Hidden and secret files stay out, since the model can read all of these."""
    names, found = named if isinstance(named, list) else [named] * (named is not None), {}
    for name in names:
        top = folder / str(name).strip()
        if not (top.exists() and top.resolve().is_relative_to(folder.resolve())):
            raise ValueError(f"files: there is no {name} in the folder of this file.")
        for path in _plain_files(top.resolve()):
            relative = path.relative_to(folder.resolve()).as_posix()
            if not (is_secret_file(relative) or path.name.startswith(".")):
                found[relative] = read_bytes(path, AGENT_FILES_BYTES)
            elif path == top.resolve():
                raise ValueError(f"files: {name} may hold a secret, so it cannot go into a sandbox.")
            if sum(map(len, found.values())) > AGENT_FILES_BYTES or len(found) > AGENT_FILES:
                raise ValueError(
                    f"files: over the limit of {AGENT_FILES:,} files or {AGENT_FILES_BYTES // MIB} MiB."
                )
    return tuple(sorted(found.items()))


def _plain_files(path: Path) -> Iterator[Path]:
    if path.is_file():
        yield path
    for child in path.iterdir() if path.is_dir() else ():
        if not (child.is_symlink() or child.name.startswith(".") or child.name in _NOT_SOURCE):
            yield from _plain_files(child)


def _checked(key: str, value: object) -> str:
    known = [each.name for each in fields(Program)]
    if key not in (*known, "format_version"):
        raise ValueError(f"unknown key {key}.{nearest(key, known) or ' The keys are ' + ', '.join(known)}")
    if key in ("install", "run") and isinstance(value, list) and all(isinstance(each, str) for each in value):
        raise ValueError(f"{key} takes a shell command, not a list. For several lines, write `{key}: |`.")
    if not isinstance(value, str | None) or "\0" in (value or ""):
        raise ValueError(f"{key} takes text. Quote it if it starts with {{ or [, or holds ': '.")
    text = "\n".join(line.rstrip() for line in (value or "").strip().split("\n"))
    if key in _REQUIRED and not text:
        raise ValueError(f"{key} is empty.")
    if key in ("name", "version") and not (len(text) <= 60 and text.isprintable()):
        raise ValueError(f"{key} takes one line of up to 60 characters.")
    if key == "format_version" and text != str(FORMAT_VERSION):
        raise ValueError(f"format_version {text} needs a newer vulnmark.")
    return _protocol(text) if key == "protocol" else text


def _protocol(typed: str) -> str:
    known, name = get_args(WireProtocol), re.sub(r"[\s/_-]", "", typed.lower())
    if (name := _PROTOCOL_SPELLINGS.get(name, name)) not in known:
        raise ValueError(f"protocol takes {', '.join(known)}, not {typed!r}.{nearest(name, known)}")
    return name
