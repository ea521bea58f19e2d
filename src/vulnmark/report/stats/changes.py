"""What changed between two sets of results, or between two contestants."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter, itemgetter
from statistics import fmean

from vulnmark.errors import UsageError, VulnmarkError
from vulnmark.report.load.outcomes import TRACKS, Outcome, Results, Track, grouped
from vulnmark.report.stats.memory import Recall, flaws_not_recalled, recall_by_model, without_memory
from vulnmark.report.stats.methods import set_names
from vulnmark.report.stats.ranking import Coverage, coverage, total
from vulnmark.report.stats.rates import Cost, Rate, ScoreSheet, per, spending
from vulnmark.report.stats.statistics import SIGNIFICANCE, holm
from vulnmark.report.stats.track import by_contestant
from vulnmark.report.wording import counted, listed, percent, probability
from vulnmark.runs.tally import ENOUGH_COMPLETED


@dataclass(frozen=True)
class Flip:
    """A case whose share of passing tries changed."""

    id: str
    group: str
    old: float
    new: float


@dataclass(frozen=True)
class LimitedChange:
    """The paired test again, on the flaws that neither side recalled. It fails no comparison."""

    shared: int
    clusters: int
    old_rate: float
    new_rate: float
    p_value: float


@dataclass(frozen=True)
class RecallChange:
    """A side is None if its model was not asked."""

    who: str
    old: Rate | None
    new: Rate | None


@dataclass(frozen=True, kw_only=True)
class Change:
    """One contestant on one track, over the cases that both sides completed."""

    track: Track
    old: str
    new: str | None
    """None if the new results lack the contestant."""
    shared: int
    clusters: int
    old_rate: float | None
    new_rate: float | None
    p_value: float | None
    adjusted_p_value: float | None = None
    direction: str | None = None
    """`fell` or `rose`. None when the data cannot tell."""
    old_cost: Cost
    new_cost: Cost
    cost_change_usd: float | None
    """For one try at each shared case."""
    flipped: list[Flip]
    regraded: int
    """How many shared cases were not graded alike on the two sides."""
    too_little: str | None
    """Why the coverage is too low to pass."""
    not_recalled: LimitedChange | None
    """None if either model was not measured, or no flaw is left."""

    @property
    def who(self) -> str:
        return self.old if self.new in (None, self.old) else f"{self.old} to {self.new}"

    @property
    def title(self) -> str:
        return f"{self.track.capitalize()}, {self.who}"

    def failures(self) -> Iterator[str]:
        if self.direction == "fell":
            rates = f"from {percent(self.old_rate)} to {percent(self.new_rate)}"
            yield f"{self.title}: the rate fell {rates} (corrected p {probability(self.adjusted_p_value)})."
        if self.too_little:
            yield f"{self.title}: too little to compare, since {self.too_little}."


@dataclass(frozen=True)
class _Side:
    label: str | None
    outcomes: Sequence[Outcome]
    covered: Coverage
    not_recalled: set[str]


def changes_between(old: Results, new: Results, names: Sequence[str] | None = None) -> list[Change]:
    """Each contestant of `old` against the same identity in `new`, or else the two that `names` gives."""
    for results, name in zip((old, new), names or (), strict=False):
        if not any(_find(results, track, name) for track in TRACKS):
            known = sorted({label for track in TRACKS for label in results.entries[track]})
            raise UsageError(f"No contestant is called {name}. There are: {', '.join(known)}")
    old_recall, new_recall = recall_by_model(old), recall_by_model(new)
    old, new = without_memory(old), without_memory(new)
    found: list[Change] = []
    for track in TRACKS:
        before, after = _sides(old, track, old_recall), _sides(new, track, new_recall)
        pairs: dict[str, str | None]
        if names:
            first = _find(old, track, names[0])
            pairs = {first: _find(new, track, names[1])} if first else {}
        else:
            labels = {entry.identity: label for label, entry in new.entries[track].items()}
            pairs = {label: labels.get(entry.identity) for label, entry in old.entries[track].items()}
        found += [
            _change(track, before[first], after[second] if second else _Side(None, [], Coverage(), set()))
            for first, second in sorted(pairs.items())
        ]
    if not found and not old_recall:
        raise VulnmarkError("The old results are empty, so there is nothing to compare with.")
    return list(_decided(found))


def sets_compared(old: Results, new: Results) -> dict[Track, dict[str, list[str]]]:
    """For each track that names any, the task sets of the two sides."""
    sides = {track: {"old": set_names(old, track), "new": set_names(new, track)} for track in TRACKS}
    return {track: each for track, each in sides.items() if any(each.values())}


def recall_changes(old: Results, new: Results, names: Sequence[str] | None = None) -> list[RecallChange]:
    """Each model's recall on the two sides, or that of the two contestants that `names` gives."""
    before, after = recall_by_model(old), recall_by_model(new)
    if names:
        first, second = (
            next(
                each.entries[track][label].model_key
                for track in TRACKS
                if (label := _find(each, track, name))
            )
            for each, name in zip((old, new), names, strict=True)
        )
        pairs = [(" to ".join(dict.fromkeys(names)), before.get(first), after.get(second))]
    else:
        pairs = [(each.model_id, before.get(key), after.get(key)) for key, each in (before | after).items()]
    return [
        RecallChange(who, ours.rate if ours else None, theirs.rate if theirs else None)
        for who, ours, theirs in sorted(pairs, key=itemgetter(0))
        if ours or theirs
    ]


