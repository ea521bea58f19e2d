import genai_prices
import pytest
from hypothesis import given, strategies as st

from vulnmark.models.messages import Usage
from vulnmark.models.prices import cost_of, estimate_cost, find_price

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
        ("local:gpt-5.5", None),
        ("nobody/nothing", None),
        ("baseline:bandit", None),
    ],
)
def test_an_estimate_needs_no_key(spec, cost):
    assert estimate_cost(spec, 1_000_000, 1_000_000) == cost


@pytest.mark.parametrize("usage", [Usage(), Usage(input_tokens=0, output_tokens=0), Usage(input_tokens=5)])
def test_uncounted_tokens_are_not_free(usage):
    assert cost_of(usage, find_price("openai", "gpt-5.5")) is None
