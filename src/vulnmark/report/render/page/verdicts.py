"""All that the sentences at the top can need, whoever is shown. The page only picks from it."""

from collections.abc import Mapping, Sequence
from typing import Any

from vulnmark.report import wording
from vulnmark.report.render.leaderboards import NOT_RECALLED
from vulnmark.report.render.page.layout import Board
from vulnmark.report.stats.ranking import Standing
from vulnmark.report.stats.rates import Comparison, Rate
from vulnmark.report.stats.summary import Report


def verdict_data(report: Report, board: Board, numbers: Mapping[str, int]) -> dict[str, Any]:
    """`numbers` has each contestant's place in the page's list."""
    leaderboard = board.leaderboard
    beyond = _column(board, NOT_RECALLED)
    efforts = report.repair.effort if report.repair and board.track == "repair" else {}
    prices = {
        each.model: price
        for each in leaderboard.standings
        if each.model in efforts and (price := efforts[each.model].cost_per_solve_usd) is not None
    }
    ranked = [each.model for each in leaderboard.standings if each.rank]
    return {
        "id": board.id,
        "verb": "solved" if board.track == "repair" else "passed",
        "entries": [
            {
                "who": numbers[each.model],
                **_standing(each),
                "cost": f"{wording.dollars(prices[each.model])} a solve"
                if each.model in prices
                else _spending(each),
                "memory": _memory(beyond.get(each.model)),
            }
            for each in leaderboard.standings
        ],
        "cheapest": [
            numbers[each] for each in sorted(filter(prices.__contains__, ranked), key=prices.__getitem__)
        ],
        "pairs": _pairs(leaderboard.comparisons, board.compared, numbers),
        "pairsBeyondMemory": _pairs(leaderboard.comparisons_beyond_memory, board.compared, numbers),
    }


def _column(board: Board, title: str) -> dict[str, object]:
    table = board.leaderboard.table
    places = [place for place, column in enumerate(table.columns) if column.title == title]
    return {row.model: row.values[place] for row in table.rows for place in places}


def _standing(standing: Standing) -> dict[str, Any]:
    """With the rate that it is ranked by."""
    rate = standing.shared or standing.passed
    return {
        "rank": standing.rank,
        "baseline": standing.baseline,
        "unranked": standing.unranked,
        "rate": wording.percent(rate.rate) if rate.total else None,
        "onShared": bool(standing.shared),
        "evidence": f"{wording.fraction(rate)}, 95% interval {wording.interval(rate)}",
        "plot": {"rate": rate.rate, "low": rate.low, "high": rate.high},
    }


def _spending(standing: Standing) -> str:
    cost = standing.cost
    return wording.cost(cost) + " in all" * (cost.total_usd is not None or bool(cost.known_usd))


def _memory(beyond: object) -> str:
    if isinstance(beyond, Rate):
        return f"{wording.percent(beyond.rate)} on flaws that it does not recall ({wording.evidence(beyond)})"
    return "It recalls every flaw that was measured" if beyond == "no flaw left" else "Not measured"


def _pairs(
    comparisons: Sequence[Comparison], compared: Sequence[str], numbers: Mapping[str, int]
) -> list[dict[str, Any]]:
    return [
        {
            "who": [numbers[each.first], numbers[each.second]],
            "better": None if each.better is None else numbers[each.better],
            "sentence": wording.one_line(each.sentence),
        }
        for each in comparisons
        if each.first in compared and each.second in compared
    ]
