"""The manifest: what was run, on what, and how far it got."""

import json
import shlex
import subprocess
from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict
from datetime import UTC, datetime
from typing import Any, Literal

from vulnmark.durable import write_atomically
from vulnmark.review.grading.judge import DEFAULT_JUDGE_MODEL
from vulnmark.review.plan import SuitePlan
from vulnmark.review.results.outputs import manifest_path
from vulnmark.review.suite.code_files import real_path
from vulnmark.runs.tally import Tally
from vulnmark.version import __version__

FORMAT_VERSION = 1

State = Literal["running", "finished", "out_of_budget", "interrupted", "failed"]

_ROUTING = {
    "openai_prefix": "first-party-with-openrouter-fallback",
    "anthropic_prefix": "first-party-with-openrouter-fallback",
    "slash_ids": "openrouter",
    "openrouter_latest_aliases": "prefixed-with-tilde-on-request",
}
_GIT_SECONDS = 10


def write_manifest(plan: SuitePlan, git: dict[str, Any], tallies: Iterable[Tally], state: State) -> None:
    statuses = sum((tally.statuses for tally in tallies), Counter[str]())
    manifest = {
        "format_version": FORMAT_VERSION,
        "vulnmark_version": __version__,
        "created_at": datetime.now(UTC).isoformat(),
        "state": state,
        "models": plan.models,
        "judge": {"enabled": bool(plan.options.judge_model), "model": plan.options.judge_model},
        "kev_generation": plan.suite.metadata.get("kev_generation") or {},
        "suite": _suite(plan),
        "options": _options(plan),
        "routing": _ROUTING,
        "git": git,
        "output": {
            "path": str(plan.output),
            "manifest_path": str(manifest_path(plan.output)),
            "format": "jsonl",
            "record_count": statuses.total(),
            "record_count_expected": plan.size,
            "status_counts": statuses,
        },
    }
    write_atomically(manifest_path(plan.output), json.dumps(manifest, indent=2, sort_keys=True) + "\n")


def git_state() -> dict[str, Any]:
    """Of the working directory."""
    command = shlex.split("git --no-optional-locks -c core.fsmonitor=false status --porcelain=v2 --branch")
    try:
        status = subprocess.run(command, capture_output=True, timeout=_GIT_SECONDS, check=True).stdout
    except (OSError, subprocess.SubprocessError):
        status = b""
    lines = status.decode(errors="replace").splitlines()
    headers = dict(line[2:].split(" ", 1) for line in lines if line.startswith("# "))
    commit, branch = headers.get("branch.oid"), headers.get("branch.head")
    return {
        "commit": None if commit == "(initial)" else commit,
        "branch": None if branch == "(detached)" else branch,
        "dirty": len(lines) > len(headers),
    }


def _suite(plan: SuitePlan) -> dict[str, Any]:
    cases = plan.suite.cases
    return {
        "name": plan.suite.name,
        "path": str(real_path(plan.path)),
        "sha256": plan.sha256,
        "code_files": plan.code_hashes,
        "case_count": len(cases),
        "selected_case_count": len(plan.cases),
        "metadata": plan.suite.metadata,
        "rubric_quality_counts": Counter(
            str(case.metadata.get("rubric_quality") or "unspecified") for case in cases
        ),
    }


def _options(plan: SuitePlan) -> dict[str, Any]:
    options = plan.options
    as_given = ("retries", "timeout", "max_cost", "limit", "repeats", "workers")
    return {
        **asdict(options.settings),
        **{name: getattr(options, name) for name in as_given},
        "provider_concurrency": options.policy.provider_concurrency or "auto",
        "judge": bool(options.judge_model),
        "judge_model": options.judge_model or DEFAULT_JUDGE_MODEL,
    }
