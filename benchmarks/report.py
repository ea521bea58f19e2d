"""Reporting on a large review run, with made-up answers."""

import sys

from benchmarks.harness import VULNMARK, Bench, Benchmark, Row, Usage, measure
from tests.report.made_up import NAMES, judged_pairs, stated, write_answers

_MODELS = 10
_ANSWERS_PER_PAIR = 4
_CODE_LINES = 30
_PARSE_ONLY = "import json\nfor line in open('results.jsonl', 'rb'): json.loads(line)"


def _spelled(usage: Usage) -> str:
    return f"{usage.wall_s:.1f} s ({usage.cpu_s:.1f} s of CPU), {usage.peak_mb:.0f} MB"


def large_report(bench: Bench) -> Row:
    pairs = bench.scaled(2_500)
    records = _MODELS * pairs * _ANSWERS_PER_PAIR
    answers = judged_pairs(NAMES[:_MODELS], pairs, code_lines=_CODE_LINES)
    planned = {"cases": 2 * pairs, "repeats": 1}
    stamped = (each | stated(each["model"]) | {"planned": planned} for each in answers)
    results = write_answers(bench.folder / "results.jsonl", stamped)
    # The first start writes bytecode, which is not what is being measured.
    measure([*VULNMARK, "report", "--help"], bench.folder)
    text = measure([*VULNMARK, "report", results], bench.folder)
    if f"Total records: {records}\n" not in (bench.folder / "output.log").read_text():
        sys.exit("vulnmark did not count every record, so its time means nothing.")
    empty_cache = {"VULNMARK_CACHE_DIR": str(bench.folder / "cache")}
    page = measure([*VULNMARK, "report", results, "--html", "report.html"], bench.folder, empty_cache)
    floor = measure([sys.executable, "-c", _PARSE_ONLY], bench.folder)
    return Row(
        work=f"Report on {records:,} judged review records ({results.stat().st_size / 1e6:.0f} MB)",
        vulnmark=f"{_spelled(text)}; with the page: {_spelled(page)}",
        others=f"parsing the JSON alone: {floor.wall_s:.1f} s",
        target="under 10 s and 500 MB",
        met=all(usage.wall_s < 10 and usage.peak_mb < 500 for usage in (text, page)),
    )


ROWS: dict[str, Benchmark] = {"report": large_report}