def cautions(changes: Sequence[Change], new: Results, names: Sequence[str] | None) -> Iterator[str]:
    if not changes:
        yield "The old results hold only memory cases, so no rate was compared."
    new = without_memory(new)
    for track in () if names else TRACKS:
        if added := sorted(new.entries[track].keys() - {each.new for each in changes if each.track == track}):
            yield (
                f"The old {track} results lack {listed(added)}, or have other settings. "
                "To compare two different contestants, name them with --contestants."
            )
    for each in (change for change in changes if change.regraded):
        yield f"{each.title}: {counted(each.regraded, 'shared case')} had another judge, rubric or task."


def _sides(results: Results, track: Track, recall: Mapping[str, Recall]) -> dict[str, _Side]:
    flaws = flaws_not_recalled(results.entries[track], recall)
    held = by_contestant(results.entries[track], results.of(track))
    return {
        label: _Side(label, held[label], total(parts.values()), flaws.get(label, set()))
        for label, parts in coverage(results, track).items()
    }


def _find(results: Results, track: Track, name: str) -> str | None:
    """The label that `name` is, or else that of the only contestant with this name or model."""
    entries = results.entries[track]
    if (name := name.strip()) in entries:
        return name
    meant = [
        label for label, each in entries.items() if name in (each.contestant.name, each.contestant.model)
    ]
    if len(meant) > 1:
        raise UsageError(f"{name} could be any of: {', '.join(meant)}")
    return meant[0] if meant else None


def _change(track: Track, old: _Side, new: _Side) -> Change:
    before, after = (
        grouped((each for each in side.outcomes if each.completed), attrgetter("question"))
        for side in (old, new)
    )
    shared = [(tries, after[question]) for question, tries in before.items() if question in after]
    test = ScoreSheet([old.outcomes, new.outcomes]).compare(0, 1) if shared else None
    scores = [Flip(ours[0].id, ours[0].group, _score(ours), _score(theirs)) for ours, theirs in shared]
    old_cost, new_cost = (
        per([per([each.cost_usd for each in pair[side]], len(pair[side])) for pair in shared], 1)
        for side in (0, 1)
    )
    left = [[each for each in side.outcomes if each.task_id in side.not_recalled] for side in (old, new)]
    limited = ScoreSheet(left).compare(0, 1) if all(left) else None
    return Change(
        not_recalled=LimitedChange(*limited) if limited else None,
        track=track,
        old=str(old.label),
        new=new.label,
        shared=len(shared),
        clusters=test.clusters if test else 0,
        old_rate=test.first_rate if test else None,
        new_rate=test.second_rate if test else None,
        p_value=test.p_value if test else None,
        old_cost=spending(old.outcomes),
        new_cost=spending(new.outcomes),
        cost_change_usd=None if not shared or old_cost is None or new_cost is None else new_cost - old_cost,
        flipped=sorted(
            (each for each in scores if each.old != each.new), key=lambda each: each.new - each.old
        ),
        regraded=sum(_grading(ours) != _grading(theirs) for ours, theirs in shared),
        too_little=_too_little(old, new, len(shared), len(before)),
    )


def _score(tries: Sequence[Outcome]) -> float:
    return fmean(each.passed for each in tries)


def _grading(tries: Sequence[Outcome]) -> set[str | None]:
    return {each.grading for each in tries}


def _too_little(old: _Side, new: _Side, shared: int, cases: int) -> str | None:
    if new.label is None:
        return "it is missing from the new results"
    for name, side in {"new": new, "old": old}.items():
        if side.covered.shortfall:
            return f"the {name} results have {side.covered.shortfall}"
    if shared / cases < ENOUGH_COMPLETED:
        return f"the new results share {shared:,} of the {counted(cases, 'old case')}"
    return None


def _decided(changes: Sequence[Change]) -> Iterator[Change]:
    """With Holm's correction, so that a gate over many contestants does not fail by chance."""
    adjusted = iter(holm([each.p_value for each in changes if each.p_value is not None]))
    for each in changes:
        if each.p_value is not None:
            each = replace(each, adjusted_p_value=(p_value := next(adjusted)))
            if p_value < SIGNIFICANCE:
                each = replace(
                    each, direction="fell" if (each.new_rate or 0) < (each.old_rate or 0) else "rose"
                )
        yield each
