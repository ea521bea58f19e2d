"""Count a result once however often it is given, and never merge the results of two runs."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from pathlib import Path

from vulnmark.errors import VulnmarkError
from vulnmark.files import read_json
from vulnmark.report.load.outcomes import RepairOutcome, ReviewOutcome, grouped, mapping
from vulnmark.review.results.outputs import manifest_path


def distinct_attempts(outcomes: Sequence[RepairOutcome]) -> list[RepairOutcome]:
    """Each attempt once. Files with no timestamp may be equal by chance, so they are never copies."""
    distinct: dict[object, RepairOutcome] = {}
    for outcome in outcomes:
        distinct.setdefault(outcome.fingerprint if outcome.timestamp else outcome.path, outcome)
    return list(distinct.values())


@dataclass(eq=False)
class _Run:
    started: object
    answers: dict[object, ReviewOutcome] = field(default_factory=dict)

    def may_be(self, other: "_Run") -> bool:
        """A rerun replaces errors, so only completed answers can show that two runs differ."""
        if self.started and other.started and self.started != other.started:
            return False
        return not any(
            ours.completed and theirs.completed and ours.fingerprint != theirs.fingerprint
            for key, ours in self.answers.items()
            if (theirs := other.answers.get(key))
        )


def distinct_answers(outcomes: Sequence[ReviewOutcome]) -> list[ReviewOutcome]:
    """A timed record is unique. Others can be equal by chance, as when two runs both answer "None".

    So an untimed record is a copy only if nothing else tells its run from the first one's.
    """
    if len({outcome.fingerprint for outcome in outcomes}) == len(outcomes):
        return list(outcomes)
    holders: dict[tuple[int, str], list[_Run]] = {}
    distinct = []
    for run in _runs(outcomes):
        records = [(each, (each.fingerprint, each.id)) for each in run.answers.values()]
        overlapping = {other for _, content in records for other in holders.get(content, ())}
        originals = set(filter(run.may_be, overlapping))
        for outcome, content in records:
            held = holders.setdefault(content, [])
            if not held or (not outcome.timed and originals.isdisjoint(held)):
                distinct.append(outcome)
                held.append(run)
    return distinct


def _runs(outcomes: Sequence[ReviewOutcome]) -> Iterator[_Run]:
    """A file may be several joined. A model's second answer to a case belongs to the second run."""
    for path, records in grouped(outcomes, attrgetter("path")).items():
        started = _start_time(path)
        runs: list[_Run] = []
        met: Counter[object] = Counter()
        for record in records:
            key = (record.model, record.question, record.repeat)
            if met[key] == len(runs):
                runs.append(_Run(started))
            runs[met[key]].answers[key] = record
            met[key] += 1
        yield from runs


def _start_time(path: Path) -> object:
    try:
        return mapping(read_json(manifest_path(path))).get("created_at")
    except VulnmarkError:
        return None
