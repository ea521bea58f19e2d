"""Lay out each leaderboard, with the sentences that say how far it can be trusted."""

from collections.abc import Iterator, Mapping, Sequence
from operator import attrgetter

from vulnmark.report import wording
from vulnmark.report.load.outcomes import Track, grouped
from vulnmark.report.render.tables import Column, Leaderboard, Row, Table, Value
from vulnmark.report.stats.ranking import Standing
from vulnmark.report.stats.rates import Comparison
from vulnmark.report.stats.review_summary import Detection, ReviewSummary
from vulnmark.report.stats.track import TrackSummary

MEASURES = {"review": "Pass rate", "repair": "Solve rate"}
ALSO_IN_DETAIL = ("Detected", "False alarms")
"""Columns that a table of their own gives in full."""


def leaderboards(key: Track, track: TrackSummary) -> Iterator[Leaderboard]:
    parts = [("", track.leaderboard, track.comparisons, getattr(track, "detection", {}))]
    if isinstance(track, ReviewSummary) and track.boards:
        parts = [(each.name, each.leaderboard, each.comparisons, each.detection) for each in track.boards]
    shown = {each.model for _, standings, _, _ in parts for each in standings}
    # A contestant may have planned only suites that nobody has answered yet.
    absent = [each for each in track.leaderboard if each.model not in shown]
    for name, standings, comparisons, detection in parts:
        title = f"{key.capitalize()} leaderboard" + f": {name}" * bool(name)
        table = standings_table(key, title, standings, detection)
        notes = list(_notes([*standings, *absent]))
        yield Leaderboard(name, table, standings, notes, list(_conclusions(standings, comparisons)))


def standings_table(
    key: Track, title: str, standings: Sequence[Standing], detection: Mapping[str, Detection]
) -> Table:
    """A column that would say nothing is left out."""
    found = [detection.get(each.model) for each in standings]
    optional: dict[str, Sequence[Value]] = {
        "On shared cases": [each.shared for each in standings],
        "Detected": [each.detected if each else None for each in found],
        "False alarms": [each.false_alarms if each else None for each in found],
        "Blocked": [each.blocked or None for each in standings],
    }
    values: dict[str, Sequence[Value]] = {
        "Rank": ["baseline" if each.baseline else each.rank or "unranked" for each in standings],
        MEASURES[key]: [each.passed for each in standings],
        **{name: cells for name, cells in optional.items() if any(cells)},
        "Done": [f"{each.done:,} of {each.planned:,}" for each in standings],
    }
    if "Blocked" in values:
        values["Blocked"] = [each.blocked for each in standings]
    rows = [
        Row(each.model, [*cells, each.cost]) for each, *cells in zip(standings, *values.values(), strict=True)
    ]
    return Table("leaderboard", title, [*map(Column, values), Column("Cost", wording.cost)], rows)


def unranked_note(standings: Sequence[Standing]) -> str:
    reasons = [f"{each.model} ({each.unranked})" for each in standings if each.unranked and not each.baseline]
    return f"Unranked: {'; '.join(reasons)}." if reasons else ""


def _notes(standings: Sequence[Standing]) -> Iterator[str]:
    yield from filter(None, [unranked_note(standings)])
    if any(each.shared for each in standings):
        yield "They did not all complete the same cases, so they are ranked on the cases that they share."


def _conclusions(standings: Sequence[Standing], comparisons: Sequence[Comparison]) -> Iterator[str]:
    """Each against the next one down and, if it does not beat that, the first that it does beat."""
    measured = {each.model for each in standings if not each.unranked}
    compared = (each for each in comparisons if each.first in measured and each.second in measured)
    for model, rivals in grouped(compared, attrgetter("first")).items():
        beaten = [each.sentence for each in rivals if each.better == model]
        yield from dict.fromkeys([rivals[0].sentence, *beaten[:1]])
