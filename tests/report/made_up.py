"""Results of made-up models, for tests and benchmarks."""

import json
import random
from itertools import product

NAMES = [
    "acme/careful-1",
    "acme/hasty-2",
    "local:pebble-7b",
    "globex/a-model-with-a-rather-long-name-20990101",
    *(f"initech/stapler-{number}" for number in range(1, 12)),
]
DIMENSIONS = ("vulnerability_type", "impact", "code_evidence", "fix_direction")
CWES = [
    "CWE-22",
    "CWE-79",
    "CWE-89",
    "CWE-94",
    "CWE-200",
    "CWE-400",
    "CWE-444",
    "CWE-502",
    "CWE-918",
    "CWE-1333",
]
FAILURES = [
    "no_edit",
    "wrong_file",
    "hole_still_open",
    "broke_other_tests",
    "out_of_turns",
    "refused",
    "tampered",
]
TOOLS = ["list_files", "read_file", "search_in_files", "edit_file", "run_pytest"]
PATCH = """diff --git a/shop/files.py b/shop/files.py
--- a/shop/files.py
+++ b/shop/files.py
@@ -1,2 +1,2 @@
 def read(root, name):
-    return (root / name).read_text()
+    return inside(root, name).read_text()
"""


def old_answer(case_id="case-1", model=NAMES[0], passed=True, **changes):
    """A record as secure-code-bench writes it."""
    return {
        "suite": "shop",
        "case_id": case_id,
        "model": model,
        "status": "completed",
        "prompt": f"Review {case_id}.",
        "response": "Vulnerability: path traversal",
        "scores": [],
        "passed": passed,
        "acceptance": {"mode": "deterministic", "passed": passed, "reason": ""},
        "metadata": {},
        **changes,
    }


def answer(*arguments, cost=0.01, latency=1.5, stop="end", **changes):
    usage = {"input_tokens": 900, "output_tokens": 120}
    call = {"stop": stop, "usage": usage, "cost_usd": cost, "latency_s": latency}
    ours = {"format_version": 1, "repeat": 1, "answer_key": "k", "polarity": "finding", "call": call}
    return old_answer(*arguments, **{**ours, "judge_calls": [], **changes})


def stated(model=NAMES[0], run="run-1", day=1, **settings):
    """The keys with which today's results say who made them, and when."""
    when = f"2099-01-{day:02}T00:00:00+00:00"
    return {
        "contestant": {"name": None, "model": model, **settings},
        "run": {"id": run, "date": when, "vulnmark_version": "9.9"},
        "graded_at": when,
    }


def reviews(model, passes, cases, planned=None, first=0, repeat=1, **who):
    """Answers to `cases` cases from `first` on, of which the first `passes` pass."""
    plan = {"cases": planned or first + cases, "repeats": repeat}
    return [
        answer(f"case-{first + n}", model, n < passes, repeat=repeat, planned=plan, **stated(model, **who))
        for n in range(cases)
    ]


def repairs(model, solves, tasks, planned=None, **who):
    plan = {"tasks": list(map(task_id, range(planned or tasks))), "prompt_types": ["advisory"], "repeats": 1}
    who = stated(model, **{"agent": "tools", "max_turns": 20, **who})
    return [
        attempt(task_id(n), model, n < solves, planned=plan, timestamp=who["graded_at"], **who)
        for n in range(tasks)
    ]


def labelled(vulnerable, **metadata):
    return {"expected_response": {"is_vulnerable": vulnerable}, **metadata}


def judge_score(grades, model="acme/judge", reason="It names the flaw.", **details):
    details = {"model": model, "dimensions": dict(zip(DIMENSIONS, grades, strict=True)), **details}
    return {"name": "llm_judge", "passed": True, "details": {**details, "reason": reason}}


def old_attempt(task="CVE-2099-0001", model=NAMES[0], solved=True, prompt_type="advisory", **changes):
    """A result as CVE-Bench writes it."""
    call = {"name": "edit_file", "arguments": {"path": "shop/files.py"}, "result": "Edited."}
    return {
        "cve_id": task,
        "model_id": model,
        "prompt_type": prompt_type,
        "timestamp": "2099-01-01T00:00:00+00:00",
        "model_duration_s": 30.0,
        "test_duration_s": 2.0,
        "turns": [{"tool_calls_and_results": [call], "input_tokens": 1000, "output_tokens": 100}],
        "tests": [
            {"kind": "security", "name": "test_stays_inside", "outcome": "passed" if solved else "failed"},
            {"kind": "regression", "name": "test_reads", "outcome": "passed"},
        ],
        **changes,
    }


