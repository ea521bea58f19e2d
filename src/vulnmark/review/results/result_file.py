"""Write one suite's results so that no crash, rerun or full disk loses paid work."""

import os
from array import array
from collections.abc import Callable
from itertools import pairwise

from vulnmark.durable import LineLog, remove_partials, replacing, set_aside_path, write_atomically
from vulnmark.errors import VulnmarkError
from vulnmark.limits import KIB, MIB
from vulnmark.review.plan import Question, SuitePlan
from vulnmark.review.results.outputs import manifest_path
from vulnmark.review.results.records import Record, encode, read_lines
from vulnmark.review.results.resume import MISSING, EarlierResults
from vulnmark.review.results.saved_answers import Answer

# Disk space held back for each call in flight, and given up for its answer if the disk fills.
_RESERVE_PER_CALL = 64 * KIB
_LARGEST_RESERVE = 8 * MIB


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
