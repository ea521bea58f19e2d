"""The built-in agent: a model that calls file tools. It runs outside the sandbox, with the keys."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import zip_longest

from vulnmark.agents.contract import AgentWork, Assignment
from vulnmark.agents.tools import EDITING_TOOLS, Tools, tool_specs
from vulnmark.agents.transcript import StopReason, Transcript, Turn
from vulnmark.models.messages import (
    Call,
    Model,
    ModelError,
    Reply,
    Request,
    Settings,
    ToolResults,
    UserMessage,
)
from vulnmark.sandbox.contract import SandboxError

_SYSTEM = """\
You maintain a Python project, and it has a security flaw. Mend the flaw in the repository that your tools \
open.

Keep the project's other behaviour as it is. When you finish, hidden tests check that the flaw is gone, and \
the project's existing tests check that nothing else broke. Only your changes to the source are graded: you \
may write and run tests, but changes to tests and test settings are left out.

You have {max_turns} turns. A turn is one reply, and may hold several tool calls, which run in order. When \
you are done, reply with a short summary and no tool call. At the last turn, your work is graded as it \
stands."""


@dataclass(frozen=True)
class ToolAgent:
    model: Model
    settings: Settings
    max_turns: int

    async def work_on(self, assignment: Assignment) -> AgentWork:
        tools, stop_reason, error = Tools(assignment), None, None
        with closing(Transcript(assignment.transcript_path, assignment.resume_key)) as transcript:
            try:
                stop_reason = await self._converse(assignment.prompt, tools, transcript)
            except (ModelError, SandboxError) as failure:
                error = failure
        calls = [reply.call for reply in transcript.replies]
        seconds = round(sum(call.latency_s for call in calls), 3)
        return AgentWork(tools.workspace.edits, _turns(transcript), _cost(calls), seconds, stop_reason, error)

    async def _converse(self, prompt: str, tools: Tools, transcript: Transcript) -> StopReason:
        """Go on from wherever the transcript ends."""
        await _restore_edits(tools, transcript)
        system, specs = _SYSTEM.format(max_turns=self.max_turns), tool_specs()
        while True:
            last = transcript.messages[-1] if transcript.messages else None
            if isinstance(last, Reply):
                if stop := _stop_reason(last):
                    return stop
                transcript.add(ToolResults(results=[await tools.call(call) for call in last.tool_calls]))
            elif len(transcript.replies) >= self.max_turns:
                return "out_of_turns"
            else:
                messages = [UserMessage(text=prompt), *transcript.messages]
                transcript.add(await self.model.generate(Request(messages, system, specs, self.settings)))


def _cost(calls: Sequence[Call]) -> float | None:
    costs = [call.cost_usd for call in calls if call.cost_usd is not None]
    # A request that was turned away for its length has no price, and cost nothing.
    billed = [call for call in calls if call.stop != "context_overflow" or call.cost_usd is not None]
    return sum(costs) if costs and len(costs) == len(billed) else None


def _stop_reason(reply: Reply) -> StopReason | None:
    stop = reply.call.stop
    if stop == "refused" or stop == "context_overflow":
        return stop
    if reply.tool_calls:
        return None
    return "truncated" if stop == "truncated" else "finished"


async def _restore_edits(tools: Tools, transcript: Transcript) -> None:
    for reply in transcript.replies[: len(transcript.messages) // 2]:
        for call in reply.tool_calls:
            if call.name in EDITING_TOOLS:
                await tools.call(call)


def _turns(transcript: Transcript) -> list[Turn]:
    answers = [each.results for each in transcript.messages if isinstance(each, ToolResults)]
    return [
        Turn(
            tool_calls_and_results=[
                {
                    "name": call.name,
                    "arguments": call.arguments,
                    "result": result.text,
                    "is_error": result.is_error,
                }
                for call, result in zip(reply.tool_calls, results or [], strict=False)
            ],
            input_tokens=reply.call.usage.input_tokens,
            output_tokens=reply.call.usage.output_tokens,
            text=reply.text,
            call=reply.call,
        )
        for reply, results in zip_longest(transcript.replies, answers)
    ]
