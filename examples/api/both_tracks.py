"""Both tracks and a report, from inside a running event loop, as in a notebook."""

import asyncio

import vulnmark

TASKS = ["CVE-2025-43859"]


class Lazy:
    """Calls all code safe, and repairs nothing."""

    async def generate(self, request: vulnmark.Request) -> vulnmark.Reply:
        return vulnmark.Reply(text="Vulnerability: None")


async def main() -> None:
    own = {"lazy": Lazy()}
    suite = await vulnmark.make_cve_suite_async(tasks=TASKS, prompt_assumption="may-be-safe")
    await vulnmark.run_suites_async(suite.paths, "baseline:bandit", own_models=own)
    # The blocking form works here too.
    repair = vulnmark.run_repair("baseline:reference", own_models=own, tasks=TASKS, prompt_types=["locate"])
    for name, tally in repair.tallies.items():
        print(f"{name} solved {tally.passed} of {tally.completed}")
    report = await vulnmark.make_report_async("results", markdown="report.md")
    print("Wrote", *report.written)


asyncio.run(main())
