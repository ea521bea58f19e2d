"""The computed report, from which every form of output takes its numbers."""

import json
from dataclasses import dataclass
from datetime import date
from typing import Any

from vulnmark.report.load.outcomes import Results
from vulnmark.report.stats.cautions import cautions
from vulnmark.report.stats.found_fixed import FoundAgainstFixed, found_against_fixed
from vulnmark.report.stats.repair_summary import RepairSummary, summarise_repair
from vulnmark.report.stats.review_summary import ReviewSummary, summarise_review
from vulnmark.report.stats.tallies import tally

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Report:
    results: Results
    cutoff: date | None
    review: ReviewSummary | None
    repair: RepairSummary | None
    found_against_fixed: dict[str, FoundAgainstFixed]
    tallies: dict[str, Any]
    """secure-code-bench's report over the review records."""
    warnings: list[str]


def build_report(results: Results, cutoff: date | None = None) -> Report:
    return Report(
        results=results,
        cutoff=cutoff,
        review=summarise_review(results.review, cutoff) if results.review else None,
        repair=summarise_repair(results.repair, cutoff) if results.repair else None,
        found_against_fixed=found_against_fixed(results),
        tallies=tally(results.review),
        warnings=[*results.warnings, *cautions(results)],
    )


def render_json(report: Report) -> str:
    document = {
        **report.tallies,
        "format_version": FORMAT_VERSION,
        "cutoff": report.cutoff and report.cutoff.isoformat(),
        "review": report.review,
        "repair": report.repair,
        "found_against_fixed": report.found_against_fixed,
        "warnings": report.warnings,
    }
    return json.dumps(document, indent=2, sort_keys=True, default=vars)
