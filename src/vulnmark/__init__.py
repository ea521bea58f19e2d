"""Measure whether an LLM can find real vulnerabilities, and whether it can fix them.

The names in `__all__` are the public API. Every module of this package is private.
"""

from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from vulnmark.api.public import *  # noqa: F403
    from vulnmark.version import __version__ as __version__
else:

    def __getattr__(name: str) -> object:
        """Imported on first use, since the command line starts through this module too."""
        if name == "__version__":
            return import_module("vulnmark.version").__version__
        names = vars(import_module("vulnmark.api.public")).items()
        public = {key: value for key, value in names if key[0] != "_" and not isinstance(value, ModuleType)}
        public["__all__"] = sorted([*public, "__version__"])
        if name not in public:
            raise AttributeError(f"module 'vulnmark' has no attribute {name!r}")
        return public[name]
