"""Which attempts a benchmark holds, and which of them are yet to be made. Nothing here builds or calls."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from itertools import product
from pathlib import Path

from vulnmark.agents.baselines import BASELINE_AGENTS
from vulnmark.agents.transcript import has_paid_turns, was_begun_with
from vulnmark.files import StrPath
from vulnmark.models.ledger import CallPolicy
from vulnmark.repair.results import RepairResult, load_result, result_path, transcript_path
from vulnmark.runs.forecast import REPLY_TOKENS, Forecast
from vulnmark.runs.options import RunOptions, as_list, check_count, one_of
from vulnmark.runs.tally import Tally
from vulnmark.sandbox.contract import digest_of
from vulnmark.tasks.task import PROMPT_TYPES, PromptType, Task

TOKENS_ADDED_PER_TURN = 2000


@dataclass(frozen=True, kw_only=True)
class RepairOptions(RunOptions):
    workers: int = 20
    prompt_types: Sequence[PromptType] = PROMPT_TYPES
    max_turns: int = 20
    results_dir: StrPath = "results"
    clean: bool = False
    """Set this selection's results aside and start again."""

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("max-turns", self.max_turns)
        named = [one_of("prompt-type", each, PROMPT_TYPES) for each in as_list(self.prompt_types)]
        object.__setattr__(self, "prompt_types", list(dict.fromkeys(named)) or PROMPT_TYPES)

    @cached_property
    def policy(self) -> CallPolicy:
        return replace(super().policy, starting_concurrency=1)


@dataclass(frozen=True)
class Attempt:
    """One model, on one task, with one prompt, once."""

    task: Task
    model: str
    prompt_type: PromptType
    repeat: int
    prompt: str
    options: RepairOptions
    path: Path

    @property
    def settings(self) -> dict[str, object]:
        if self.model in BASELINE_AGENTS:
            return {}
        return {**asdict(self.options.settings), "max_turns": self.options.max_turns}

    @property
    def resume_key(self) -> str:
        """Stands for all that the model is shown and set to."""
        meta = self.task.meta
        source = (
            meta.repo.vulnerable_sha if meta.repo else None,
            meta.releases.vulnerable.sha256 if meta.releases else None,
        )
        return digest_of(source, self.prompt, self.settings)

    def __str__(self) -> str:
        return f"{self.model} :: {self.task.id} {self.prompt_type}" + (
            f" #{self.repeat}" if self.repeat > 1 else ""
        )


@dataclass
class RepairPlan:
    options: RepairOptions
    models: list[str]
    attempts: list[Attempt]
    to_do: list[Attempt] = field(default_factory=list)
    tallies: dict[str, Tally] = field(default_factory=dict)
    """By model. At first, of the finished attempts alone."""

    def forecasts(self) -> list[Forecast]:
        """As if every turn were used, with no caching."""
        turns, forecasts = self.options.max_turns, {model: Forecast(model) for model in self.models}
        for attempt in self.to_do:
            if attempt.model not in BASELINE_AGENTS:
                forecasts[attempt.model].add(TOKENS_ADDED_PER_TURN * (turns + 1) // 2, REPLY_TOKENS, turns)
        return list(forecasts.values())


def plan_repair(
    tasks: Sequence[Task], models: Sequence[str], options: RepairOptions, notify: Callable[[str], None]
) -> RepairPlan:
    folder = Path(options.results_dir)
    choices = product(models, range(1, options.repeats + 1), options.prompt_types, tasks)
    attempts = [
        Attempt(
            task,
            model,
            kind,
            repeat,
            task.prompt(kind),
            options,
            result_path(folder, task.id, model, kind, repeat),
        )
        for model, repeat, kind, task in choices
    ]
    plan = RepairPlan(options, list(models), attempts)
    plan.tallies = {model: Tally(len(attempts) // len(models)) for model in models}
    remarks: dict[str, list[Attempt]] = defaultdict(list)
    for attempt in attempts:
        result = load_result(attempt.path) if attempt.path.exists() and not options.clean else None
        if result and result.status == "completed":
            plan.tallies[attempt.model].add(result.status, result.is_solved)
        else:
            plan.to_do.append(attempt)
        for remark in () if options.clean else _remarks_on(attempt, result):
            remarks[remark].append(attempt)
    for remark, about in remarks.items():
        notify(f"{len(about)} {remark.format(about[0])}")
    return plan


def _remarks_on(attempt: Attempt, result: RepairResult | None) -> Iterator[str]:
    """Each follows a number of attempts, and may have a place for the first of them."""
    if result is None or result.status != "completed":
        transcript = transcript_path(attempt.path)
        if has_paid_turns(transcript) and was_begun_with(transcript, attempt.resume_key):
            yield "unfinished attempt(s) go on from their last saved turn."
        elif has_paid_turns(transcript):
            yield (
                "unfinished attempt(s) were begun with other settings, prompt or source, "
                "and start again, such as {}."
            )
        return
    yield "attempt(s) are already finished."
    remedy = "Use --clean to make them again, or another --results-dir to keep both."
    if result.format_version is None:
        yield "of them were made by CVE-Bench's own agent, such as {}. " + remedy
        return
    if result.task_digest != attempt.task.digest:
        yield (
            "of them were graded with another version of the task, such as {}. "
            "`vulnmark repair grade` on the results folder regrades saved patches with no model call."
        )
    if (result.settings, result.prompt) != (attempt.settings, attempt.prompt):
        yield "of them were made with other settings or another prompt, such as {}. " + remedy
