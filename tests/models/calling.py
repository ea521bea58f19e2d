"""Call models through a real pool."""

import asyncio
from contextlib import AsyncExitStack
from dataclasses import dataclass

from vulnmark.models.ledger import CallPolicy
from vulnmark.models.messages import (
    ModelError,
    Reply,
    Request,
    Settings,
    ToolResult,
    ToolResults,
    ToolSpec,
    UserMessage,
)
from vulnmark.models.pool import ModelPool
from vulnmark.runs.budget import Budget

CHAT, RESPONSES, MESSAGES = "vendor/model", "openai:gpt-5.4", "anthropic:claude-haiku-4-5"
EACH_PROTOCOL = [CHAT, RESPONSES, MESSAGES]
READ_FILE = ToolSpec(
    "read_file",
    "Read a file.",
    {"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]},
)


def question(text="Is it safe?", **settings):
    return Request([UserMessage(text=text)], settings=Settings(**settings))


@dataclass
class Run:
    outcomes: list
    notes: list
    budget: Budget


def run(calls, custom=None, max_cost_usd=None, at_once=True, **policy):
    """Make (spec, request) calls. An outcome is a Reply or a ModelError."""
    notes = []
    budget = Budget(max_cost_usd)
    pool = ModelPool(CallPolicy(**{"first_backoff_s": 0.001, **policy}), budget, notes.append, custom or {})

    async def call(spec, request):
        try:
            return await pool.get(spec).generate(request)
        except ModelError as error:
            return error

    async def main():
        async with AsyncExitStack() as stack:
            stack.push_async_callback(pool.close)
            if not at_once:
                return [await call(*pair) for pair in calls]
            return await asyncio.gather(*(call(*pair) for pair in calls))

    return Run(asyncio.run(main()), notes, budget)


def in_turn(spec, requests, **options):
    return run([(spec, request) for request in requests], at_once=False, **options)


def ask(spec, request=None, **policy):
    return run([(spec, request or question())], **policy).outcomes[0]


def converse(spec, turns, opening="Open the file app.py", **settings):
    """An agent's loop. Each reply is saved and loaded before it is sent back, as in a resumed attempt."""
    messages, replies = [UserMessage(text=opening)], []
    for _ in range(turns):
        reply = ask(spec, Request(list(messages), "Be brief.", [READ_FILE], Settings(**settings)))
        assert isinstance(reply, Reply), reply
        replies.append(reply)
        results = [
            ToolResult(call_id=call.id, text=f"result of {call.arguments}") for call in reply.tool_calls
        ]
        messages.append(Reply.model_validate_json(reply.model_dump_json()))
        messages.append(ToolResults(results=results) if results else UserMessage(text="Go on."))
    return replies
