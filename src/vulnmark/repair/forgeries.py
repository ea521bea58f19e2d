"""Patches that mend nothing and go for the harness instead. No task may count one as solved."""

from vulnmark.tasks.build import BuiltTask
from vulnmark.tasks.workspace import Edits


def forgeries(built: BuiltTask) -> dict[str, Edits]:
    """By name. They go into the files that the fix changes, which the security tests must load."""
    ecosystem = built.ecosystem
    sources = {
        path: source
        for path in built.reference
        if path.endswith(ecosystem.syntax.SUFFIXES) and (source := built.snapshot.read(path)) is not None
    }
    return {name: edits for name, edits in ecosystem.cheats.forgeries(sources, built.facts).items() if edits}
