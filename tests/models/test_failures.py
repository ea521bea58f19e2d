import time
from email.utils import formatdate

import pytest
from hypothesis import given, strategies as st

from vulnmark.models.failures import classify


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
        (400, error(code="cyber_policy"), "refused"),
        (200, error(code="misalignment_policy_violation"), "refused"),
        (200, error(code=403, error_type="refusal"), "refused"),
        (403, error(metadata={"error_type": "content_policy_violation"}), "refused"),
        (403, error("Moderation", metadata={"reasons": ["illicit"], "flagged_input": "x"}), "refused"),
        (400, error("Your prompt was flagged as violating our policy.", code="invalid_prompt"), "refused"),
        (200, error("Bad image.", code="invalid_prompt"), "bad_request"),
        (403, error('x requires moderation. Your input was flagged for "illicit"'), "refused"),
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
