import time
from email.utils import formatdate

import pytest
from hypothesis import given, strategies as st

from tests.models.calling import CHAT, EACH_PROTOCOL, READ_FILE, RESPONSES, ask, converse, question, run
from tests.support.provider_server import Answer, Failure
from vulnmark.models.endings import classify, should_ask_again
from vulnmark.models.messages import Call, ModelError, Request, Settings


def error(message="", **fields):
    return {"error": {"message": message, **fields}}


@pytest.mark.parametrize(
    ("status", "body", "kind"),
    [
        (400, error(code="context_length_exceeded"), "context_overflow"),
        (400, error("prompt is too long: 210000 tokens > 200000 maximum"), "context_overflow"),
        (400, {"message": "This model's maximum context length is 8192 tokens."}, "context_overflow"),
        (400, error(type="exceed_context_size_error"), "context_overflow"),
        (400, error("Provider returned error", metadata={"raw": "prompt is too long"}), "context_overflow"),
        (200, error(code=400, metadata={"error_type": "context_length_exceeded"}), "context_overflow"),
        (400, error(code="cyber_policy"), "blocked"),
        (200, error(code="misalignment_policy_violation"), "blocked"),
        (200, error(code=403, error_type="refusal"), "refused"),
        (403, error(metadata={"error_type": "content_policy_violation"}), "blocked"),
        (403, error("Moderation", metadata={"reasons": ["illicit"], "flagged_input": "x"}), "blocked"),
        (400, error("Your prompt was flagged as violating our policy.", code="invalid_prompt"), "blocked"),
        (200, error("Bad image.", code="invalid_prompt"), "bad_request"),
        (403, error('x requires moderation. Your input was flagged for "illicit"'), "blocked"),
        (403, error("Request blocked: prompt injection patterns detected"), "blocked"),
        (403, "<html><title>Attention required</title></html>", "blocked"),
        (403, error("Your account was flagged for review."), "bad_key"),
        (401, "unauthorized", "bad_key"),
        (403, {"error": "invalid key"}, "bad_key"),
        (404, {"error": "no model"}, "unknown_model"),
        (400, error("a/b is not a valid model ID"), "unknown_model"),
        (400, error("Invalid model output format."), "bad_request"),
        (429, error(type="insufficient_quota"), "quota_exhausted"),
        (429, error(code="project_spend_limit_exceeded"), "quota_exhausted"),
        (
            429,
            error(type="rate_limit_error", details={"error_code": "enforced_spend_limit_reached"}),
            "quota_exhausted",
        ),
        (400, error("Your credit balance is too low."), "quota_exhausted"),
        (400, error("You have reached your specified workspace API usage limits."), "quota_exhausted"),
        (402, error(), "quota_exhausted"),
        (429, error("The input is too long for your tokens per minute."), "rate_limited"),
        (429, error(code="slow_down"), "rate_limited"),
        (200, error(code=429), "rate_limited"),
        (529, error(type="overloaded_error"), "server_error"),
        (200, error(code="server_error"), "server_error"),
        (503, error("Model x not found on this replica, model x not found"), "server_error"),
        (408, "", "timeout"),
        (400, error("Failed to call a function.", code="tool_use_failed"), "bad_tool_call"),
        (500, error("error parsing tool call: raw='{'"), "bad_tool_call"),
        (
            400,
            {"error": "Trying to keep the first 9000 tokens when context the overflows."},
            "context_overflow",
        ),
        (
            400,
            error("The input (9000 tokens) is longer than the model's context length."),
            "context_overflow",
        ),
        (400, error("Requested tokens (9000) exceed context window of 4096"), "context_overflow"),
        (400, error("Input length (9000 tokens) exceeds the maximum allowed length"), "context_overflow"),
        (422, {"error": "`inputs` tokens + `max_new_tokens` must be <= 4096."}, "context_overflow"),
        (500, error("The context is full."), "context_overflow"),
        (500, error("context deadline exceeded"), "server_error"),
        (500, error("Retries exceeded: context canceled"), "server_error"),
        (422, {"detail": [{"msg": "field required"}]}, "bad_request"),
    ],
)
def test_what_an_error_means(status, body, kind):
    assert classify(status, body, {}).kind == kind


