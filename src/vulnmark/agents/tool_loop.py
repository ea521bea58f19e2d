"""The conversation of a model with its tools, which goes on from wherever its transcript ends."""

from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest

from vulnmark.agents.attempt_limits import AttemptLimits
from vulnmark.agents.contract import AgentWork
from vulnmark.agents.transcript import SavedResults, StopReason, Transcript, Turn
from vulnmark.models.endings import should_ask_again
from vulnmark.models.messages import (
    Call,
    Model,
    ModelError,
    Reply,
    Request,
    Settings,
    ToolCall,
    ToolResult,
    ToolResults,
    ToolSpec,
    UserMessage,
)
from vulnmark.sandbox.contract import SandboxError
from vulnmark.tasks.workspace import Edits

_NO_LIMITS = AttemptLimits()
_CALL_AGAIN = {
    "bad_tool_call": "Your tool call was malformed, and nothing ran. Call it again with valid arguments.",
    "unparsed_tool_call": "Your tool call arrived as text or reasoning, and nothing ran. Make it again as a "
    "real tool call, after your reasoning has ended. If you are done, reply with {ending}.",
}


@dataclass(frozen=True)
class ToolLoop:
    model: Model
    settings: Settings
    max_turns: int
    system: str
    specs: Sequence[ToolSpec]
    call_tool: Callable[[ToolCall], Awaitable[ToolResult]]
    ending: str
    """What the model is to reply when it is done."""
    before_last_turn: str = ""
    """Added to what the model reads before its last turn."""
    to_save: Callable[[list[ToolResult]], SavedResults] = lambda results: SavedResults(results=results)

    async def converse(
        self, prompt: str, transcript: Transcript, limits: AttemptLimits = _NO_LIMITS
    ) -> StopReason:
        if len(transcript.messages) % 2 and should_ask_again(transcript.replies[-1].call, self.settings):
            transcript.messages.pop()
        while True:
            last = transcript.messages[-1] if transcript.messages else None
            if isinstance(last, Reply):
                if stop := _stop_reason(transcript.replies):
                    return stop
                is_last_next = len(transcript.replies) == self.max_turns - 1
                transcript.add(await self._respond_to(last, self.before_last_turn * is_last_next))
            elif len(transcript.replies) >= self.max_turns:
                return "out_of_turns"
            elif limits.seconds_left(seconds_used(transcript)) == 0:
                return "out_of_time"
            elif limits.is_spent_by([reply.call for reply in transcript.replies]):
                return "out_of_money"
            else:
                messages = [UserMessage(text=prompt), *transcript.messages]
                request = Request(messages, self.system, self.specs, self.settings)
                transcript.add(await self.model.generate(request))

    async def _respond_to(self, reply: Reply, note: str) -> ToolResults | UserMessage:
        if not reply.tool_calls:
            return UserMessage(text=_CALL_AGAIN[reply.call.stop].format(ending=self.ending) + note)
        results = [await self.call_tool(call) for call in reply.tool_calls]
        results[-1].text += note
        return self.to_save(results)


def seconds_used(transcript: Transcript) -> float:
    """By the model and its tools. Time in any of our queues is not the agent's."""
    by_tools = sum(message.seconds for message in transcript.messages if isinstance(message, SavedResults))
    return by_tools + sum(reply.call.latency_s for reply in transcript.replies)


def work_in(
    transcript: Transcript,
    edits: Edits,
    stop_reason: StopReason | None = None,
    error: ModelError | SandboxError | None = None,
) -> AgentWork:
    calls = [reply.call for reply in transcript.replies]
    seconds = round(sum(call.latency_s for call in calls), 3)
    return AgentWork(edits, turns_of(transcript), cost_of(calls), seconds, stop_reason, error)


def cost_of(calls: Sequence[Call]) -> float | None:
    """None if that of any billed call is unknown."""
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


def exchanges(transcript: Transcript) -> Iterator[tuple[Reply, list[ToolResult]]]:
    """Each reply, with the results of its tool calls as far as they ran."""
    for reply, answer in zip_longest(transcript.replies, transcript.messages[1::2]):
        yield reply, answer.results if isinstance(answer, ToolResults) else []


def turns_of(transcript: Transcript) -> list[Turn]:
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
        for reply, results in exchanges(transcript)
    ]
