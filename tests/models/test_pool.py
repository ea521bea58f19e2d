import asyncio
import subprocess
import sys
import threading
import time

import pytest

from tests.models.calling import CHAT, EACH_PROTOCOL, MESSAGES, ask, question, run
from tests.support.provider_server import KEYS, Failure
from vulnmark.models.ledger import CallPolicy
from vulnmark.models.messages import Call, ModelError, ModelStopped, OutOfBudget, Reply
from vulnmark.models.pool import ModelPool
from vulnmark.runs.budget import Budget


def slow_answer(seen):
    time.sleep(0.02)
    return "Safe."


@pytest.mark.parametrize(
    ("fault", "kind"),
    [
        (Failure(401, f"Bad key {KEYS['openrouter']}"), "bad_key"),
        (Failure(404), "unknown_model"),
        (Failure(429, {"error": {"type": "insufficient_quota"}}), "quota_exhausted"),
        (Failure(429, headers={"Retry-After": 86400}), "rate_limited"),
    ],
)
def test_a_fatal_error_stops_that_model_alone(serve, fault, kind):
    server = serve(lambda seen: fault if seen.model == "a/bad" else "Safe.")
    done = run([("a/bad", question()), ("a/good", question())] * 5, provider_concurrency=1)
    assert {(type(error), error.kind) for error in done.outcomes[::2]} == {(ModelStopped, kind)}
    assert [reply.text for reply in done.outcomes[1::2]] == ["Safe."] * 5
    assert len(server.requests) == 6
    [note] = done.notes
    assert note.startswith("a/bad is stopped: ")
    assert "sk-" not in note


@pytest.mark.parametrize("spec", EACH_PROTOCOL)
def test_a_server_that_was_never_reached_stops_the_model(serve, spec):
    with_nothing_listening = {f"{name.upper()}_BASE_URL": "http://127.0.0.1:9/v1" for name in KEYS}
    serve("Safe.", **with_nothing_listening)
    error = ask(spec)
    assert (type(error), error.kind) == (ModelStopped, "unreachable")
    assert "_BASE_URL" in str(error)


@pytest.mark.parametrize("spec", EACH_PROTOCOL)
def test_a_stall_times_out(serve, spec):
    over = threading.Event()
    serve(lambda seen: over.wait(60) and "Late.")
    error = ask(spec, timeout_s=0.2, retries=0)
    over.set()
    assert (type(error), error.kind) == (ModelError, "timeout")


def test_retry_after_holds_back_that_models_calls_and_no_others(serve):
    arrivals = []

    def script(seen):
        arrivals.append((seen.model, time.monotonic()))
        return Failure(429, headers={"Retry-After": 1}) if len(arrivals) == 1 else "Safe."

    serve(script)
    run([("a/busy", question())] * 2 + [("a/idle", question())], provider_concurrency=1)
    first_model, start = arrivals[0]
    later = [moment - start for model, moment in arrivals[1:] if model == first_model]
    assert arrivals[1][0] != first_model
    assert later and min(later) >= 1


def test_a_fixed_limit_is_shared_by_a_providers_models(serve):
    server = serve(slow_answer)
    run([(f"a/{number % 3}", question()) for number in range(12)], provider_concurrency=1)
    assert (server.most_in_flight, len(server.requests)) == (1, 12)


def test_auto_widens_while_all_is_well(serve):
    server = serve(slow_answer)
    run([(CHAT, question())] * 60, starting_concurrency=1)
    assert server.most_in_flight > 4


def test_256_requests_can_be_in_flight(serve):
    everyone = threading.Barrier(256, timeout=60)
    server = serve(lambda seen: str(everyone.wait()))
    run([(CHAT, question())] * 256, starting_concurrency=256, retries=0)
    assert server.most_in_flight == 256


