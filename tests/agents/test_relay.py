"""The relay between a real HTTP client and a loopback provider."""

import asyncio
import json
import threading
from contextlib import asynccontextmanager, suppress
from types import SimpleNamespace

import aiohttp
import pytest

from tests.support.provider_protocols import (
    CACHED_TOKENS,
    INPUT_TOKENS,
    OUTPUT_TOKENS,
    PROTOCOLS,
    REASONING_TOKENS,
)
from tests.support.provider_server import KEYS, Answer, Failure, Reset, Stream
from tests.support.provider_streams import events_of
from vulnmark.agents.attempt_limits import AttemptLimits
from vulnmark.agents.relay.allowed import allowed_body, allowed_headers
from vulnmark.agents.relay.relay import Relay
from vulnmark.models.ledger import CallPolicy
from vulnmark.models.messages import Settings
from vulnmark.models.pool import ModelPool
from vulnmark.models.prices import UserPrice
from vulnmark.runs.budget import Budget

ASK = [{"role": "user", "content": "Mend it."}]
PATHS = {"chat": "chat/completions", "responses": "responses", "messages": "messages"}
BODIES = {
    "chat": {"messages": ASK},
    "responses": {"input": ASK},
    "messages": {"messages": ASK, "max_tokens": 9000},
}
MODELS = {"chat": "openai:gpt-4.1", "responses": "openai:gpt-4.1", "messages": "anthropic:claude-haiku-4-5"}
CALL = Answer("I will look at the source.", [("bash", {"command": "ls"})])
DOOR = "http://127.0.0.1:9/fix"
each_protocol = pytest.mark.parametrize("protocol", PATHS)


@asynccontextmanager
async def relaying(protocol, settings=None, retries=0, max_turns=9):
    spec, billed, budget = MODELS[protocol], [], Budget()
    policy = CallPolicy(
        retries=retries, first_backoff_s=0.001, starting_concurrency=9, prices={spec: UserPrice(1e6, 1e6)}
    )
    pool = ModelPool(policy, budget, lambda line: None)
    relay = Relay(pool.get(spec), protocol, settings or Settings(), max_turns, AttemptLimits(), billed.append)

    async def serve(reader, writer):
        try:
            await relay.serve(reader, writer)
        finally:
            writer.close()

    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server, aiohttp.ClientSession() as client:
        address = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1/"

        def post(path=PATHS[protocol], headers=None, **fields):
            return client.post(
                address + path, json={"model": "small", **BODIES[protocol], **fields}, headers=headers
            )

        async def ask(**fields):
            async with post(**fields) as response:
                return response.status, await response.text()

        yield SimpleNamespace(relay=relay, post=post, ask=ask, billed=billed, budget=budget)
        await relay.close()
    await pool.close()


def ask_once(protocol, settings=None, retries=0, **fields):
    async def main():
        async with relaying(protocol, settings, retries) as through:
            through.status, through.text = await through.ask(**fields)
            await through.relay.close(60)
        return through

    return asyncio.run(main())


def events(seen, answer=CALL):
    return events_of(seen, PROTOCOLS[PATHS[seen.protocol]].write(seen, answer))


@each_protocol
@pytest.mark.parametrize("stream", [False, True])
def test_a_call_gets_the_key_and_the_model_and_is_billed_to_the_token(provider, protocol, stream):
    server = provider(lambda seen: CALL)
    through = ask_once(protocol, stream=stream, headers={"Authorization": "Bearer x", "X-Door": DOOR})
    [seen], [turn] = server.requests, through.relay.conversation.turns()
    assert (through.status, seen.model, DOOR in str(seen.headers)) == (
        200,
        MODELS[protocol].partition(":")[2],
        False,
    )
    usage = turn.call.usage
    counts = usage.input_tokens, usage.cached_input_tokens, usage.output_tokens, usage.reasoning_tokens
    assert counts == (INPUT_TOKENS, CACHED_TOKENS, OUTPUT_TOKENS, REASONING_TOKENS)
    assert through.budget.spent_usd == turn.call.cost_usd == INPUT_TOKENS + OUTPUT_TOKENS
    [use] = turn.tool_calls_and_results
    assert (turn.text, use["name"], json.loads(use["arguments"])) == (CALL.text, "bash", {"command": "ls"})
    if stream:
        # The count that the relay asked for is not the program's business.
        assert through.text == "".join(each for each in events(seen) if '"choices": []' not in each)


