"""Make ready the agent of each contestant for each task, before anything is paid for."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from vulnmark.agents.baselines import BASELINE_AGENTS
from vulnmark.agents.choice import BUILT_IN_AGENTS, TOOL_AGENT, ProgramContestant
from vulnmark.agents.contract import Agent
from vulnmark.agents.programs.agent import ProgramAgent
from vulnmark.agents.programs.file import Program
from vulnmark.agents.programs.install import CannotPair, Installed, install_for
from vulnmark.models.routed import RoutedModel
from vulnmark.repair.plan import Attempt
from vulnmark.runs.run import Run
from vulnmark.runs.scheduler import run_lanes
from vulnmark.tasks.build import BUILDS_AT_ONCE, BuiltTask


@dataclass
class Pairings:
    run: Run
    refusals: list[str] = field(default_factory=list)
    """A line for each task that a program may not work on."""
    _installed: dict[tuple[Program, str], Installed] = field(default_factory=dict)

    async def install(self, attempts: Iterable[Attempt], built: Mapping[str, BuiltTask]) -> None:
        """A program that cannot be installed stops the run."""
        tasks: dict[Program, dict[str, BuiltTask]] = defaultdict(dict)
        for attempt in attempts:
            if isinstance(attempt.contestant, ProgramContestant) and attempt.task.id in built:
                tasks[attempt.contestant.program][attempt.task.id] = built[attempt.task.id]
        for program, its_tasks in tasks.items():
            await self._install(program, list(its_tasks.values()))

    def allows(self, attempt: Attempt) -> bool:
        who = attempt.contestant
        return not isinstance(who, ProgramContestant) or (who.program, attempt.task.id) in self._installed

    def agent_for(self, attempt: Attempt) -> Agent:
        who, models = attempt.contestant, self.run.models
        if who.model in BASELINE_AGENTS:
            return BASELINE_AGENTS[who.model]
        if not isinstance(who, ProgramContestant):
            make = BUILT_IN_AGENTS[who.agent or TOOL_AGENT]
            return make(self.run.model_of(who), who.settings, who.max_turns or 1)
        model = models.get(who.model)
        assert isinstance(model, RoutedModel)
        return ProgramAgent(
            who.program, self._installed[who.program, attempt.task.id], model, who, models.announce
        )

    async def _install(self, program: Program, tasks: list[BuiltTask]) -> None:
        with self.run.progress.stage(f"Installing {program.name}", len(tasks)) as advance:

            async def pair(built: BuiltTask) -> None:
                task = built.task.id
                try:
                    self._installed[program, task] = await install_for(program, built)
                except CannotPair as reason:
                    self.refusals.append(f"{program.name} is not run on {task}.")
                    self.run.progress.notice(f"{program.name} is not run on {task}: {reason}")
                    advance(f"{task} refused")
                else:
                    advance(f"{task} ready")

            # The first does the install. If that fails, the others need not try it again.
            await pair(tasks[0])
            await run_lanes([tasks[1:]], pair, BUILDS_AT_ONCE)
