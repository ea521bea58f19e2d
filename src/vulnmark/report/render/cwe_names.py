"""What a CWE's number stands for."""

from functools import cache
from pathlib import Path

import yaml

from vulnmark.files import read_text


@cache
def _names() -> dict[str, str]:
    table = yaml.load(read_text(Path(__file__).with_suffix(".yml")), yaml.CSafeLoader)
    return {f"CWE-{number}": name for number, name in table.items()}


def cwe_name(cwe: str) -> str:
    """Empty for anything but a known CWE."""
    return _names().get(cwe, "")


def with_name(cwe: str) -> str:
    return f"{cwe} {cwe_name(cwe)}".rstrip()
