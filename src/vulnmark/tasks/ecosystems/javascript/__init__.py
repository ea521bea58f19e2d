"""JavaScript: releases from npm, run on Node, and tested by the project's own runner."""

from vulnmark.tasks.ecosystems.contract import Ecosystem
from vulnmark.tasks.ecosystems.javascript import cheats, drafting, npm, outline, probes, recipe, runs, suites

JAVASCRIPT = Ecosystem("JavaScript", npm, recipe, runs, outline, probes, cheats, suites, drafting)
