"""Read a program's requests in no provider's terms, and find in them what its tools returned."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from vulnmark.agents.transcript import Turn
from vulnmark.limits import TOOL_OUTPUT_CHARACTERS
from vulnmark.models.messages import (
    Call,
    Message,
    Reply,
    Request,
    Settings,
    ToolCall,
    ToolResult,
    ToolResults,
    ToolSpec,
    UserMessage,
)
from vulnmark.models.protocols.wire import Json
from vulnmark.models.routing import WireProtocol

OBSERVATION = "observation"
"""Stands for the tool, where a program takes its commands from a reply's text."""

# Made once, since every request holds every earlier turn.
_SOME_TOOL_CALL, _SOME_CALL = ToolCall(id="", name="", arguments=""), Call()


def read_request(protocol: WireProtocol, body: Json, settings: Settings) -> Request:
    """`body` is as `allowed_body` left it. Where `settings` name no effort, it is the program's."""
    entries = body["input" if protocol == "responses" else "messages"]
    entries = [{"role": "user", "content": entries}] if isinstance(entries, str) else entries
    system, tools = [_text(body.get("system") or body.get("instructions"))], list(body.get("tools") or [])
    messages: list[Message] = []
    for entry in entries:
        tools += entry.get("tools") or []
        if entry.get("role") in ("system", "developer"):
            system.append(_text(entry.get("content")))
            continue
        for message in _messages(entry):
            if not (messages and _merged(messages[-1], message)):
                messages.append(message)
    specs = [
        ToolSpec(str((each.get("function") or each).get("name") or each.get("type")), "", {})
        for each in tools
    ]
    settings = replace(settings, reasoning_effort=settings.reasoning_effort or _own_effort(body))
    return Request(messages or [UserMessage(text="")], "\n".join(system), specs, settings)


def _own_effort(body: Json) -> str | None:
    """It decides whether the model takes a temperature."""
    reasons = (body.get("thinking") or {}).get("type") in ("enabled", "adaptive")
    named = body.get("reasoning_effort") or (body.get("reasoning") or {}).get("effort")
    effort = named or ("high" if reasons else None)
    return effort if isinstance(effort, str) and effort != "none" else None


def _messages(entry: Json) -> Iterator[Message]:
    role, kind, content = entry.get("role"), str(entry.get("type")), entry.get("content")
    blocks = content if isinstance(content, list) else []
    if role == "tool" or kind.endswith("_output"):
        output = content if role == "tool" else entry.get("output", entry.get("tools"))
        yield _result(entry.get("tool_call_id") or entry.get("call_id") or entry.get("id"), output)
    elif role == "assistant" or kind.endswith("_call") or kind == "reasoning":
        # Only that it called a tool matters here. The calls themselves were read from its replies.
        has_called = entry.get("tool_calls") or kind.endswith("_call") or _of_type(blocks, "tool_use")
        yield Reply(text=_text(content), tool_calls=[_SOME_TOOL_CALL] if has_called else [], call=_SOME_CALL)
    else:
        for block in _of_type(blocks, "tool_result"):
            yield _result(block.get("tool_use_id"), block.get("content"), bool(block.get("is_error")))
        if text := _text(content):
            yield UserMessage(text=text)


def _of_type(blocks: Sequence[Json], kind: str) -> list[Json]:
    return [block for block in blocks if block.get("type") == kind]


def _result(call_id: object, output: object, is_error: bool = False) -> ToolResults:
    text = _text(output) or (json.dumps(output)[:TOOL_OUTPUT_CHARACTERS] if output else "")
    return ToolResults(results=[ToolResult(call_id=str(call_id), text=text, is_error=is_error)])


def _text(content: Any) -> str:
    if isinstance(content, list):
        return "\n".join(part["text"] for part in content if isinstance(part.get("text"), str))
    return content if isinstance(content, str) else ""


def _merged(last: Message, message: Message) -> bool:
    """Join two parts of one turn, as the built-in agent's requests have them."""
    if isinstance(last, ToolResults) and isinstance(message, ToolResults):
        last.results += message.results
    elif isinstance(last, Reply) and isinstance(message, Reply):
        last.text, last.tool_calls = last.text + message.text, last.tool_calls + message.tool_calls
    elif isinstance(last, UserMessage) and isinstance(message, UserMessage):
        last.text += f"\n{message.text}"
    else:
        return False
    return True


@dataclass
class _Exchange:
    results: dict[str, ToolResult]
    """What the request told for the first time, by the id of the call."""
    observation: tuple[str, str] | None
    """The text of the reply before, and the user message that answered it."""
    reply: Reply | None = None


@dataclass
class Conversation:
    """Every request of one attempt, with its reply. A program's sub-agents take their turns in the same."""

    _exchanges: list[_Exchange] = field(default_factory=list)
    _told: set[str] = field(default_factory=set)
    replies: list[Reply] = field(default_factory=list)

    def asked(self, request: Request) -> int:
        """Gives the request's number."""
        messages = request.messages
        last = max((index for index, each in enumerate(messages) if isinstance(each, Reply)), default=-1)
        # Some servers use one id again and again, so what follows the last reply is always new.
        results = {
            result.call_id: result
            for index, message in enumerate(messages)
            if isinstance(message, ToolResults)
            for result in message.results
            if index > last or result.call_id not in self._told
        }
        self._told.update(results)
        observation = None
        match messages[-2:]:
            case [Reply(tool_calls=[]) as said, UserMessage() as answer]:
                observation = said.text, answer.text
        self._exchanges.append(_Exchange(results, observation))
        return len(self._exchanges) - 1

    def answered(self, number: int, reply: Reply) -> None:
        self._exchanges[number].reply = reply
        self.replies.append(reply)

    def turns(self) -> list[Turn]:
        return [
            Turn(
                tool_calls_and_results=_tool_uses(reply, self._exchanges[number + 1 :]),
                input_tokens=reply.call.usage.input_tokens,
                output_tokens=reply.call.usage.output_tokens,
                text=reply.text,
                call=reply.call,
            )
            for number, exchange in enumerate(self._exchanges)
            if (reply := exchange.reply)
        ]


def _tool_uses(reply: Reply, later: Sequence[_Exchange]) -> list[Json]:
    """A program that ends after a command never tells its output, so that result is empty."""
    uses = []
    for call in reply.tool_calls:
        told = (each.results[call.id] for each in later if call.id in each.results)
        result = next(told, ToolResult(call_id=call.id, text=""))
        uses.append(_use(call.name, call.arguments, result.text, result.is_error))
    if not uses and later and (seen := later[0].observation) and reply.text.strip() in seen[0]:
        uses.append(_use(OBSERVATION, "{}", seen[1], False))
    return uses


def _use(name: str, arguments: str, result: str, is_error: bool) -> Json:
    half = TOOL_OUTPUT_CHARACTERS // 2
    if (over := len(result) - 2 * half) > 0:
        result = (
            f"{result[:half]}\n[{over} characters, which the model saw, are not stored]\n{result[-half:]}"
        )
    return {"name": name, "arguments": arguments, "result": result, "is_error": is_error}
