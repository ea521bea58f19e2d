"""Write one suite's results so that no crash, rerun or full disk loses paid work."""

import json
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
        remove_partials(
            plan.output.parent, [plan.output.name, manifest_path(plan.output).name, self._saved.path.name]
        )
        self._set_aside(notify)
        self._saved.take_over()
        if not self.earlier.resuming or plan.options.fresh:
            self._saved.compact()
        if self.earlier.dropped or self.earlier.retried or self.earlier.updates:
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
            self.earlier.tallies[question.contestant.identity].add(
                question.case_index, record["status"], record["passed"], record["acceptance"]["reason"]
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
        if (not self.earlier.resuming or self._plan.options.fresh) and self._saved.path.exists():
            write_atomically(aside.with_name(self._saved.path.name), self._saved.path.read_bytes())

    def _rewrite(self) -> None:
        """Keep the records that this run leaves alone, and then its own, in slot order."""
        earlier = self.earlier
        with replacing(self._path) as new, self._path.open("rb") as old:

            def copy(offset: int) -> int:
                if offset == MISSING:
                    return MISSING
                old.seek(offset)
                line, start = old.readline().strip(), new.tell()
                if update := earlier.updates.get(offset):
                    line = encode(json.loads(line) | update)
                new.write(line + b"\n")
                return start

            moved = array("q", map(copy, earlier.left_alone)), array("q", map(copy, earlier.offsets))
        (earlier.left_alone, earlier.offsets), earlier.updates = moved, {}
