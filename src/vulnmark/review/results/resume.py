"""Work out what an earlier run left that this one can use. Nothing here writes."""

from array import array
from collections.abc import Iterator
from typing import Any

from vulnmark.review.plan import Question, SuitePlan
from vulnmark.review.results.records import Line, UnreadableLine, parse_line, read_lines
from vulnmark.review.results.saved_answers import SavedAnswers
from vulnmark.review.results.secure_code_bench import can_inherit, inherited_fields
from vulnmark.runs.tally import Tally

MISSING = -1


class EarlierResults:
    """Sorts the output's lines into finished, to be tried again, and foreign to this run."""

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
