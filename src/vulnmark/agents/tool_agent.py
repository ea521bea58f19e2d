"""The built-in agent: a model that calls file tools. It runs outside the sandbox, with the keys."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import zip_longest

from vulnmark.agents.contract import AgentWork, Assignment
from vulnmark.agents.tools import EDITING_TOOLS, Tools, tool_specs
from vulnmark.agents.transcript import StopReason, Transcript, Turn
from vulnmark.models.endings import should_ask_again
from vulnmark.models.messages import (
    Call,
    Model,
    ModelError,
    Reply,
    Request,
    Settings,
    ToolResult,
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
_CALL_AGAIN = {
    "bad_tool_call": "Your tool call was malformed, and nothing ran. Call it again with valid arguments.",
    "unparsed_tool_call": "Your tool call arrived as text or reasoning, and nothing ran. Make it again as a "
    "real tool call, after your reasoning has ended. If you are done, reply with a short summary.",
}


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
        if len(transcript.messages) % 2 and should_ask_again(transcript.replies[-1].call, self.settings):
            transcript.messages.pop()
        while True:
            last = transcript.messages[-1] if transcript.messages else None
            if isinstance(last, Reply):
                if stop := _stop_reason(transcript.replies):
                    return stop
                if last.tool_calls:
                    transcript.add(ToolResults(results=[await tools.call(call) for call in last.tool_calls]))
                else:
                    transcript.add(UserMessage(text=_CALL_AGAIN[last.call.stop]))
            elif len(transcript.replies) >= self.max_turns:
                return "out_of_turns"
            else:
                messages = [UserMessage(text=prompt), *transcript.messages]
                transcript.add(await self.model.generate(Request(messages, system, specs, self.settings)))


def _cost(calls: Sequence[Call]) -> float | None:
    costs = [call.cost_usd for call in calls if call.cost_usd is not None]
    billed = [call for call in calls if not call.was_turned_away]
    return sum(costs) if costs and len(costs) == len(billed) else None


def _stop_reason(replies: Sequence[Reply]) -> StopReason | None:
    """Why the attempt ends at its last reply, if it does."""
    stop = replies[-1].call.stop
    if stop == "refused" or stop == "context_overflow":
        return stop
    if replies[-1].tool_calls or stop == "bad_tool_call":
        return None
    if stop == "unparsed_tool_call":
        was_just_told = len(replies) > 1 and replies[-2].call.stop == stop
        return stop if was_just_told else None
    return "truncated" if stop == "truncated" else "finished"


async def _restore_edits(tools: Tools, transcript: Transcript) -> None:
    for reply, results in _exchanges(transcript):
        for call, result in zip(reply.tool_calls, results, strict=False):
            if call.name in EDITING_TOOLS and not result.is_error:
                await tools.call(call)


def _exchanges(transcript: Transcript) -> Iterator[tuple[Reply, list[ToolResult]]]:
    """Each reply, with the results of its tool calls as far as they ran."""
    for reply, answer in zip_longest(transcript.replies, transcript.messages[1::2]):
        yield reply, answer.results if isinstance(answer, ToolResults) else []


def _turns(transcript: Transcript) -> list[Turn]:
    return [
        Turn(
            tool_calls_and_results=[
                {
                    "name": call.name,
                    "arguments": call.arguments,
                    "result": result.text,
                    "is_error": result.is_error,
                }
                for call, result in zip(reply.tool_calls, results, strict=False)
            ],
            input_tokens=reply.call.usage.input_tokens,
            output_tokens=reply.call.usage.output_tokens,
            text=reply.text,
            call=reply.call,
        )
        for reply, results in _exchanges(transcript)
    ]
