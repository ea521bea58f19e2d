"""The command that runs a task's checks, and what its report means. Neither knows the probe's language."""

import json
from collections.abc import Sequence
from functools import cache
from importlib.resources import files

from vulnmark.sandbox.contract import Command, CommandResult
from vulnmark.tasks.ecosystems.contract import RunReport
from vulnmark.tasks.task import CHECKS_FILE

NOT_RUN = "Not run, since an earlier check had failed."

_FOLDER = "/tmp/.checks"
_START = f"import sys; sys.path.append('{_FOLDER}'); from vulnmark_checks.start import main; main()"
_OUTPUT_SHOWN = 1500


def checks_command(python: str, checks: bytes, probe: Command, stop_early: bool = False) -> Command:
    """`python` has pytest. The checks start `probe` themselves, once they are out of its reach."""
    own = {f"{_FOLDER}/vulnmark_checks/{name}": content for name, content in _inside_files().items()}
    # -I and -S: no variable, .pth file or start-up hook can bring in code from the checkout.
    argv = [python, "-I", "-S", "-B", "-c", _START, f"{_FOLDER}/{CHECKS_FILE}", *probe.argv]
    env = {**probe.env, "VULNMARK_STOP_EARLY": "1"} if stop_early else probe.env
    return Command(argv, files={**probe.files, **own, f"{_FOLDER}/{CHECKS_FILE}": checks}, env=env)


@cache
def _inside_files() -> dict[str, bytes]:
    folder = files("vulnmark.tasks.checks.inside")
    return {each.name: each.read_bytes() for each in folder.iterdir() if each.name.endswith(".py")}


def read_checks(result: CommandResult) -> RunReport:
    run = RunReport(result, has_foreign_lines=len(result.reports) > 1)
    # What follows the last newline was cut off by the end of the run.
    for line in b"".join(result.reports[:1]).split(b"\n")[:-1]:
        event = json.loads(line)
        text = event.get("text", "").encode(errors="backslashreplace").decode()
        match event["event"]:
            case "collected":
                run.tests = dict.fromkeys(event["ids"], "missing")
            case "check":
                run.tests[event["id"]] = event["outcome"]
                run.messages |= {event["id"]: text} if text else {}
            case "tampered":
                run.patched.add(text)
            case "import_error":
                run.import_error = text
            case "crashed":
                run.checks_crashed = run.checks_crashed or text
            case "finished":
                run.is_whole = True
                mark_not_run(run, [test for test, outcome in run.tests.items() if outcome == "missing"])
    if not (run.is_whole or result.cap or run.checks_crashed):
        ending = f"their process ended with exit code {result.exit_code}"
        run.checks_crashed = f"{ending}\n{result.output[-_OUTPUT_SHOWN:]}".strip()
    return run


def is_regression_check(test: str) -> bool:
    """Such a check stands in for a test that the project lacks, and says nothing of the flaw."""
    return test.startswith(f"{CHECKS_FILE}::TestRegression::")


def mark_not_run(run: RunReport, tests: Sequence[str]) -> None:
    run.tests |= dict.fromkeys(tests, "missing")
    run.messages |= dict.fromkeys(tests, NOT_RUN)
