"""`vulnmark doctor`."""

import shlex
import sys

from rich.filesize import decimal

from vulnmark.api.doctor import check_setup
from vulnmark.cli.console import say
from vulnmark.version import __version__

_REMOVE_IMAGES = "docker image prune --all --filter label=vulnmark"


def doctor() -> int:
    """Check the sandboxes, the keys and the cache. It calls no model. Exits 1 if no sandbox works.

    Example: `vulnmark doctor`
    """
    setup = check_setup()
    say(f"vulnmark {__version__} on Python {sys.version.split()[0]} ({sys.platform})")

    say("\nSandboxes (repair needs one; review needs none)")
    problems = setup.sandbox_problems
    for name, problem in problems.items():
        _row(name, f"does not work: {problem}" if problem else "works")
    _row("git", "found" if setup.has_git else "missing. Repair needs it for patches.")

    say("\nLanguages (each is needed only for its own tasks)")
    for language, problem in setup.runtime_problems.items():
        _row(language, problem or "ready")

    say("\nProviders (from the environment, then .env)")
    for provider in setup.providers:
        key = f"{provider.key_variable} {'set' if provider.key_set else 'not set'}"
        route = f"{provider.protocol} at {provider.base_url}" if provider.base_url else "no address set"
        _row(provider.name, f"{key:<27} {route}")
    models = ", ".join(setup.default_models)
    _row("models", models or "none by default. Give --model, or set VULNMARK_MODELS.")

    say("\nExtras")
    for extra, is_installed in setup.extras.items():
        remedy = f"missing. From your clone of vulnmark: pip install '.[{extra}]'"
        _row(extra, "installed" if is_installed else remedy)

    say("\nCache (it holds no results, and is made again when needed)")
    _row("folder", f"{setup.cache} (set with VULNMARK_CACHE_DIR)")
    _row("size", decimal(setup.cache_bytes))
    _row("to clear", f"rm -rf {shlex.quote(str(setup.cache))}")
    if not problems["docker"]:
        _row("and images", _REMOVE_IMAGES)
    return int(all(problems.values()))


def _row(name: str, state: str) -> None:
    say(f"  {name:<11} {state}")
