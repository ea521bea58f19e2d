"""What a run of either track prints: its tallies, its cost, and its forecast."""

from collections.abc import Collection, Iterator, Sequence

from vulnmark.cli.console import say, warn
from vulnmark.runs.forecast import Forecast
from vulnmark.runs.tally import Tally

_REASON_SHOWN = 300
_PASSING_ERRORS = ("model_error", "blocked", "judge_error", "sandbox_error", "agent_error")


def error_lines(tally: Tally) -> Iterator[str]:
    for status, reason in tally.first_errors.items():
        yield f"  {tally.statuses[status]} {status}: {' '.join(reason[:_REASON_SHOWN].split())}"
    if not tally.is_enough:
        yield f"  Only {tally.completed} of {tally.planned} done, so this rate is unranked."


def show_errors(tally: Tally) -> None:
    for line in error_lines(tally):
        say(line)


def show_what_is_left(
    tallies: Collection[Tally], spent_usd: float, is_out_of_budget: bool, fresh: str = ""
) -> None:
    """`fresh` is the flag that was given to start again, which a resuming command must not have."""
    again = "run the same command" + f" without {fresh}" * bool(fresh)
    if spent_usd:
        say(f"Spent ${spent_usd:.4f} on calls whose price is known.")
    if any(tally.statuses[status] for tally in tallies for status in _PASSING_ERRORS):
        say(f"Errors do not count in a rate. To try only those again, {again}.")
    if is_out_of_budget and (left := sum(tally.not_started for tally in tallies)):
        warn(f"Stopped at --max-cost with {left} to do. To resume, {again}.")


def rough_cost(forecast: Forecast) -> str:
    cost = forecast.cost_usd
    if not cost:
        return "price unknown" if cost is None else "free"
    return f"about ${cost:,.{2 if cost >= 0.1 else 4}f}"


def exit_code(failures: Sequence[str]) -> int:
    for failure in failures:
        warn(failure)
    return int(bool(failures))
