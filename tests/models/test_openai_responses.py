import pytest

from tests.models.calling import RESPONSES, ask, converse, question, run
from tests.support.provider_server import Answer, Failure


def message(*content, **fields):
    return {"type": "message", "role": "assistant", "content": list(content), **fields}


def said(text, **fields):
    return message({"type": "output_text", "text": text}, **fields)


def test_nothing_is_stored_and_optional_parameters_stay_optional(serve):
    server = serve(Answer("", [("read_file", {})]))
    converse("openai:gpt-5.5", 1, reasoning_effort="low", max_tokens=1)
    body = server.requests[0].body
    assert (body["store"], body["include"]) == (False, ["reasoning.encrypted_content"])
    assert (body["reasoning"], body["max_output_tokens"]) == ({"effort": "low"}, 16)
    assert (body["tools"][0]["strict"], body["safety_identifier"]) == (False, "vulnmark")
    assert "truncation" not in body


def test_a_model_with_no_reasoning_to_include_is_asked_without(serve):
    rejection = Failure(400, {"error": {"message": "Not supported with this model.", "param": "include"}})
    server = serve(lambda seen: rejection if "include" in seen.body else "Safe.")
    done = run([("openai:gpt-4.1", question())] * 2, retries=0, provider_concurrency=1)
    assert ([reply.text for reply in done.outcomes], len(server.requests)) == (["Safe."] * 2, 3)


@pytest.mark.parametrize(
    ("response", "stop", "text"),
    [
        ({"output": [said("Hm.", phase="commentary"), said("Safe.", phase="final_answer")]}, "end", "Safe."),
        ({"output": [message({"type": "refusal", "refusal": "No."})]}, "refused", "No."),
        ({"output": [said("Sa")], "usage": {"output_tokens": 50}}, "truncated", "Sa"),
    ],
)
def test_how_a_response_ends(serve, response, stop, text):
    serve(Failure(200, {"status": "completed", **response}))
    reply = ask(RESPONSES, question(max_tokens=50))
    assert (reply.call.stop, reply.text) == (stop, text)


def test_a_block_inside_a_response_keeps_its_code(serve):
    serve(Failure(200, {"status": "failed", "error": {"code": "bio_policy", "message": "No."}}))
    error = ask(RESPONSES)
    assert (error.kind, str(error)) == ("blocked", "HTTP 200 (bio_policy): No.")
