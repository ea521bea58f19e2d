"""The YAML file that describes an agent program. The bundled programs are files of the same form."""

import re
from dataclasses import astuple, dataclass, fields
from pathlib import Path
from typing import cast, get_args

import yaml

from vulnmark.errors import VulnmarkError, nearest
from vulnmark.files import read_text
from vulnmark.models.routing import WireProtocol
from vulnmark.sandbox.contract import digest_of
from vulnmark.yaml_reader import read_yaml

FORMAT_VERSION = 1
BUNDLED = {path.stem: path for path in sorted(Path(__file__).parent.glob("*.yml"))}
SYSTEM_PROMPT_VARIABLE = "VULNMARK_SYSTEM_PROMPT_FILE"

_REQUIRED = ("name", "protocol", "run")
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
    root = next(each for each in yaml.compose_all(text, yaml.CSafeLoader) if each.value)
    lines = {key.value: key.start_mark.line + 1 for key, _ in root.value}
    given: dict[str, str] = {}
    for typed, value in document.items():
        key = typed.strip().lower().replace("-", "_")
        try:
            if key in given:
                raise ValueError(f"the key {key} appears twice, in different spellings.")
            given[key] = _checked(key, value)
        except ValueError as error:
            raise VulnmarkError(f"{path}:{lines.get(typed, 1)}: {error}") from None
    if missing := [key for key in _REQUIRED if key not in given]:
        raise VulnmarkError(f"{path}:{root.start_mark.line + 1}: an agent needs {' and '.join(missing)}.")
    protocol = cast(WireProtocol, given["protocol"])
    return Program(given["name"], protocol, given["run"], given.get("install", ""), given.get("version", ""))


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
