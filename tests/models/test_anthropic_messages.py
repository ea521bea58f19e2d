import pytest

from tests.models.calling import MESSAGES, ask, converse, question, run
from tests.support.provider_server import KEYS, Answer, Failure
from tests.support.provider_streams import message_events

USAGE = {"input_tokens": 1000, "cache_creation_input_tokens": 2000, "output_tokens": 100}


def message(text, stop_reason):
    content = [{"type": "text", "text": text}]
    return {"content": content, "stop_reason": stop_reason, "stop_details": None, "usage": USAGE}


def events(text):
    return Failure(200, text, {"Content-Type": "text/event-stream"})


def test_the_default_version_keeps_temperature(serve):
    server = serve("Safe.")
    assert ask(MESSAGES).call.temperature == 0
    headers = server.requests[0].headers
    assert (headers["anthropic-version"], headers["x-api-key"]) == ("2023-06-01", KEYS["anthropic"])
    assert "authorization" not in headers


def test_the_newer_version_is_honoured(serve):
    server = serve("Safe.", ANTHROPIC_VERSION="2026-10-21")
    assert ask(MESSAGES).call.temperature is None
    assert (server.requests[0].headers["anthropic-version"], server.rejections) == ("2026-10-21", [])


@pytest.mark.parametrize(
    ("model", "effort", "cap", "thinking"),
    [
        ("claude-opus-4-7", "max", None, {"type": "adaptive"}),
        ("claude-haiku-4-5-20251001", "high", None, {"type": "enabled", "budget_tokens": 16384}),
        ("claude-haiku-4-5", "high", 4000, {"type": "enabled", "budget_tokens": 3000}),
        ("claude-opus-5", "none", None, {"type": "disabled"}),
    ],
)
def test_effort_in_each_generations_words(serve, model, effort, cap, thinking):
    server = serve("Safe.")
    assert ask(f"anthropic:{model}", question(reasoning_effort=effort, max_tokens=cap)).text == "Safe."
    body = server.requests[0].body
    assert body["thinking"] == thinking
    assert body.get("output_config") == ({"effort": effort} if thinking["type"] == "adaptive" else None)


def test_a_streamed_turn_is_sent_back_as_an_unstreamed_one_is(serve):
    server = serve(Answer("Looking.", [("read_file", {"path": "a"})]))
    converse(MESSAGES, 2, max_tokens=16_000)
    converse(MESSAGES, 2)
    plain, streamed = server.requests[1].body, server.requests[3].body
    assert (plain.get("stream"), streamed["stream"]) == (None, True)
    assert streamed["messages"] == plain["messages"]
    assert plain["cache_control"] == {"type": "ephemeral"}


@pytest.mark.parametrize(
    "fault",
    [
        events("".join(message_events(message("No fl", "end_turn"))).partition("event: message_delta")[0]),
        events('event: error\ndata: {"error": {"type": "overloaded_error", "message": "Busy"}}\n\n'),
        events('event: message_stop\ndata: {"type": "message_stop"}\n\n'),
        events("event: message_start\ndata: {\n\n"),
        Failure(200, "<html></html>"),
        Failure(529),
    ],
)
def test_a_broken_stream_is_retried(serve, fault):
    serve(fault, "Safe.")
    assert ask(MESSAGES, question(max_tokens=64_000)).text == "Safe."


def test_a_paused_turn_is_continued_and_billed_whole(serve):
    server = serve(Failure(200, message("It is ", "pause_turn")), Failure(200, message("safe.", "end_turn")))
    reply = ask(MESSAGES)
    assert (reply.text, reply.call.usage.input_tokens, server.requests[1].turn) == ("It is safe.", 6000, 1)
    assert reply.call.cost_usd == pytest.approx(2 * (1000 * 1 + 2000 * 1.25 + 100 * 5) / 1e6)


def test_a_reply_that_failed_its_schema_is_billed_and_discarded(serve):
    serve(Failure(200, message("{", "schema_enforcement_failed")), Failure(200, message("Safe.", "end_turn")))
    done = run([(MESSAGES, question())])
    assert done.outcomes[0].text == "Safe."
    assert done.budget.spent_usd == pytest.approx(2 * done.outcomes[0].call.cost_usd)


@pytest.mark.parametrize("cap", [None, 4000])
def test_a_block_names_its_category_and_a_refusal_runs_no_tool(serve, cap):
    serve(Answer("I", stop="blocked"), Answer("I", [("read_file", {})], stop="refused"))
    assert "cyber" in str(ask(MESSAGES, question(max_tokens=cap)))
    reply = ask(MESSAGES, question(max_tokens=cap))
    assert (reply.call.stop, reply.tool_calls) == ("refused", [])


def test_the_default_cap_leaves_room_to_reason(serve):
    serve(lambda seen: "Safe." if seen.body["max_tokens"] > 50_000 else Answer(stop="truncated"))
    assert ask("anthropic:claude-opus-5").text == "Safe."


@pytest.mark.parametrize(
    ("words", "cap"),
    [
        ("max_tokens: 64000 > 8192, which is the maximum allowed number of output tokens", 8192),
        ("input length and `max_tokens` exceed context limit: 190000 + 64000 > 200000", 10_000),
        ("max_tokens is too large", 8000),
    ],
)
def test_the_default_cap_shrinks_to_what_is_taken_and_the_users_does_not(serve, words, cap):
    too_large = Failure(400, {"error": {"message": words}})
    serve(lambda seen: too_large if seen.body["max_tokens"] > 10_000 else "Safe.")
    reply = ask(MESSAGES, retries=0)
    assert (reply.text, reply.call.max_tokens) == ("Safe.", cap)
    assert words in repr(ask(MESSAGES, question(max_tokens=64_000)))


@pytest.mark.parametrize("cap", [None, 4000])
def test_a_cache_entry_for_an_hour_has_its_own_price(serve, cap):
    usage = dict.fromkeys(["input_tokens", "output_tokens", "cache_read_input_tokens"], 0)
    usage |= {"cache_creation_input_tokens": 3000, "cache_creation": {"ephemeral_1h_input_tokens": 1000}}
    serve(Answer("Safe.", usage=usage))
    cost = ask("anthropic:claude-opus-4-7", question(max_tokens=cap)).call.cost_usd
    assert cost == pytest.approx((1000 * 10 + 2000 * 6.25) / 1e6)


@pytest.mark.parametrize(("spec", "calls"), [("anthropic:claude-opus-5.5", 1), ("anthropic:claude-new-9", 2)])
def test_a_model_that_always_reasons_runs_at_its_lowest_effort(serve, spec, calls):
    rejection = Failure(400, {"error": {"message": "thinking cannot be disabled"}})
    server = serve(lambda seen: rejection if seen.body["thinking"]["type"] == "disabled" else "Safe.")
    done = run([(spec, question(reasoning_effort="none"))], retries=0)
    assert (done.outcomes[0].call.reasoning_effort, len(server.requests), server.rejections) == (
        "low",
        calls,
        [],
    )
    assert f"{spec} cannot turn reasoning off, so it runs at effort low." in done.notes
