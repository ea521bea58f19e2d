"""What changed between two sets of results, or between two contestants."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter
from statistics import fmean

from vulnmark.errors import UsageError, VulnmarkError
from vulnmark.report.load.outcomes import TRACKS, Outcome, Results, Track, grouped
from vulnmark.report.stats.ranking import Coverage, coverage, total
from vulnmark.report.stats.rates import Cost, ScoreSheet, per, spending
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


def changes_between(old: Results, new: Results, names: Sequence[str] | None = None) -> list[Change]:
    """Each contestant of `old` against the same identity in `new`, or else the two that `names` gives."""
    for results, name in zip((old, new), names or (), strict=False):
        if not any(_find(results, track, name) for track in TRACKS):
            known = sorted({label for track in TRACKS for label in results.entries[track]})
            raise UsageError(f"No contestant is called {name}. There are: {', '.join(known)}")
    found: list[Change] = []
    for track in TRACKS:
        before, after = _sides(old, track), _sides(new, track)
        pairs: dict[str, str | None]
        if names:
            first = _find(old, track, names[0])
            pairs = {first: _find(new, track, names[1])} if first else {}
        else:
            labels = {entry.identity: label for label, entry in new.entries[track].items()}
            pairs = {label: labels.get(entry.identity) for label, entry in old.entries[track].items()}
        found += [
            _change(track, before[first], after[second] if second else _Side(None, [], Coverage()))
            for first, second in sorted(pairs.items())
        ]
    if not found:
        raise VulnmarkError("The old results are empty, so there is nothing to compare with.")
    return list(_decided(found))


def cautions(changes: Sequence[Change], new: Results, names: Sequence[str] | None) -> Iterator[str]:
    for track in () if names else TRACKS:
        if added := sorted(new.entries[track].keys() - {each.new for each in changes if each.track == track}):
            yield (
                f"The old {track} results lack {listed(added)}, or have other settings. "
                "To compare two different contestants, name them with --contestants."
            )
    for each in (change for change in changes if change.regraded):
        yield f"{each.title}: {counted(each.regraded, 'shared case')} had another judge, rubric or task."


def _sides(results: Results, track: Track) -> dict[str, _Side]:
    held = by_contestant(results.entries[track], results.of(track))
    return {
        label: _Side(label, held[label], total(parts.values()))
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
    return Change(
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
