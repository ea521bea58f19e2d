"""Answers that secure-code-bench paid for, which a run over its result file can grade again."""

from pathlib import Path
from typing import Any

from vulnmark.models.messages import Settings
from vulnmark.review.plan import answer_key, prompt_key
from vulnmark.review.results.records import read_lines
from vulnmark.runs.contestants import Contestant

_CALL = {"route": "secure-code-bench"}


def vouches_for_records(manifest: dict[str, Any], output: Path) -> bool:
    """That tool writes the manifest last, so a killed run leaves the one from the run before."""
    return bool(manifest["output"]["record_count"] == sum(1 for _ in read_lines(output)))


def inherited_fields(record: dict[str, Any], settings: Settings) -> dict[str, Any]:
    """What one of its records lacks to be a saved answer. Nothing if it holds no answer."""
    prompt = record.get("prompt")
    if "answer_key" in record or not (isinstance(prompt, str) and record.get("response")):
        return {}
    contestant = Contestant.of(str(record.get("model")), settings)
    return {
        "answer_key": answer_key(contestant, str(record.get("case_id")), 1, prompt_key(prompt)),
        "call": _CALL,
    }