def test_auto_finds_a_narrow_limit_without_losing_a_call(serve):
    seats = threading.Semaphore(3)

    def script(seen):
        if not seats.acquire(blocking=False):
            return Failure(429)
        answer = slow_answer(seen)
        seats.release()
        return answer

    serve(script)
    done = run([(CHAT, question())] * 100, starting_concurrency=100)
    assert [reply.text for reply in done.outcomes] == ["Safe."] * 100


def test_endless_429s_still_end(serve):
    serve(Failure(429))
    done = run([(CHAT, question())] * 16, starting_concurrency=16, retries=1)
    assert {error.kind for error in done.outcomes} == {"rate_limited"}


def test_the_budget_runs_out(serve):
    serve("Safe.")
    assert not run([(CHAT, question())] * 2, max_cost_usd=0.0015).budget.is_spent
    with pytest.raises(OutOfBudget):
        run([(CHAT, question())] * 3, max_cost_usd=0.0015, at_once=False)


def test_check_announces_fallbacks_once_with_no_call(serve):
    server, notes = serve("Safe.", ANTHROPIC_API_KEY=""), []
    ModelPool(CallPolicy(), Budget(1), notes.append).check([MESSAGES, "local:x", "openai:gpt-5.5"] * 2)
    assert notes == [
        f"ANTHROPIC_API_KEY is not set, so {MESSAGES} goes to OpenRouter as anthropic/claude-haiku-4.5.",
    ]
    assert server.requests == []


def test_chat_completions_imports_no_sdk_and_no_price_table(serve):
    serve("Safe.")
    program = f"""
import asyncio, sys
from vulnmark.models.messages import Request, UserMessage
from vulnmark.models.pool import CallPolicy, ModelPool
from vulnmark.runs.budget import Budget
async def main():
    pool = ModelPool(CallPolicy(), Budget(), print)
    pool.check({EACH_PROTOCOL})
    print((await pool.get("{CHAT}").generate(Request([UserMessage(text="Hi")]))).text)
    await pool.close()
asyncio.run(main())
print(set(sys.modules) & set(["openai", "anthropic", "genai_prices"]))
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    assert (result.stdout, result.stderr) == ("Safe.\nset()\n", "")


class Own:
    def __init__(self, outcome, seconds=0):
        self.outcome, self.seconds, self.calls = outcome, seconds, 0

    async def generate(self, request):
        self.calls += 1
        if self.seconds:
            await asyncio.sleep(self.seconds)
        if isinstance(self.outcome, Exception):
            raise self.outcome
        return self.outcome


def test_ones_own_model_wins_over_routing_and_is_billed():
    own = Own(Reply(text="Safe.", call=Call(cost_usd=0.5)), seconds=0.01)
    done = run([(CHAT, question())] * 2, custom={CHAT: own})
    assert (done.outcomes[0].text, done.outcomes[0].call.route, done.budget.spent_usd) == (
        "Safe.",
        "custom",
        1,
    )
    assert done.outcomes[0].call.latency_s > 0


@pytest.mark.parametrize(
    ("own", "kind", "message"),
    [
        (Own(ValueError(f"bad {KEYS['openai']}")), "provider_error", "ValueError: bad [key]"),
        (Own("Safe."), "provider_error", "TypeError: generate() returned str, not a Reply"),
        (Own(ModelError("not Python", "unsupported")), "unsupported", "not Python"),
        (Own(Reply(), seconds=60), "timeout", "no reply within 0.05 s"),
    ],
)
def test_whatever_ones_own_model_does_wrong_is_a_model_error(monkeypatch, own, kind, message):
    monkeypatch.setenv("OPENAI_API_KEY", KEYS["openai"])
    error = ask("mine", custom={"mine": own}, timeout_s=0.05)
    assert (type(error), error.kind, str(error)) == (ModelError, kind, message)


def test_ones_own_model_can_stop_itself():
    own = Own(ModelStopped("no licence"))
    done = run([("mine", question())] * 3, custom={"mine": own})
    assert ({type(error) for error in done.outcomes}, own.calls) == ({ModelStopped}, 1)
    assert done.notes == ["mine is stopped: no licence"]
