"""What works on this machine."""

import shutil
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from vulnmark.models.routing import ProviderStatus, configured_models, describe_providers
from vulnmark.sandbox.bubblewrap.sandbox import bubblewrap_problem
from vulnmark.sandbox.docker.client import docker_problem
from vulnmark.sandbox.local import cache_bytes, cache_folder
from vulnmark.tasks.ecosystems.registry import ECOSYSTEMS

_EXTRAS = {"report": ("altair", "jinja2", "vl_convert"), "cluster": ("distributed",)}


@dataclass(frozen=True)
class Setup:
    sandbox_problems: dict[str, str | None]
    """By sandbox, why it does not work. None if it does."""
    runtime_problems: dict[str, str | None]
    """By language, what its tasks lack here."""
    has_git: bool
    providers: list[ProviderStatus]
    default_models: list[str]
    extras: dict[str, bool]
    cache: Path
    cache_bytes: int


def check_setup() -> Setup:
    """Do what `vulnmark doctor` does."""
    return Setup(
        sandbox_problems={"bubblewrap": bubblewrap_problem(), "docker": docker_problem()},
        runtime_problems={each.language: each.builds.runtime_problem() for each in ECOSYSTEMS.values()},
        has_git=bool(shutil.which("git")),
        providers=describe_providers(),
        default_models=configured_models(),
        extras={extra: all(map(find_spec, modules)) for extra, modules in _EXTRAS.items()},
        cache=cache_folder(),
        cache_bytes=cache_bytes(),
    )
