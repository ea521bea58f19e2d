import pytest

from tests.models.calling import CHAT, READ_FILE, ask, converse, question, run
from tests.support.provider_server import Answer, Failure
from vulnmark.models.messages import Request


def completion(message, finish="stop", **fields):
    return Failure(200, {"choices": [{"message": message, "finish_reason": finish}], **fields})


@pytest.mark.parametrize(
    ("spec", "fields"),
    [
        (
            CHAT,
            {
                "max_tokens": 9,
                "reasoning": {"effort": "none"},
                "plugins": [{"id": "context-compression", "enabled": False}],
            },
        ),
        ("openai:gpt-5.5", {"max_completion_tokens": 9, "reasoning_effort": "none"}),
        ("poolside:x", {"max_tokens": 9, "chat_template_kwargs": {"enable_thinking": False}}),
        ("local:x", {"max_tokens": 9, "reasoning_effort": "none"}),
    ],
)
def test_each_provider_gets_its_own_words(serve, spec, fields):
    server = serve("Safe.", OPENAI_PROTOCOL="auto")
    assert ask(spec, question("Hi", max_tokens=9, reasoning_effort="none")).call.temperature == 0
    [seen] = server.requests
    messages = [{"role": "user", "content": "Hi"}]
    assert seen.body == {"model": seen.model, "messages": messages, "temperature": 0, **fields}


def test_an_older_server_gets_the_older_name_for_the_cap(serve):
    rejection = Failure(400, {"error": {"message": "Unrecognized argument: max_completion_tokens"}})
    server = serve(rejection, OPENAI_PROTOCOL="chat")
    ask("openai:x", question(max_tokens=9))
    assert len(server.requests) == 1
    assert server.rejections == ["Unsupported parameter: 'max_tokens'."]


def test_tools_with_reasoning_point_to_responses(serve):
    serve("Safe.", OPENAI_PROTOCOL="chat")
    error = ask("openai:gpt-5.6", Request(question().messages, tools=[READ_FILE]))
    assert str(error).endswith("Set OPENAI_PROTOCOL=responses.")


def test_an_agent_on_openrouter_is_cached(serve):
    server = serve(Answer("", [("read_file", {})]))
    converse("anthropic/claude-opus-4.7", 2)
    first, second = (seen.body for seen in server.requests)
    assert first["cache_control"] == {"type": "ephemeral"}
    assert first["prompt_cache_key"] == second["prompt_cache_key"]


def test_an_alias_records_what_ran(serve):
    serve(completion({"content": "Safe."}, model="anthropic/claude-opus-4.7"))
    call = ask("anthropic/claude-opus-latest").call
    assert (call.answered_by, call.temperature) == ("anthropic/claude-opus-4.7", None)


@pytest.mark.parametrize(
    ("spec", "content", "text"),
    [
        ("poolside:x", "Hm, no flaw?</think>\nSQL injection.", "SQL injection."),
        (CHAT, "<think>Hm.</think>Safe.", "Safe."),
        (CHAT, "It fails to escape </think>.", "It fails to escape </think>."),
        (CHAT, [{"type": "thinking"}, {"type": "text", "text": "Safe."}], "Safe."),
    ],
)
def test_reasoning_is_not_part_of_the_answer(serve, spec, content, text):
    serve(completion({"content": content}))
    assert ask(spec).text == text


def test_loose_tool_calls_are_made_whole(serve):
    calls = [
        {"id": "same", "function": {"name": "f", "arguments": {"a": 1}}, "extra_content": {"signed": 1}},
        {"id": "same", "function": {"name": "f", "arguments": ""}},
        {"function": {"name": "f"}},
    ]
    serve(completion({"content": None, "tool_calls": calls}))
    reply = ask(CHAT)
    assert [call.arguments for call in reply.tool_calls] == ['{"a": 1}', "{}", "{}"]
    assert len({call.id for call in reply.tool_calls}) == 3
    assert (reply.call.stop, reply.replay["tool_calls"][0]["extra_content"]) == ("tool_calls", {"signed": 1})


def test_a_refusal_in_its_own_field(serve):
    serve(completion({"content": None, "refusal": "I cannot."}))
    reply = ask(CHAT)
    assert (reply.call.stop, reply.text) == ("refused", "I cannot.")


def test_partial_text_before_an_error_is_paid_for_but_not_used(serve):
    serve(completion({"content": "No fl"}, "error", usage={"cost": 0.25}), Answer(""), "Safe.")
    done = run([(CHAT, question())])
    assert (done.outcomes[0].text, done.outcomes[0].call.cost_usd) == ("Safe.", 0.001)
    assert done.budget.spent_usd == pytest.approx(0.252)


@pytest.mark.parametrize(
    ("usage", "cost"),
    [
        ({"cost": 0}, 0),
        ({"cost": 0.5, "is_byok": True, "cost_details": {"upstream_inference_cost": 2}}, 2.5),
        ({"cost": float("nan"), "prompt_tokens": "many"}, None),
        (None, None),
    ],
)
def test_the_providers_own_cost(serve, usage, cost):
    serve(completion({"content": "Safe."}, usage=usage))
    assert ask(CHAT).call.cost_usd == cost


def test_a_placeholder_key_is_not_cut_out_of_answers(serve):
    serve("The password is hard-coded.", LOCAL_API_KEY="password")
    assert ask(CHAT).text == "The password is hard-coded."
