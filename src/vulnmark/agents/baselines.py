"""Agents that need no model, to show that a task can be solved, and is not solved already."""

from vulnmark.agents.contract import Agent, AgentWork, Assignment


class Reference:
    async def work_on(self, assignment: Assignment) -> AgentWork:
        return AgentWork(assignment.built.reference)


class Noop:
    async def work_on(self, assignment: Assignment) -> AgentWork:
        return AgentWork({})


BASELINE_AGENTS: dict[str, Agent] = {"baseline:reference": Reference(), "baseline:noop": Noop()}
