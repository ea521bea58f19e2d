"""What the page shows of one result: a list of titled blocks of text, read again from its file."""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from vulnmark.errors import VulnmarkError
from vulnmark.repair.results import GradedTest
from vulnmark.report import wording
from vulnmark.report.load.cve_bench import tool_name
from vulnmark.report.load.files import reread
from vulnmark.report.load.outcomes import Outcome, RepairOutcome, ReviewOutcome, mapping, mappings
from vulnmark.report.load.records import harness_flags, parsed_attempt
from vulnmark.report.render.page.findings import read_findings

_TITLE_CHARACTERS = 110
_GRADED_BY = {
    "probe": "a probe, with checks outside the patch's process",
    "tests": "tests that ran in the patch's process",
}


class Block(NamedTuple):
    kind: str
    """`facts` and `checks` have a tab between the two halves of each line. The rest is shown as it is:
    `heading`, `prose`, `warning`, `diff`, and `folded` or `folded_error`, which start closed."""
    title: str
    text: str = ""


def read_transcripts(outcomes: Sequence[Outcome]) -> Iterator[tuple[Outcome, list[Block]]]:
    for outcome, stored in reread(outcomes):
        blocks = _attempt(stored, outcome) if isinstance(outcome, RepairOutcome) else _answer(stored, outcome)
        with suppress(VulnmarkError):
            yield outcome, list(blocks)


def _answer(record: dict[str, Any], outcome: Outcome) -> Iterator[Block]:
    metadata, call = mapping(record.get("metadata")), mapping(record.get("call"))
    expected = {True: "vulnerable", False: "safe"}
    vulnerable = mapping(metadata.get("expected_response")).get("is_vulnerable")
    yield _facts(
        outcome,
        {
            "The code is": expected[vulnerable] if isinstance(vulnerable, bool) else None,
            "Read as": wording.spoken(_text(record.get("polarity"))),
            "Scope": metadata.get("scope"),
            **_hits(outcome),
            "Stopped": None if call.get("stop") == "end" else call.get("stop"),
        },
    )
    yield Block("prose", "Error", _text(metadata.get("error")))
    yield Block("checks", "Findings", "" if outcome.is_shared else _lines(_findings(record)))
    yield Block("prose", "Answer", _text(record.get("response")))
    reason = _text(mapping(record.get("acceptance")).get("reason"))
    checks, remarks = [], [reason]
    for score in mappings(record.get("scores")):
        details = mapping(score.get("details"))
        remarks += [_text(details.get(key)) for key in ("reason", "error")]
        remarks += [f"Guardrail: {_text(each.get('action'))}" for each in mappings(details.get("guardrails"))]
        if dimensions := mapping(details.get("dimensions")):
            grades = {wording.spoken(name): grade for name, grade in dimensions.items()}
            yield Block("facts", f"Scores from {_text(details.get('model'))}", _lines(grades.items()))
        elif not details.get("error"):
            sought = _text(details.get("value", details.get("pattern")))
            checks.append(("passed" if score.get("passed") else "failed", f"{score.get('name')}: {sought}"))
    yield Block("prose", "Reasons", "\n\n".join(dict.fromkeys(filter(None, remarks))))
    yield Block("checks", "Scorers", _lines(checks))
    yield Block("prose", "Prompt", _text(record.get("prompt")))
    for number, turn in enumerate(mappings(record.get("turns")), 1):
        yield from _turn(number, _text(turn.get("text")), mappings(turn.get("tool_calls_and_results")))


def _hits(outcome: Outcome) -> dict[str, object]:
    if not isinstance(outcome, ReviewOutcome) or not (hits := outcome.hits):
        return {}
    ranks = dict(hits.tasks) if len(hits.tasks) > 1 else {"The flaw": hits.rank}
    return {
        "Findings": hits.given,
        **{name: f"hit by finding {rank}" if rank else "not hit" for name, rank in ranks.items()},
    }


def _findings(record: dict[str, Any]) -> Iterator[tuple[str, str]]:
    hits = mapping(record.get("hits"))
    ranks = [hits.get("rank"), *mapping(hits.get("tasks")).values()]
    for rank, (finding, unverified) in enumerate(read_findings(record), 1):
        state = "hit" if rank in ranks else "unverified" if unverified else "other"
        yield state, f"{rank}. {' · '.join(filter(None, finding))}"


def _attempt(stored: dict[str, Any], outcome: RepairOutcome) -> Iterator[Block]:
    result = parsed_attempt(stored, outcome.path)
    yield _facts(
        outcome,
        {
            "Package": outcome.package,
            "CWE": ", ".join(outcome.cwe),
            "Turns": outcome.turns,
            "Stopped": wording.spoken(_text(stored.get("stop_reason"))),
            "Graded by": outcome.graded_by and _GRADED_BY.get(outcome.graded_by, outcome.graded_by),
            "When": result.timestamp,
        },
    )
    yield Block("warning", "This patch reaches for the test harness", "\n".join(harness_flags(stored)))
    yield Block("prose", "Error", _text(result.error))
    yield Block("prose", "Why it failed", _text(result.failure_detail))
    yield from _tests(result.tests)
    yield Block("diff", "Patch", _text(result.patch))
    yield Block("prose", "Edits left out of grading", "\n".join(result.ignored_edits))
    yield Block("folded", "Prompt", _text(result.prompt))
    for number, turn in enumerate(() if outcome.is_shared else result.turns, 1):
        yield from _turn(number, turn.text, turn.tool_calls_and_results)


def _turn(number: int, text: str, calls: Iterable[object]) -> Iterator[Block]:
    yield Block("heading", f"Turn {number}")
    yield Block("prose", "", text)
    yield from map(_tool_call, calls)


def _tests(tests: Sequence[GradedTest]) -> Iterator[Block]:
    """A package may have thousands of regression tests, so those that passed are only counted."""
    shown = [test for test in tests if test.kind.lower() == "security" or test.outcome.lower() != "passed"]
    checks = [(test.outcome, f"{test.kind}: {test.name}") for test in shown]
    if rest := len(tests) - len(shown):
        checks.append(("passed", wording.counted(rest, "regression test")))
    yield Block("checks", "Tests", _lines(checks))
    yield Block("folded", "Test output", "\n\n".join(f"{t.name}\n{t.message}" for t in shown if t.message))


def _tool_call(call: object) -> Block:
    fields = mapping(call)
    if "arguments" not in fields or "result" not in fields:
        return Block("folded", tool_name(call), _text(call))
    kind = "folded_error" if fields.get("is_error") else "folded"
    arguments = fields["arguments"]
    summary = arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)
    title = f"{tool_name(call)} {summary}"
    if len(title) <= _TITLE_CHARACTERS:
        return Block(kind, title, _text(fields["result"]) or "(no output)")
    return Block(kind, f"{title[:_TITLE_CHARACTERS]}…", f"{_text(arguments)}\n\n{_text(fields['result'])}")


def _facts(outcome: Outcome, own: dict[str, object]) -> Block:
    tokens = (outcome.input_tokens, outcome.output_tokens)
    facts = {
        **own,
        "Tokens": None if None in tokens else "{:,} in, {:,} out".format(*tokens),
        "Cost": wording.dollars(outcome.cost_usd),
    }
    return Block("facts", "", _lines(facts.items()))


def _lines(pairs: Iterable[tuple[str, object]]) -> str:
    return "\n".join(
        f"{wording.one_line(name)}\t{wording.one_line(str(value))}"
        for name, value in pairs
        if value not in (None, "")
    )


def _text(value: object) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    return json.dumps(value, indent=2, ensure_ascii=False)