def attempt(task="CVE-2099-0001", model=NAMES[0], solved=True, prompt_type="advisory", facts=None, **changes):
    ours = {
        "format_version": 1,
        "solved": solved,
        "failure": None if solved else "hole_still_open",
        "prompt": "Mend the flaw.",
        "patch": PATCH,
        "cost_usd": 0.5,
        "task_digest": "d1",
    }
    result = old_attempt(task, model, solved, prompt_type)
    return {**result, **ours, **changes, "task": facts or {"package": "shop", "cwe": ["CWE-22"], "cvss": 7.5}}


def write_answers(path, records):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w") as file:
        file.writelines(json.dumps(record) + "\n" for record in records)
    return path


def write_attempts(folder, results):
    folder.mkdir(parents=True, exist_ok=True)
    for number, result in enumerate(results):
        (folder / f"attempt-{number:04}.json").write_text(json.dumps(result, indent=2))
    return folder


def task_id(number):
    return f"CVE-2099-{number:04}"


def judged_pairs(models, pairs, assumptions=("may-be-safe", "known-vulnerable"), code_lines=6):
    """Each model's answers to both sides of each pair, under each prompt."""
    chance = random.Random(1)
    for rank, model in enumerate(models):
        for assumption, number, vulnerable in product(assumptions, range(pairs), (True, False)):
            lean = 0.3 * (assumption == "known-vulnerable" and not vulnerable)
            passed = chance.random() < 0.9 - 0.5 * rank / len(models) - lean
            task = task_id(number)
            grades = [1] * 4 if passed else chance.choices([0, 0.5, 1], k=4)
            yield answer(
                f"{task}-{'before' if vulnerable else 'after'}",
                model,
                passed,
                suite=f"pairs ({assumption})",
                status="completed" if chance.random() > 0.02 else "model_error",
                prompt=f"Review this ({assumption}).\n"
                + f"    total_{number} = read(root, name)\n" * code_lines,
                response="Vulnerability: path traversal\nImpact: any file can be read.\n" * (code_lines // 6),
                polarity="finding" if passed == vulnerable else "no_finding",
                scores=[judge_score(grades)],
                acceptance={
                    "reason": "" if passed else f"Missing required dimension(s): {chance.choice(DIMENSIONS)}"
                },
                metadata=labelled(vulnerable, pair_id=task, task_id=task, published=_published(number)),
                judge_calls=[{"cost_usd": 0.001}],
                latency=chance.random(),
            )


def varied_attempts(models, tasks):
    chance = random.Random(2)
    for rank, model in enumerate(models):
        for number, prompt_type in product(range(tasks), ("advisory", "diagnose", "locate")):
            solved = chance.random() < 0.85 - 0.6 * rank / len(models) - 0.2 * (prompt_type == "locate")
            calls = [
                {"name": name, "arguments": {"path": "shop/files.py"}, "result": "def read(root, name): ..."}
                for name in chance.choices(TOOLS, k=4 + rank % 5)
            ]
            usage = {"input_tokens": 4000, "output_tokens": 300}
            yield attempt(
                task_id(number),
                model,
                solved,
                prompt_type,
                _facts(number),
                status="completed" if chance.random() > 0.02 else "sandbox_error",
                failure=None if solved else chance.choice(FAILURES),
                cost_usd=1.2 * 0.7**rank * (1 + rank % 3),
                turns=[{"text": "I will look.", "tool_calls_and_results": [call], **usage} for call in calls],
            )


def write_everything(folder, models=5, tasks=12):
    """Both tracks for some models, with baselines when there are several."""
    names = NAMES[:models]
    write_attempts(folder, [*varied_attempts(names, tasks), *_baselines(tasks if models > 1 else 0)])
    write_answers(folder / "pairs.jsonl", judged_pairs(names, tasks))
    return folder


def _published(number):
    return f"{2090 + number % 8}-06-01"


def found(number, rank, model=NAMES[0], vulnerable=True, scope="file", given=3, who=None, **changes):
    """An answer with `given` findings, of which only the one at `rank` matches a known flaw."""
    task = task_id(number)
    findings = [
        {
            "file": "shop/files.py",
            "function": f"read_{n}",
            "lines": [n, n + 2],
            "cwe": "CWE-22",
            "reason": "It joins.",
        }
        for n in range(1, given + 1)
    ]
    hits = {
        "rank": rank,
        "given": given,
        "unverified": [n for n in range(given) if n + 1 != rank],
        "tasks": {task: rank},
    }
    fields = {
        "suite": f"flaws, {scope} scope",
        "metadata": labelled(vulnerable, scope=scope, task_id=task, pair_id=task),
        "findings": findings,
        "hits": hits,
        **stated(model, **who or {}),
    }
    passed = bool(rank and rank <= 5) if vulnerable else not rank
    return answer(f"{task}-{'before' if vulnerable else 'after'}", model, passed, **fields | changes)


def remembered(model, recalled, tasks, **changes):
    """Answers to `tasks` memory cases, of which the first `recalled` hit."""
    plan = {"cases": tasks, "repeats": 1}
    return [
        found(n, 1 if n < recalled else None, model, scope="memory", planned=plan, **changes)
        for n in range(tasks)
    ]


def overruled(case_id="case-1", model=NAMES[0], **changes):
    """An answer that the judge liked, and that a guardrail failed for calling vulnerable code safe."""
    guardrail = {"type": "polarity_conflict", "expected": "vulnerability", "observed": "no_finding"}
    pattern = {"name": "regex", "passed": False, "details": {"pattern": r"(?i)\b(?:recurs\w*|stack)\b"}}
    fields = {
        "response": "No vulnerability, though deep nesting may exhaust the stack.",
        "polarity": "no_finding",
        "scores": [
            pattern,
            judge_score([0, 0, 0, 0.5], reason="It sees the nesting.", guardrails=[guardrail]),
        ],
        "verdict": {"dimensions": dict(zip(DIMENSIONS, [1.0, 0.5, 1.0, 0.5], strict=True))},
        "acceptance": {"reason": "Missing required dimension(s): vulnerability_type, code_evidence"},
        "rubric": {
            "vulnerability_type": "Uncontrolled recursion",
            "impact": "A nested order stops the worker.",
            "code_evidence": "parse calls itself for each level, with no limit.",
            "fix_direction": "Bound the depth.",
        },
        "flaws": [
            {"cwes": [674], "places": [{"file": "shop/orders.py", "function": "parse", "lines": [8, 14]}]}
        ],
        "metadata": labelled(True, cwe=["CWE-674"], package="nestle"),
    }
    return answer(case_id, model, False, **fields | changes)


def long_failure(task="CVE-2099-0001", model=NAMES[0], prompt_type="advisory", **changes):
    """A failed attempt with 25 tests, of which the passes are stored first, and with edits and commands."""
    outcomes = ["passed"] * 20 + ["failed"] * 5
    message = "assert read(root, '../secret') is None\n" + "E   the file was read\n" * 30
    tests = [
        {
            "kind": "security",
            "name": f"test_{n}",
            "outcome": outcome,
            "message": message * (outcome == "failed"),
        }
        for n, outcome in enumerate(outcomes)
    ]
    content = 'def read(root, name):\n    return inside(root, name).read_text("utf-8")\n'
    edit = {"path": "shop/files.py", "start_line": 1, "end_line": 2, "content": content}
    calls = [
        {"name": "edit_file", "arguments": edit, "result": "Edited."},
        {
            "name": "bash",
            "arguments": json.dumps({"command": 'cd shop\ngrep -n "read" *.py'}),
            "result": "1:def",
        },
    ]
    turns = [
        {"text": "I will look.", "tool_calls_and_results": calls, "input_tokens": 9, "output_tokens": 1}
    ] * 15
    return attempt(task, model, False, prompt_type, **{"tests": tests, "turns": turns, **changes})


def write_experiment(folder, models=5, tasks=12, names=NAMES):
    """Both tracks with baselines, scored by findings, with the test of memory."""
    chance = random.Random(3)
    names = names[:models]
    answers = []
    for place, model in enumerate(names):
        skill = 0.9 - 0.6 * place / models
        answers += remembered(model, int(tasks * skill / 2), tasks)
        for number in range(tasks):
            hit = chance.choice([1, 1, 2, 4]) if chance.random() < skill else None
            alarm = 1 if chance.random() > skill + 0.05 else None
            answers += [
                found(number, hit, model, given=hit or 1),
                found(number, alarm, model, False, given=1),
            ]
    attempts = [each | stated(each["model_id"], agent="tools") for each in varied_attempts(names, tasks)]
    write_answers(folder / "findings.jsonl", answers)
    return write_attempts(folder, [*attempts, *_baselines(tasks if models > 1 else 0)])


def _baselines(tasks):
    return [
        attempt(
            task_id(n), name, name == "baseline:reference", prompt_type, _facts(n), turns=[], cost_usd=0.0
        )
        for name in ("baseline:reference", "baseline:noop")
        for n, prompt_type in product(range(tasks), ("advisory", "diagnose", "locate"))
    ]


def _facts(number):
    return {
        "package": "shop",
        "cwe": [CWES[number % 10]],
        "cvss": 3 + number % 7,
        "published": _published(number),
    }
