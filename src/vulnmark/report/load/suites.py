"""Tell versions of one suite from suites that only share a name. Any edit changes a suite's digest."""

from collections.abc import Iterable
from dataclasses import dataclass
from operator import attrgetter

from vulnmark.report.load.outcomes import ReviewOutcome, Suite, SuitePlan, grouped


@dataclass(eq=False)
class _Versions:
    suites: list[Suite]
    answers: list[ReviewOutcome]
    size: int
    """The most cases that a run planned."""

    def is_same_suite(self, other: "_Versions") -> bool:
        """They share a case, or fit together as one run does that was resumed after an edit."""
        if self._overlaps(other, "question"):
            return True
        cases = {each.id for each in self.answers + other.answers}
        return len(cases) <= max(self.size, other.size) and not self._overlaps(other, "identity", "id")

    def _overlaps(self, other: "_Versions", *fields: str) -> bool:
        key = attrgetter(*fields)
        return not set(map(key, self.answers)).isdisjoint(map(key, other.answers))


def label_suites(answers: list[ReviewOutcome], plans: Iterable[SuitePlan]) -> dict[Suite, str]:
    """Each suite's label, which also becomes the `group` of its answers."""
    held, planned = grouped(answers, attrgetter("suite")), grouped(plans, attrgetter("suite"))
    labels = {suite: suite.name for suite in sorted({*held, *planned})}
    for name, namesakes in grouped(labels, attrgetter("name")).items():
        distinct: list[_Versions] = []
        for suite in sorted(namesakes, key=lambda each: each not in held):
            ours = _Versions(
                [suite], held.get(suite, []), max((each.cases for each in planned.get(suite, [])), default=0)
            )
            kin = [each for each in distinct if each.is_same_suite(ours)]
            for other in kin if ours.answers else kin[:1]:
                distinct.remove(other)
                ours = _Versions(
                    other.suites + ours.suites, other.answers + ours.answers, max(other.size, ours.size)
                )
            distinct.append(ours)
        for versions in distinct if len(distinct) > 1 else ():
            label = f"{name} ({max(versions.suites).digest[:8] or 'no digest'})"
            labels.update(dict.fromkeys(versions.suites, label))
            for answer in versions.answers:
                answer.group = label
                # A cluster that was named after the suite belongs to it alone.
                if answer.cluster.endswith(f"\n{answer.pair_id or answer.id}"):
                    answer.cluster = f"{answer.cluster}\n{label}"
    return labels
