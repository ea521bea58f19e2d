"""What every protocol must do alike."""

import gzip
import json
import os
import socket
import ssl
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from tests.models.calling import (
    CHAT,
    EACH_PROTOCOL,
    MESSAGES,
    READ_FILE,
    RESPONSES,
    ask,
    converse,
    question,
    run,
)
from tests.support.provider_server import KEYS, Answer, Failure, ProviderServer, Reset
from vulnmark.limits import MIB
from vulnmark.models.messages import ModelStopped, Reply, Request, ToolCall, ToolResult, ToolResults

EACH_ROUTE = [
    *EACH_PROTOCOL,
    "anthropic/claude-opus-4.7",
    "openai:gpt-5.5",
    "anthropic:claude-opus-4.7",
    "poolside:laguna-s-2.1",
    "local:any",
]
each_protocol = pytest.mark.parametrize("spec", EACH_PROTOCOL)


@pytest.mark.parametrize("effort", [None, "high"])
@pytest.mark.parametrize("spec", EACH_ROUTE)
def test_an_awkward_conversation_is_accepted(serve, spec, effort):
    server = serve(
        Answer("Looking.", [("read_file", {"path": "é.py"}), ("read_file", {"path": "b.py"})]),
        Answer("", [("read_file", '{"path": ')], stop="truncated"),
        Answer("", stop="truncated"),
        Answer(""),
        "Done.",
    )
    replies = converse(spec, 5, reasoning_effort=effort)
    assert server.rejections == []
    assert [reply.call.stop for reply in replies] == ["tool_calls", "truncated", "truncated", "end", "end"]
    assert [reply.text for reply in replies] == ["Looking.", "", "", "", "Done."]
    last = server.requests[-1]
    assert (last.turn, last.system, last.prompt) == (4, "Be brief.", "Open the file app.py")
    assert len(last.tool_results) == 3
    assert last.tool_results[1] == 'result of {"path": "b.py"}'


@pytest.mark.parametrize("spec", [CHAT, RESPONSES])
@pytest.mark.parametrize("arguments", ['{"n": NaN}', '{"path": "\\ud800"}', "[1]", "[" * 5000], ids=range(4))
def test_arguments_that_a_server_cannot_parse_are_kept_but_not_sent_back(serve, spec, arguments):
    server = serve(Answer("", [("read_file", arguments)]), "Done.")
    assert converse(spec, 2)[0].tool_calls[0].arguments == arguments
    assert server.rejections == []


@each_protocol
def test_a_waiting_connection_is_kept_alive(serve, spec):
    def script(seen):
        port = int(seen.headers["host"].rpartition(":")[2])
        for descriptor in map(int, os.listdir("/dev/fd")):  # noqa: PTH208
            with suppress(OSError), socket.fromfd(descriptor, socket.AF_INET, socket.SOCK_STREAM) as each:
                if each.getpeername() == ("127.0.0.1", port):
                    return str(bool(each.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE)))
        return "The client's socket was not found."

    serve(script)
    assert ask(spec).text == "True"


@each_protocol
def test_a_turn_from_another_route_can_be_continued(serve, spec):
    server = serve("Done.")
    foreign = Reply(tool_calls=[ToolCall(id="c", name="read_file", arguments="{")], replay=[{"type": "odd"}])
    results = ToolResults(results=[ToolResult(call_id="c", text="no such file", is_error=True)])
    reply = ask(spec, Request([*question().messages, foreign, results], tools=[READ_FILE]))
    assert server.rejections == []
    assert (reply.text, server.requests[0].tool_results) == ("Done.", ["no such file"])


@pytest.mark.parametrize(
    ("spec", "route", "cost"),
    [
        (CHAT, "openrouter", 0.001),
        ("openai:gpt-5.5", "openai", (60 * 5 + 40 * 0.5 + 20 * 30) / 1e6),
        ("anthropic:claude-opus-4-7", "anthropic", (60 * 5 + 40 * 0.5 + 20 * 25) / 1e6),
        ("local:gpt-5.5", "local", 0),
    ],
)
def test_a_call_is_accounted_for(serve, spec, route, cost):
    serve("Safe.")
    call = ask(spec).call
    usage = call.usage
    assert (call.route, call.answered_by) == (route, spec.rpartition(":")[2])
    assert (usage.input_tokens, usage.cached_input_tokens) == (100, 40)
    assert (usage.output_tokens, usage.reasoning_tokens) == (20, 5)
    assert call.cost_usd == pytest.approx(cost)
    assert call.latency_s > 0


