"""Which agent a contestant has on the repair track, and with what limits."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from pydantic import Field

from vulnmark.agents.attempt_limits import AttemptLimits
from vulnmark.agents.baselines import BASELINE_AGENTS
from vulnmark.agents.contract import Agent
from vulnmark.agents.programs.file import BUNDLED, SYSTEM_PROMPT_VARIABLE, Program, read_program
from vulnmark.agents.shell import ShellAgent
from vulnmark.agents.tool_agent import ToolAgent
from vulnmark.errors import UsageError, VulnmarkError, nearest
from vulnmark.files import StrPath
from vulnmark.models.messages import Model, Settings
from vulnmark.models.names import is_baseline
from vulnmark.models.prices import estimate_cost
from vulnmark.models.routed import RoutedModel
from vulnmark.runs.contestants import Contestant
from vulnmark.runs.options import check_count, check_number
from vulnmark.runs.run import Run

TOOL_AGENT = "tools"
DEFAULT_MAX_TURNS = 20
PROGRAM_MAX_TURNS = 100
"""A program is not told its limit, so it cannot ration its turns."""
PROGRAM_MAX_SECONDS = 3600.0

BUILT_IN_AGENTS: dict[str, Callable[[Model, Settings, int], Agent]] = {
    TOOL_AGENT: ToolAgent,
    "shell": ShellAgent,
}
"""By name. Each takes the model, its settings and the number of turns."""


class ProgramContestant(Contestant):
    program: Program = Field(exclude=True)
    """Results hold only its digest, since a user's commands may hold a password."""


@dataclass(frozen=True, kw_only=True)
class AgentOptions:
    """As the flags give them. A limit of None is the agent's default."""

    agent: StrPath = TOOL_AGENT
    max_turns: int | None = None
    max_attempt_seconds: float | None = None
    max_attempt_cost: float | None = None

    def check_limits(self) -> None:
        if self.max_turns is not None:
            check_count("max-turns", self.max_turns)
        if self.max_attempt_seconds is not None:
            check_number("max-attempt-seconds", self.max_attempt_seconds, 1)
        if self.max_attempt_cost is not None:
            check_number("max-attempt-cost", self.max_attempt_cost, 0.000001)


def for_repair(contestant: Contestant, options: AgentOptions) -> Contestant:
    """With the agent and the limits that it has on this track."""
    options.check_limits()
    agent = _find(options.agent)
    if contestant.model in BASELINE_AGENTS:
        return contestant
    if is_baseline(contestant.model):
        raise VulnmarkError(
            f"{contestant.model} is not a repair baseline. They are {' and '.join(BASELINE_AGENTS)}."
        )
    fields = contestant.model_dump() | {
        "max_turns": options.max_turns or DEFAULT_MAX_TURNS,
        "max_attempt_seconds": options.max_attempt_seconds,
        "max_attempt_cost": options.max_attempt_cost,
    }
    if isinstance(agent, str):
        return Contestant.model_validate(fields | {"agent": agent})
    if contestant.system_prompt and not agent.takes_system_prompt:
        raise UsageError(
            f"--system-prompt cannot reach {agent.name}: its `run` does not use ${SYSTEM_PROMPT_VARIABLE}."
        )
    fields |= {
        "agent": agent.name,
        "agent_version": agent.version or None,
        "agent_digest": agent.digest,
        "max_turns": options.max_turns or PROGRAM_MAX_TURNS,
        "max_attempt_seconds": options.max_attempt_seconds or PROGRAM_MAX_SECONDS,
    }
    return ProgramContestant(**fields, program=agent)


def limits_of(contestant: Contestant) -> AttemptLimits:
    return AttemptLimits(contestant.max_attempt_seconds, contestant.max_attempt_cost)


def is_agent_name(agent: StrPath) -> bool:
    """A name wins over a file that is called the same. `./codex` is the file."""
    return isinstance(agent, str) and _spelt(agent) in (*BUILT_IN_AGENTS, *BUNDLED)


def check_agents(contestants: Iterable[Contestant], run: Run, needs_keys: bool = True) -> None:
    """Refuse a model that cannot serve its agent or its limits, before anything is built or spent."""
    for contestant in contestants:
        if not (contestant.agent_digest or contestant.max_attempt_cost):
            continue
        try:
            spec, model = contestant.model, run.models.get(contestant.model)
        except VulnmarkError:
            if needs_keys:
                raise
            continue
        route = model.route if isinstance(model, RoutedModel) else None
        if isinstance(contestant, ProgramContestant):
            program = contestant.program
            if route is None:
                raise UsageError(f"--agent {program.name} needs a provider's API, which {spec} has not.")
            if obstacle := route.obstacle_to_relaying(program.protocol):
                raise UsageError(f"--agent {program.name} cannot use {spec}: {obstacle}")
        # OpenRouter tells the cost of each call, and so may a user's own model.
        needs_price = contestant.max_attempt_cost and route and route.provider != "openrouter"
        if needs_price and estimate_cost(spec, 1, 1, run.options.policy.prices) is None:
            raise UsageError(
                f"--max-attempt-cost cannot hold, since the price of {spec} is unknown. "
                f"Give --price {spec}=INPUT,OUTPUT, in dollars for a million tokens."
            )


def _spelt(name: str) -> str:
    return name.strip().lower().replace("_", "-").replace(" ", "-")


def _find(agent: StrPath) -> str | Program:
    """The name of a built-in agent, or a program."""
    if is_agent_name(agent):
        name = _spelt(str(agent))
        return name if name in BUILT_IN_AGENTS else read_program(BUNDLED[name])
    path, names = Path(str(agent).strip()).expanduser(), [*BUILT_IN_AGENTS, *BUNDLED]
    if not path.suffix and not path.is_file():
        raise UsageError(
            f"--agent takes {', '.join(names)} or a YAML file, not {str(agent)!r}.{nearest(path.name, names)}"
        )
    return read_program(path)