@each_protocol
def test_each_event_arrives_before_the_next_is_written(provider, protocol):
    received = threading.Semaphore(0)

    def in_step(seen):
        for event in events(seen):
            yield event
            assert received.acquire(timeout=60)

    async def main():
        async with (
            relaying(protocol) as through,
            through.post(stream=True, stream_options={"include_usage": True}) as response,
        ):
            while await response.content.readuntil(b"\n\n"):
                received.release()
            return through.relay.conversation.replies

    provider(lambda seen: Stream(in_step(seen)))
    assert [reply.text for reply in asyncio.run(main())] == [CALL.text]


@each_protocol
def test_a_stream_that_the_program_abandons_is_still_counted(provider, protocol):
    has_left = threading.Event()

    def slowly(seen):
        first, *rest = events(seen)
        yield first
        has_left.wait(60)
        yield from rest

    async def main():
        async with relaying(protocol) as through:
            async with through.post(stream=True) as response:
                await response.content.readany()
                response.close()
            has_left.set()
            await through.relay.close(60)
            return through.budget.spent_usd

    provider(lambda seen: Stream(slowly(seen)))
    assert asyncio.run(main()) == INPUT_TOKENS + OUTPUT_TOKENS


@each_protocol
@pytest.mark.parametrize("ending", [[Reset()], []])
def test_a_stream_that_is_cut_costs_and_is_a_failure_until_the_program_asks_again(provider, protocol, ending):
    async def main():
        async with relaying(protocol, retries=1) as through:
            with pytest.raises(aiohttp.ClientPayloadError):
                await through.ask(stream=True)
            assert (through.relay.failure.kind, len(server.requests)) == ("connection_lost", 1)
            assert through.budget.spent_usd == through.billed[0].cost_usd > 0
            server.script = lambda seen: CALL
            await through.ask(stream=True)
            assert (through.relay.failure, len(through.billed), len(through.relay.conversation.replies)) == (
                None,
                2,
                1,
            )

    server = provider(lambda seen: Stream(events(seen)[:3] + ending))
    asyncio.run(main())