@each_protocol
@pytest.mark.parametrize("stop", ["refused", "truncated"])
def test_an_empty_refusal_or_truncation_is_the_models_own(serve, spec, stop):
    server = serve(Answer("", stop=stop))
    assert (ask(spec).call.stop, len(server.requests)) == (stop, 1)


@each_protocol
@pytest.mark.parametrize(
    "fault",
    [
        Reset(),
        Answer(" \n"),
        Failure(429, headers={"Retry-After": 0}),
        Failure(502, "<html><h1>Bad gateway</h1></html>"),
        Failure(200, "<html>Sign in to this network</html>"),
        Failure(200, b"\xff\x00"),
        Failure(200, ""),
        Failure(200, {}),
        Failure(200, [1]),
        Failure(200, {"choices": [7], "output": [7], "content": [7], "stop_reason": "end_turn"}),
        Failure(200, {"error": {"message": "upstream fell over", "code": 502}}),
        Failure(200, "not gzip", {"Content-Encoding": "gzip"}),
        Failure(200, "{", {"Content-Length": 99, "Connection": "close"}),
    ],
    ids=lambda fault: repr(fault)[:50],
)
def test_a_passing_fault_is_retried_once_each_and_by_us_alone(serve, spec, fault):
    server = serve(fault, fault, fault, "Safe.")
    assert "tried 2 times" in str(ask(spec, retries=1))
    assert len(server.requests) == 2
    assert ask(spec, retries=1).text == "Safe."


@each_protocol
def test_an_ordinary_400_keeps_its_message_and_is_not_retried(serve, spec):
    server = serve(Failure(400, {"error": {"message": "Effort must be low or high."}}))
    error = ask(spec)
    assert (error.kind, str(error)) == ("bad_request", "HTTP 400: Effort must be low or high.")
    assert len(server.requests) == 1


@each_protocol
def test_a_redirect_is_not_followed(serve, spec):
    with ProviderServer(lambda seen: "Safe.") as other:
        path = {CHAT: "openrouter/v1/chat/completions", RESPONSES: "openai/v1/responses"}
        serve(Failure(307, "", {"Location": f"{other.url}/{path.get(spec, 'anthropic/v1/messages')}"}))
        error = ask(spec)
    assert isinstance(error, ModelStopped)
    assert "_BASE_URL to the final address" in str(error)
    assert other.requests == []


@each_protocol
@pytest.mark.parametrize("status", [200, 500])
@pytest.mark.parametrize("compressed", [False, True])
def test_a_50_mb_reply_is_refused(serve, spec, status, compressed):
    body = b" " * 50 * MIB
    fault = Failure(status, gzip.compress(body, 1), {"Content-Encoding": "gzip"}) if compressed else None
    server = serve(fault or Failure(status, body))
    error = ask(spec)
    assert (error.kind, len(server.requests)) == ("reply_too_large", 1)
    assert "16 MiB" in str(error)


@each_protocol
def test_no_key_comes_back(serve, spec):
    keys = " ".join(KEYS.values())
    serve(Answer(keys, [("read_file", {"path": keys})]), Failure(400, f"{'x' * 575} {keys}"))
    reply, error = ask(spec), ask(spec)
    assert reply.text == " ".join(["[key]"] * len(KEYS))
    assert "sk-" not in reply.model_dump_json() + str(error)


@each_protocol
def test_half_a_surrogate_pair_can_be_saved(serve, spec):
    serve("a\ud800b \U0001f512")
    assert Reply.model_validate_json(ask(spec).model_dump_json()).text == "a?b \U0001f512"