def test_a_402_with_retry_after_passes():
    assert classify(402, error(metadata={"error_type": "payment_required"}), {"retry-after": "1"}).passing


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"retry-after": "2"}, 2),
        ({"retry-after": "2", "retry-after-ms": "1500"}, 1.5),
        ({"retry-after": "-3"}, 0),
        ({"retry-after": "soon"}, None),
        ({"retry-after": "nan"}, None),
    ],
)
def test_retry_after(headers, seconds):
    assert classify(429, "", headers).retry_after_s == seconds


def test_retry_after_as_a_date():
    headers = {"retry-after": formatdate(time.time() + 500, usegmt=True)}
    assert 400 < classify(429, "", headers).retry_after_s <= 500


def test_the_providers_advice_wins():
    assert not classify(500, "", {"x-should-retry": "false"}).passing
    assert classify(400, "", {"x-should-retry": "true"}).passing


def test_a_page_is_reduced_to_its_words():
    page = "<html><style>p {}</style><h1>Bad gateway</h1></html>"
    assert classify(502, page, {}).message == "HTTP 502: Bad gateway"


FIELDS = st.sampled_from(["error", "message", "code", "type", "metadata", "details", "raw", "param"])
JSON = st.recursive(
    st.none() | st.integers() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(FIELDS, inner, max_size=4),
    max_leaves=8,
)


@given(JSON)
def test_a_503_of_any_shape_passes(body):
    assert classify(503, body, {}).passing


each_protocol = pytest.mark.parametrize("spec", EACH_PROTOCOL)


@each_protocol
@pytest.mark.parametrize("reason", ["abort", "insufficient_system_resource", "never_heard_of", None])
def test_only_a_known_normal_end_is_an_answer(serve, spec, reason):
    server = serve(lambda seen: "Safe." if seen.prompt == "Fine" else Answer("No fl", stop=reason))
    fine, cut = run([(spec, question("Fine")), (spec, question("Cut"))], retries=2).outcomes
    assert (fine.text, type(cut), cut.kind, len(server.requests)) == ("Safe.", ModelError, "unfinished", 4)
    assert (reason or "null") in str(cut)


@each_protocol
@pytest.mark.parametrize("reason", ["abort", None])
def test_an_unfinished_first_reply_is_asked_for_again(serve, spec, reason):
    serve(Answer("No fl", stop=reason), "Safe.")
    assert ask(spec).text == "Safe."


@each_protocol
@pytest.mark.parametrize(("cases", "calls"), [(1, 4), (6, 6)])
def test_a_server_that_never_gives_a_reason_still_works(serve, spec, cases, calls):
    server = serve(Answer("Safe.", stop=None))
    done = run([(spec, question(f"Case {number}")) for number in range(cases)], starting_concurrency=4)
    assert ([reply.text for reply in done.outcomes], len(server.requests)) == (["Safe."] * cases, calls)


@each_protocol
def test_an_empty_reply_of_no_tokens_after_a_tool_result_is_retried(serve, spec):
    nothing = Answer(
        usage={
            "completion_tokens": 0,
            "output_tokens": 0,
            "completion_tokens_details": None,
            "output_tokens_details": None,
        }
    )
    serve(Answer("", [("read_file", {})]), nothing, "Done.")
    assert converse(spec, 2)[1].text == "Done."


@each_protocol
@pytest.mark.parametrize("block", [Answer("I", stop="blocked"), Failure(400, error(code="cyber_policy"))])
def test_a_block_by_a_filter_is_an_error_of_its_own(serve, spec, block):
    server = serve(block)
    outcome = ask(spec)
    assert (type(outcome), outcome.kind, len(server.requests)) == (ModelError, "blocked", 1)


