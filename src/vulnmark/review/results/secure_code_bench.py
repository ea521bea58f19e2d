"""Answers that secure-code-bench paid for, which a run over its result file can grade again."""

from typing import Any

from vulnmark.errors import VulnmarkError
from vulnmark.files import read_json
from vulnmark.models.messages import Settings
from vulnmark.review.plan import SuitePlan, prompt_key
from vulnmark.review.results.outputs import manifest_path
from vulnmark.review.results.records import read_lines

_CALL = {"route": "secure-code-bench"}


def can_inherit(plan: SuitePlan) -> bool:
    """Its records name no settings, so its manifest must vouch that they are this run's."""
    try:
        manifest = read_json(manifest_path(plan.output))
        options = manifest["options"]
        return bool(
            "format_version" not in manifest
            and plan.options.settings == Settings(options["temperature"], options["max_tokens"])
            # That tool writes the manifest last, so a killed run leaves the one from the run before.
            and manifest["output"]["record_count"] == sum(1 for _ in read_lines(plan.output))
        )
    except (VulnmarkError, LookupError, TypeError):
        return False


def inherited_fields(record: dict[str, Any], plan: SuitePlan, case_index: int | None) -> dict[str, Any]:
    """What `record` lacks to be a saved answer, or nothing if it answers no prompt of this suite."""
    prompt, response = record.get("prompt"), record.get("response")
    if case_index is None or "answer_key" in record or not isinstance(prompt, str):
        return {}
    if not response or prompt_key(prompt) != plan.prompt_keys[case_index]:
        return {}
    return {"answer_key": plan.answer_key(str(record.get("model")), case_index, 1), "call": _CALL}
