"""The ecosystems, by language. Nothing else imports from their folders."""

from vulnmark.errors import VulnmarkError
from vulnmark.tasks.ecosystems.contract import Ecosystem, Syntax
from vulnmark.tasks.ecosystems.javascript import JAVASCRIPT
from vulnmark.tasks.ecosystems.python import PYTHON
from vulnmark.tasks.meta import TaskMeta

ECOSYSTEMS = {each.language.lower(): each for each in (PYTHON, JAVASCRIPT)}


def ecosystem_of(meta: TaskMeta) -> Ecosystem:
    if ecosystem := ECOSYSTEMS.get(meta.language.lower()):
        return ecosystem
    raise VulnmarkError(f"`language` in meta.json is {meta.language}, and must be {' or '.join(ECOSYSTEMS)}.")


def ecosystem_for(path: str) -> Ecosystem | None:
    """The one in whose language the file is written."""
    return next((each for each in ECOSYSTEMS.values() if path.lower().endswith(each.syntax.SUFFIXES)), None)


def syntax_of(path: str) -> Syntax | None:
    """Who can outline the file, if anyone can."""
    ecosystem = ecosystem_for(path)
    return ecosystem.syntax if ecosystem else None