@pytest.mark.parametrize(
    "choice",
    [
        {"finish_reason": "MALFORMED_FUNCTION_CALL"},
        {"finish_reason": "stop", "native_finish_reason": "MALFORMED_FUNCTION_CALL"},
        {"finish_reason": "error", "native_finish_reason": "MALFORMED_FUNCTION_CALL"},
        {"finish_reason": "error", "native_finish_reason": "MALFORMED_FUNCTION_CALL", "error": {"code": 502}},
    ],
)
def test_a_malformed_tool_call_is_the_models_own(serve, choice):
    serve(Failure(200, {"choices": [{"message": {"content": None}, **choice}]}))
    assert ask(CHAT, Request(question().messages, tools=[READ_FILE])).call.stop == "bad_tool_call"


def test_an_unknown_upstream_reason_does_not_undo_a_normal_end(serve):
    choice = {"message": {"content": "Safe."}, "finish_reason": "stop", "native_finish_reason": "done_here"}
    serve(Failure(200, {"choices": [choice]}))
    assert ask(CHAT).text == "Safe."


@pytest.mark.parametrize("status", ["failed", "cancelled", "in_progress", "incomplete"])
def test_a_response_that_is_not_complete_keeps_its_status(serve, status):
    serve(Failure(200, {"status": status, "output": []}))
    assert status in str(ask(RESPONSES, retries=0))


@pytest.mark.parametrize(
    ("prompt", "tokens", "stop"),
    [
        ("total = price * count\n" * 3000, 4096, "context_overflow"),
        ("total = price * count\n" * 3000, 3000, "context_overflow"),
        ("x" * 50_000, 2047, "context_overflow"),
        ("total = price * count\n" * 3000, 18_000, "end"),
        (" " * 50_000 + "total = price * count\n" * 300, 1900, "end"),
        ("total = price * count\n" * 680, 4096, "end"),
    ],
    ids=range(6),
)
def test_a_prompt_that_a_local_server_cut_is_an_overflow(serve, prompt, tokens, stop):
    serve(Answer("Safe.", usage={"prompt_tokens": tokens}))
    assert ask("local:any", question(prompt)).call.stop == stop


@pytest.mark.parametrize(
    ("route", "stop", "detail", "cap", "again"),
    [
        ("anthropic", "truncated", "max_tokens", None, True),
        ("anthropic", "truncated", "max_tokens", 500, False),
        ("anthropic", "truncated", "model_context_window_exceeded", None, False),
        ("openai", "truncated", "max_output_tokens", None, False),
        ("openai", "refused", "HTTP 400 (cyber_policy): Flagged.", None, True),
        ("openrouter", "refused", "HTTP 403: Your input was flagged", None, True),
        ("openrouter", "refused", "content_filter", None, True),
        ("anthropic", "refused", "cyber: No.", None, True),
        ("openrouter", "refused", "HTTP 200 (refusal): No.", None, False),
        ("openrouter", "refused", "stop", None, False),
        ("anthropic", "refused", None, None, False),
        ("custom", "refused", "my own words", None, False),
        ("openai", "end", None, None, False),
    ],
)
def test_which_of_the_releases_answers_are_asked_again(route, stop, detail, cap, again):
    assert (
        should_ask_again(Call(route=route, stop=stop, stop_detail=detail), Settings(max_tokens=cap)) is again
    )


@each_protocol
@pytest.mark.parametrize(
    "outcome", [Answer(stop="truncated"), Answer(stop="refused"), Failure(403, error(type="refusal"))]
)
def test_no_answer_of_today_is_asked_again(serve, spec, outcome):
    serve(outcome)
    assert not should_ask_again(Call.model_validate_json(ask(spec).call.model_dump_json()), Settings())
