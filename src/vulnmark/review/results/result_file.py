"""One suite's result file: what earlier runs left in it, and adding to it without losing paid work."""

import os
from array import array
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any

from vulnmark.durable import LineLog, remove_partials, replacing, set_aside_path, write_atomically
from vulnmark.errors import VulnmarkError
from vulnmark.limits import KIB, MIB
from vulnmark.review.plan import Question, SuitePlan
from vulnmark.review.results.outputs import manifest_path
from vulnmark.review.results.records import Line, Record, UnreadableLine, encode, parse_line, read_lines
from vulnmark.review.results.saved_answers import Answer, SavedAnswers
from vulnmark.review.results.secure_code_bench import can_inherit, inherited_fields
from vulnmark.runs.tally import Tally

# Disk space held back for each call in flight, and given up for its answer if the disk fills.
_RESERVE_PER_CALL = 64 * KIB
_LARGEST_RESERVE = 8 * MIB


MISSING = -1


class EarlierResults:
    """Sorts the output's lines into finished, to be tried again, and foreign to this run. It only reads."""

    def __init__(self, plan: SuitePlan) -> None:
        self._plan = plan
        self.offsets = array("q", [MISSING]) * plan.size
        """Where each slot's record starts in the output."""
        self.tallies = {model: Tally(plan.size // len(plan.models)) for model in plan.models}
        self.saved = SavedAnswers(plan.output)
        self.dropped: set[int] = set()
        """Offsets of the lines that this run will not write again."""
        self.dropped_models: set[str] = set()
        """Models with answers among those lines, which this run does not name."""
        self.retried = 0
        self.first_damage: str | None = None
        """File, place and cause of the first line that is not a record."""
        # Deleting the result file is the other way to ask for a fresh start.
        self.resuming = plan.output.exists() and not plan.options.fresh
        self._inherits = self.resuming and can_inherit(plan)
        if self.resuming:
            self.saved.index_own_file()
            case_indexes = {case.id: index for index, case in enumerate(plan.cases)}
            for line in read_lines(plan.output):
                self._sort(line, case_indexes)
        elif plan.output.exists():
            self.dropped = {line.offset for line in read_lines(plan.output)}

    @property
    def missing(self) -> int:
        return self.offsets.count(MISSING)

    def open_questions(self, model: str) -> Iterator[Question]:
        return (
            question for question in self._plan.questions(model) if self.offsets[question.slot] == MISSING
        )

    def _sort(self, line: Line, case_indexes: dict[str, int]) -> None:
        try:
            record = parse_line(line, self._plan.output)
        except UnreadableLine as error:
            self.first_damage = self.first_damage or str(error)
            record = {}
        question = self._question_of(record, case_indexes)
        if question and record.get("status") == "completed" and isinstance(record.get("passed"), bool):
            self.offsets[question.slot] = line.offset
            self.tallies[question.model].add("completed", record["passed"])
            verdict = record.get("verdict")
            self.saved.release(
                record["answer_key"], str(verdict.get("key")) if isinstance(verdict, dict) else None
            )
            return
        case_index = case_indexes.get(str(record.get("case_id")))
        supplied = inherited_fields(record, self._plan, case_index) if self._inherits else None
        self.saved.index(record, self._plan.output, line.offset, supplied)
        if question:
            self.retried += 1
            return
        self.dropped.add(line.offset)
        if (supplied or record.get("call")) and record.get("model") not in self._plan.models:
            self.dropped_models.add(str(record.get("model")))

    def _question_of(self, record: dict[str, Any], case_indexes: dict[str, int]) -> Question | None:
        """The open question that would ask and grade exactly as `record` was asked and graded."""
        plan = self._plan
        model, repeat = record.get("model"), record.get("repeat")
        case_index = case_indexes.get(str(record.get("case_id")))
        if case_index is None or model not in plan.models or repeat not in range(1, plan.options.repeats + 1):
            return None
        question = plan.question(str(model), case_index, int(record["repeat"]))
        matches = (
            self.offsets[question.slot] == MISSING
            and record.get("grading_key") == plan.grading_keys[case_index]
            and record.get("answer_key") == plan.answer_key(question.model, case_index, question.repeat)
        )
        return question if matches else None


class ResultFile:
    """Each step leaves the files in a state from which the next run can go on."""

    def __init__(self, plan: SuitePlan, notify: Callable[[str], None]) -> None:
        self.earlier = EarlierResults(plan)
        self.failure: VulnmarkError | None = None
        """Once set, no new call should start."""
        self._plan = plan
        self._path = plan.output
        self._saved = self.earlier.saved
        self._reserve = plan.output.with_name(f".{plan.output.name}.reserve")
        for path in (plan.output, manifest_path(plan.output), self._saved.path):
            remove_partials(path)
        self._set_aside(notify)
        self._saved.take_over()
        if self.earlier.dropped or self.earlier.retried:
            self._rewrite()
        self._log = LineLog(plan.output)

    def reserve_space(self) -> None:
        if calls := min(self._plan.options.workers, self.earlier.missing):
            try:
                # Random, since a file system that compresses would store zeros in no space.
                self._reserve.write_bytes(os.urandom(min((calls + 1) * _RESERVE_PER_CALL, _LARGEST_RESERVE)))
            except OSError as error:
                raise VulnmarkError(f"Cannot write beside {self._path}: {error.strerror}") from error

    def save(self, answer: Answer) -> None:
        try:
            self._saved.save(answer)
        except VulnmarkError as error:
            self.fail(error)
            self._saved.save(answer)

    def add(self, question: Question, record: Record, answer: Answer | None) -> None:
        """`answer` is the paid part of `record`, and was saved before it was graded."""
        if not self.failure:
            try:
                self.earlier.offsets[question.slot] = self._log.append(encode(record))
            except VulnmarkError as error:
                self.fail(error)
        if not self.failure:
            self.earlier.tallies[question.model].add(
                record["status"], record["passed"], record["acceptance"]["reason"]
            )
            if answer:
                self._saved.release(answer.answer_key, answer.verdict_key)
        elif answer and answer.judge_calls:
            self.save(answer)

    def fail(self, error: VulnmarkError) -> None:
        self.failure = self.failure or error
        self._reserve.unlink(missing_ok=True)

    def close(self) -> None:
        self._reserve.unlink(missing_ok=True)
        self._saved.close()
        self._log.close()
        if self.failure:
            return
        self._saved.compact()
        written = (offset for offset in self.earlier.offsets if offset != MISSING)
        if any(first > second for first, second in pairwise(written)):
            self._rewrite()

    def _set_aside(self, notify: Callable[[str], None]) -> None:
        dropped = self.earlier.dropped
        aside = set_aside_path(self._path)
        if self.earlier.first_damage:
            notify(f"A damaged line is set aside, and its case is done again: {self.earlier.first_damage}")
        if dropped:
            with replacing(aside) as file:
                file.writelines(line.content for line in read_lines(self._path) if line.offset in dropped)
            if manifest_path(self._path).exists():
                write_atomically(manifest_path(aside), manifest_path(self._path).read_bytes())
            notify(f"Moved {len(dropped)} earlier record(s) to {aside}")
        if models := self.earlier.dropped_models:
            notify(
                f"A result file holds the models of one command. To have {', '.join(sorted(models))} in it "
                "too, name every model with a -m of its own. Saved answers are not asked for again."
            )
        if not self.earlier.resuming and self._saved.path.exists():
            aside.parent.mkdir(parents=True, exist_ok=True)
            self._saved.path.replace(aside.with_name(self._saved.path.name))

    def _rewrite(self) -> None:
        """Keep the records that have a slot, in slot order."""
        moved = array("q")
        with replacing(self._path) as new, self._path.open("rb") as old:
            size = 0
            for offset in self.earlier.offsets:
                moved.append(MISSING if offset == MISSING else size)
                if offset != MISSING:
                    old.seek(offset)
                    size += new.write(old.readline().strip() + b"\n")
        self.earlier.offsets = moved