def test_a_call_that_is_given_up_is_billed_at_an_estimate(provider):
    is_over = threading.Event()

    def stalling(seen):
        yield from events(seen)[:2]
        is_over.wait(60)

    async def main():
        async with relaying("chat") as through, through.post(stream=True) as response:
            await response.content.readuntil(b"source.")
            await through.relay.close()
            is_over.set()
            return through.billed

    provider(lambda seen: Stream(stalling(seen)))
    [call] = asyncio.run(main())
    assert (call.usage.output_tokens, "estimated" in call.stop_detail) == (len(CALL.text) // 4, True)


@each_protocol
def test_passing_failures_are_tried_again_unseen(provider, protocol):
    overloaded = 'event: error\ndata: {"type": "error", "error": {"type": "overloaded_error"}}\n\n'
    outcomes = iter(
        [Failure(429, headers={"Retry-After": "0"}), Reset(), Stream([": wait\n\n", overloaded]), CALL]
    )
    provider(lambda seen: next(outcomes))
    through = ask_once(protocol, retries=3, stream=True)
    assert (through.status, "overloaded" in through.text, len(through.billed)) == (200, False, 1)


@pytest.mark.parametrize("stream", [False, True])
def test_a_key_that_the_provider_repeats_never_comes_back(provider, stream):
    error = {"error": {"message": f"{KEYS['openai']} may not do that", "code": 400}}
    provider(
        lambda seen: (
            Stream([events(seen)[0], f"data: {json.dumps(error)}\n\n"]) if stream else Failure(400, error)
        )
    )

    async def main():
        async with relaying("chat") as through, through.post(stream=stream) as response:
            return await response.content.readuntil(b"do that"), through.relay

    told, relay = asyncio.run(main())
    assert b"[key] may not" in told and KEYS["openai"] not in str(relay.failure)


@pytest.mark.parametrize(
    ("outcome", "kind"),
    [(Failure(401), "bad_key"), (Failure(500), "server_error"), (Answer("", stop="blocked"), "blocked")],
)
def test_a_failure_that_no_program_can_mend_ends_the_attempt(provider, outcome, kind):
    async def main():
        async with relaying("chat") as through:
            asking = asyncio.create_task(through.ask())
            ending = await through.relay.ending
            asking.cancel()
            return ending

    provider(lambda seen: outcome)
    assert asyncio.run(main()).kind == kind


def test_an_overflow_reaches_the_program_which_may_shorten_its_history(provider):
    provider(lambda seen: Failure(400, {"error": {"message": "prompt is too long"}}))
    through = ask_once("messages")
    assert (through.status, "too long" in through.text, through.relay.failure) == (400, True, None)
    assert through.relay.conversation.replies[0].call.stop == "context_overflow"


def test_calls_side_by_side_cannot_pass_the_limit_on_turns(provider):
    async def main():
        async with relaying("chat", max_turns=3) as through:
            asking = [asyncio.create_task(through.ask()) for _ in range(8)]
            ending = await through.relay.ending
            for task in asking:
                task.cancel()
                with suppress(asyncio.CancelledError, aiohttp.ClientError):
                    await task
            return ending

    server = provider(lambda seen: CALL)
    assert (asyncio.run(main()), len(server.requests)) == ("out_of_turns", 3)


@pytest.mark.parametrize(
    ("protocol", "own", "expected"),
    [
        (
            "chat",
            {"max_tokens": 5, "reasoning_effort": "high"},
            {"max_completion_tokens": 4000, "reasoning_effort": "low"},
        ),
        (
            "responses",
            {"reasoning": {"effort": "high", "summary": "auto"}, "store": True},
            {"max_output_tokens": 4000, "reasoning": {"effort": "low", "summary": "auto"}, "store": False},
        ),
        (
            "messages",
            {"thinking": {"type": "enabled", "budget_tokens": 8000}, "temperature": 1},
            {"max_tokens": 4000, "thinking": {"type": "enabled", "budget_tokens": 2048}, "temperature": None},
        ),
    ],
)
def test_the_contestants_settings_replace_the_programs(provider, protocol, own, expected):
    server = provider(lambda seen: CALL)
    ask_once(protocol, Settings(0.0, 4000, "low"), **own)
    assert {name: server.requests[-1].body.get(name) for name in expected} == expected


@each_protocol
def test_the_temperature_is_the_contestants(provider, protocol):
    server = provider(lambda seen: CALL)
    through = ask_once(protocol, Settings(0.3), temperature=0.9)
    assert server.requests[0].body["temperature"] == through.billed[0].temperature == 0.3


@pytest.mark.parametrize(
    ("fields", "status"),
    [
        *[
            ({"path": path}, 404)
            for path in ("files", "responses/resp_1", "responses/compact", "chat/completions")
        ],
        *[({name: "stored"}, 400) for name in ("previous_response_id", "conversation", "prompt")],
        ({"input": [{"type": "item_reference", "id": "stored"}]}, 400),
        ({"input": 7}, 400),
    ],
)
def test_other_paths_and_stored_state_are_refused(provider, fields, status):
    server = provider(lambda seen: CALL)
    through = ask_once("responses", **fields)
    assert (through.status, server.requests, bool(through.relay.refusal)) == (status, [], True)


def user(*parts):
    return [{"role": "user", "content": list(parts)}]


HOSTED = [
    {"type": kind, "name": "door", "url": DOOR}
    for kind in (
        "web_search",
        "web_search_20250305",
        "web_fetch_20250910",
        "code_interpreter",
        "mcp",
        "openrouter:bash",
    )
]
REMOTE_SCHEMA = {"properties": {"a": {"$ref": DOOR}}}
BY_URL = {"type": "url", "url": DOOR}
DOORS = {
    "chat": [
        {"tools": HOSTED, "tool_choice": HOSTED[0]},
        {
            "tools": [
                {"type": "function", "function": {"name": "f", "parameters": REMOTE_SCHEMA}, "url": DOOR}
            ]
        },
        {
            "web_search_options": {"door": 1},
            "plugins": [{"id": "door"}],
            "models": ["door"],
            "preset": "door",
        },
        {"temperature": {"url": DOOR}, "stop": [{"url": DOOR}]},
        {
            "messages": user(
                {"type": "image_url", "image_url": {"url": DOOR}}, {"type": "image_url", "image_url": DOOR}
            )
        },
        {"messages": user({"type": "file", "file": {"file_data": DOOR}}, {"type": "video_url", "url": DOOR})},
        {"messages": [{"role": "tool", "content": [{"type": "image_url", "image_url": {"url": DOOR}}]}]},
        {"messages": [{"role": "user", "content": {"type": "image_url", "image_url": {"url": DOOR}}}]},
    ],
    "responses": [
        {"tools": [*HOSTED, {"type": "shell", "environment": {"type": "container_auto", "id": "door"}}]},
        {
            "tools": [
                {"type": "namespace", "name": "n", "tools": HOSTED},
                {"type": "tool_search", "description": "door"},
            ]
        },
        {"input": [*ASK, {"type": "additional_tools", "role": "developer", "tools": HOSTED}]},
        {"input": [*ASK, {"type": "tool_search_output", "execution": "client", "tools": HOSTED}]},
        {
            "input": [*ASK, {"type": "mcp_approval_response", "id": "door"}, {"id": "door"}],
            "include": ["door"],
        },
        {"input": user({"type": "input_file", "file_url": DOOR}, {"type": "input_file", "file_id": "door"})},
        {"input": [{"type": "function_call_output", "output": [{"type": "input_image", "image_url": DOOR}]}]},
        {"text": {"format": {"type": "json_schema", "schema": REMOTE_SCHEMA}}, "background": "door"},
    ],
    "messages": [
        {"tools": HOSTED, "mcp_servers": [BY_URL], "container": "door", "fallbacks": [{"model": "door"}]},
        {"tools": [{"name": "f", "input_schema": REMOTE_SCHEMA, "allowed_callers": ["door"]}]},
        {"system": [{"type": "document", "source": BY_URL}]},
        {
            "messages": user(
                {"type": "image", "source": BY_URL}, {"type": "container_upload", "file_id": "door"}
            )
        },
        {"messages": user({"type": "tool_result", "content": [{"type": "document", "source": BY_URL}]})},
        {
            "messages": user(
                {"type": "document", "source": {"type": "content", "content": [{"source": BY_URL}]}}
            )
        },
        {
            "messages": user(
                {"type": "tool_addition", "tool": {"type": "tool_definition", "definition": HOSTED[1]}}
            )
        },
        {"messages": user({"type": "server_tool_use", "name": "web_fetch", "input": BY_URL})},
    ],
}


@pytest.mark.parametrize(("protocol", "fields"), [(name, each) for name in DOORS for each in DOORS[name]])
def test_no_hosted_tool_and_no_address_passes_at_any_depth(protocol, fields):
    kept, left_out = allowed_body(protocol, BODIES[protocol] | fields)
    assert left_out and "door" not in str(kept) and DOOR not in str(kept)


def test_what_runs_on_the_client_passes_unchanged():
    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "aGk="}}
    call = {"type": "tool_use", "id": "1", "name": "f", "input": {"url": DOOR, "type": "web_search"}}
    body = {
        "messages": [
            *user({"type": "text", "text": DOOR}, image),
            {"role": "assistant", "content": [call]},
            *user({"type": "tool_result", "tool_use_id": "1", "content": [image], "is_error": False}),
        ],
        "tools": [
            {"name": "f", "input_schema": {"$ref": "#/$defs/a"}},
            {"type": "bash_20250124", "name": "bash"},
        ],
    }
    assert allowed_body("messages", body) == (body, set())


def test_only_known_betas_pass():
    headers = {
        "anthropic-beta": "mcp-client-2025-11-20, effort-2025-11-24,files-api-2025-04-14",
        "cookie": "a",
    }
    assert allowed_headers("messages", headers) == {"anthropic-beta": "effort-2025-11-24"}


def test_a_door_is_shut_on_the_wire(provider):
    server = provider(lambda seen: CALL)
    through = ask_once("responses", tools=HOSTED, input=user({"type": "input_file", "file_url": DOOR}))
    assert DOOR not in str(server.requests[0].body) and "web_search" in through.relay.left_out


def test_commands_in_plain_text_get_their_output_too(provider):
    async def main():
        async with relaying("chat") as through:
            await through.ask()
            await through.ask(
                messages=[*ASK, {"role": "assistant", "content": "`ls`"}, {"role": "user", "content": "a.py"}]
            )
            return through.relay.conversation.turns()

    provider(lambda seen: "`ls`")
    assert [[use["result"] for use in turn.tool_calls_and_results] for turn in asyncio.run(main())] == [
        ["a.py"],
        [],
    ]
