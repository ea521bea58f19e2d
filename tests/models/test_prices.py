import genai_prices
import pytest
from hypothesis import given, strategies as st

from tests.models.calling import CHAT, RESPONSES, ask, in_turn, question, run
from tests.support.provider_server import Answer
from tests.support.review import Scripted
from vulnmark.models.messages import Call, ModelStopped, Reply, Usage
from vulnmark.models.prices import UserPrice, cost_of, estimate_cost, find_price

MODELS = [
    ("openai", "gpt-5.5"),
    ("openai", "gpt-5.6"),
    ("openai", "gpt-4o-mini"),
    ("anthropic", "claude-opus-4-7"),
    ("anthropic", "claude-sonnet-4-5"),
]
TOKENS = st.integers(0, 200_000)


@given(st.sampled_from(MODELS), TOKENS, TOKENS, TOKENS, TOKENS)
def test_each_count_reaches_the_table_under_its_own_name(model, fresh, read, written, output):
    provider, name = model
    counts = {
        "input_tokens": 1 + fresh + read + written,
        "output_tokens": output,
        "cache_write_tokens": written,
    }
    theirs = genai_prices.calc_price(
        genai_prices.Usage(**counts, cache_read_tokens=read), name, provider_id=provider
    )
    ours = cost_of(Usage(**counts, cached_input_tokens=read), find_price(provider, name))
    assert ours == pytest.approx(float(theirs.total_price))


@pytest.mark.parametrize(
    ("spec", "cost"),
    [
        ("openai:gpt-5.5", 35),
        ("anthropic:claude-opus-4.7", 30),
        ("anthropic/claude-opus-4.7", 30),
        ("poolside:laguna-m.1", None),
        ("local:gpt-5.5", 0),
        ("nobody/nothing", None),
        ("baseline:bandit", None),
    ],
)
def test_an_estimate_needs_no_key(spec, cost):
    assert estimate_cost(spec, 1_000_000, 1_000_000) == cost


@pytest.mark.parametrize("usage", [Usage(), Usage(input_tokens=0, output_tokens=0), Usage(input_tokens=5)])
def test_uncounted_tokens_are_not_free(usage):
    assert cost_of(usage, find_price("openai", "gpt-5.5")) is None


OWN = {"mine": Scripted(Reply(text="Safe.", call=Call(usage=Usage(input_tokens=100, output_tokens=20))))}


@pytest.mark.parametrize(
    "spec", ["openai:gpt-5.5", "anthropic:claude-new-9", "poolside:x", "local:x", "mine"]
)
def test_a_users_price_wins_over_the_table(serve, spec):
    serve("Safe.")
    prices = {spec: UserPrice(2, 10)}
    done = run([(spec, question())] * 2, OWN, max_cost_usd=1, prices=prices)
    assert [reply.call.cost_usd for reply in done.outcomes] == pytest.approx([0.0004] * 2)
    assert estimate_cost(spec, 100, 20, prices) == pytest.approx(0.0004)


@pytest.mark.parametrize("spec", ["openai:gpt-new-9", "anthropic:claude-new-9", "poolside:x", "mine"])
def test_under_a_budget_the_first_unpriced_reply_is_kept_and_is_the_last(serve, spec):
    serve("Safe.")
    first, second = in_turn(spec, [question()] * 2, custom=OWN, max_cost_usd=1).outcomes
    assert (first.text, type(second)) == ("Safe.", ModelStopped)
    assert f"--price {spec}=INPUT,OUTPUT" in str(second)
    assert [reply.text for reply in in_turn(spec, [question()] * 2, custom=OWN).outcomes] == ["Safe."] * 2


def test_a_local_model_is_free_even_if_it_counts_no_tokens(serve):
    serve(Answer("Safe.", usage={"prompt_tokens": None}))
    done = in_turn("local:x", [question()] * 2, max_cost_usd=1)
    assert ([reply.call.cost_usd for reply in done.outcomes], done.notes) == ([0, 0], [])


@pytest.mark.parametrize(("spec", "word"), [(CHAT, "completion"), (RESPONSES, "output")])
@pytest.mark.parametrize(
    ("reasoning", "total", "output"), [(5, 120, 20), (5, 125, 25), (900, None, 920), (None, 1020, 920)]
)
def test_reasoning_that_is_counted_apart_adds_up(serve, spec, word, reasoning, total, output):
    serve(
        Answer(
            "Safe.", usage={f"{word}_tokens_details": {"reasoning_tokens": reasoning}, "total_tokens": total}
        )
    )
    assert ask(spec).call.usage.output_tokens == output