@each_protocol
def test_the_users_proxy_is_used_except_for_loopback(serve, monkeypatch, spec):
    server = serve("Safe.", no_proxy="", http_proxy="http://127.0.0.1:9")
    assert ask(spec).text == "Safe."
    monkeypatch.setenv("http_proxy", server.url.replace("//", "//me:secret@"))
    for name, value in server.env.items():
        monkeypatch.setenv(name, value.replace(server.url, "http://provider.invalid"))
    assert ask(spec).text == "Safe."
    headers = server.requests[1].headers
    assert (headers["host"], headers["proxy-authorization"]) == ("provider.invalid", "Basic bWU6c2VjcmV0")


@each_protocol
def test_a_rejected_temperature_is_dropped_and_recorded(serve, spec):
    rejection = Failure(400, {"error": {"message": "Unsupported value.", "param": "temperature"}})
    server = serve(lambda seen: rejection if "temperature" in seen.body else "Safe.")
    done = run([(spec, question())] * 3, retries=0, provider_concurrency=1)
    assert [reply.call.temperature for reply in done.outcomes] == [None] * 3
    assert [seen.body.get("temperature") for seen in server.requests] == [0, None, None, None]
    assert done.notes == [f"{spec} takes no temperature here, so it runs without."]


def test_a_temperature_out_of_range_is_the_users_to_mend(serve):
    serve(Failure(400, {"error": {"message": "temperature: range: 0..1"}}), "Safe.")
    assert ask(MESSAGES, question(temperature=1.5)).kind == "bad_request"


@each_protocol
def test_arguments_that_are_encoded_twice_are_decoded(serve, spec):
    twice = json.dumps(json.dumps({"path": "a.py"}))
    block = {"type": "tool_use", "id": "t", "name": "read_file", "input": json.loads(twice)}
    message = Failure(200, {"content": [block], "stop_reason": "tool_use"})
    server = serve(message if spec == MESSAGES else Answer("", [("read_file", twice)]), "Done.")
    assert json.loads(converse(spec, 2)[0].tool_calls[0].arguments) == {"path": "a.py"}
    assert server.rejections == []


@pytest.mark.parametrize("spec", [*EACH_PROTOCOL, "poolside:x", "local:x"])
def test_extra_headers_go_to_their_own_route_and_never_come_back(serve, spec):
    headers = {
        f"{name.upper()}_CUSTOM_HEADERS": f"X-Team: Token {name}-0123456789\r\n\nx-b : 2" for name in KEYS
    }
    server = serve(lambda seen: seen.headers["x-team"].split()[1], **headers)
    assert ask(spec).text == "[key]"
    [seen] = server.requests
    assert (seen.headers["x-team"], seen.headers["x-b"]) == (f"Token {seen.provider}-0123456789", "2")


def test_a_companys_own_certificate_is_trusted_through_requests_ca_bundle(monkeypatch, tmp_path):
    subject = ["-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1"]
    files = ["-newkey", "rsa:2048", "-nodes", "-keyout", "key.pem", "-out", "own.pem"]
    subprocess.run(["openssl", "req", "-x509", *subject, *files], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("own.pem", "key.pem")
    with ProviderServer(lambda seen: "Safe.", tls=context) as server:
        for name, value in server.env.items():
            monkeypatch.setenv(name, value)
        assert [ask(spec, retries=0).kind for spec in EACH_PROTOCOL] == ["unreachable"] * 3
        monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(tmp_path / "own.pem"))
        assert [ask(spec).text for spec in EACH_PROTOCOL] == ["Safe."] * 3


def test_running_out_of_files_is_named_and_stops_no_model(serve):
    serve("Safe.")
    program = f"""
import asyncio, resource
from tests.models.calling import Budget, CallPolicy, ModelError, ModelPool, question
async def main(spec):
    first, pool = (ModelPool(CallPolicy(retries=0), Budget(), print) for _ in range(2))
    await first.get(spec).generate(question())
    await pool.get(spec)._open_adapter()
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (3, limits[1]))
    try:
        await pool.get(spec).generate(question())
    except ModelError as error:
        print(error.kind)
    resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    print((await pool.get(spec).generate(question())).text)
    await asyncio.gather(first.close(), pool.close())
for spec in {[CHAT, MESSAGES]}:
    asyncio.run(main(spec))
"""
    checkout = {**os.environ, "PYTHONPATH": str(Path(__file__).parents[2])}
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, env=checkout)
    assert result.stdout.split() == ["too_many_files", "Safe."] * 2, result.stderr
