import pytest

from vulnmark.errors import VulnmarkError
from vulnmark.models.routing import configured_models, describe_providers, provider_of, resolve

ROUTER = {"OPENROUTER_API_KEY": "k"}
ALL = ROUTER | {"OPENAI_API_KEY": "k", "ANTHROPIC_API_KEY": "k", "POOLSIDE_API_KEY": "k"}


@pytest.mark.parametrize(
    ("spec", "environment", "provider", "model"),
    [
        ("a/b:free", ALL, "openrouter", "a/b:free"),
        ("OpenRouter:a/b:free", ALL, "openrouter", "a/b:free"),
        ("openai/gpt-chat-latest", ALL, "openrouter", "openai/gpt-chat-latest"),
        ("a/b-latest", ALL, "openrouter", "~a/b-latest"),
        ("~a/b-latest", ALL, "openrouter", "~a/b-latest"),
        ("openai:gpt-latest", ALL, "openai", "gpt-latest"),
        ("openai:gpt-latest", ROUTER, "openrouter", "~openai/gpt-latest"),
        ("anthropic:claude-opus-4.7", ALL, "anthropic", "claude-opus-4-7"),
        ("anthropic:claude-opus-4.7", ROUTER, "openrouter", "anthropic/claude-opus-4.7"),
        ("anthropic:claude-opus-4-7", ROUTER, "openrouter", "anthropic/claude-opus-4.7"),
        ("anthropic:claude-haiku-4-5-20251001", ROUTER, "openrouter", "anthropic/claude-haiku-4.5"),
        ("anthropic:claude-sonnet-4-20250514", ROUTER, "openrouter", "anthropic/claude-sonnet-4"),
        (" OpenAI: gpt-5.5", ALL, "openai", "gpt-5.5"),
        ("poolside:laguna-m.1", ALL, "poolside", "poolside/laguna-m.1"),
        ("poolside:poolside/laguna-s-2.1", ALL, "poolside", "poolside/laguna-s-2.1"),
        ("local:qwen3:8b", {"LOCAL_BASE_URL": "http://localhost:1/v1"}, "local", "qwen3:8b"),
    ],
)
def test_where_a_spec_goes(spec, environment, provider, model):
    route = resolve(spec, environment)
    assert (route.provider, route.model) == (provider, model)


@pytest.mark.parametrize(
    ("variables", "protocol"),
    [
        ({}, "responses"),
        ({"OPENAI_BASE_URL": "https://eu.api.openai.com/v1/"}, "responses"),
        ({"OPENAI_BASE_URL": "https://api.openai.com.example/v1"}, "chat"),
        ({"OPENAI_BASE_URL": "http://localhost/v1", "OPENAI_PROTOCOL": "Responses"}, "responses"),
        ({"OPENAI_PROTOCOL": "chat"}, "chat"),
    ],
)
def test_which_protocol_openai_gets(variables, protocol):
    assert resolve("openai:x", ALL | variables).protocol == protocol


@pytest.mark.parametrize(
    ("variables", "identifier"),
    [
        ({"OPENAI_PROTOCOL": "chat"}, "vulnmark"),
        ({"OPENAI_BASE_URL": "http://localhost/v1"}, None),
        ({"OPENAI_BASE_URL": "http://localhost/v1", "OPENAI_SAFETY_IDENTIFIER": "team"}, "team"),
    ],
)
def test_the_safety_identifier_goes_where_it_is_understood(variables, identifier):
    assert resolve("openai:x", ALL | variables).safety_identifier == identifier
    assert resolve("a/b", ALL | variables).safety_identifier is None


@pytest.mark.parametrize("ending", ["", "/", "/v1", "/v1/"])
def test_anthropics_address_with_or_without_v1(ending):
    assert resolve("anthropic:x", ALL | {"ANTHROPIC_BASE_URL": f"http://h{ending}"}).base_url == "http://h"


@pytest.mark.parametrize(
    ("spec", "environment", "message"),
    [
        ("a/b", {}, "needs OPENROUTER_API_KEY"),
        ("openai:x", {}, "needs OPENAI_API_KEY or OPENROUTER_API_KEY"),
        ("poolside:x", ROUTER, "needs POOLSIDE_API_KEY"),
        ("local:x", {}, "needs LOCAL_BASE_URL"),
        ("local:x", {"LOCAL_BASE_URL": "localhost:11434"}, "must be an http or https address"),
        ("local:x", {"LOCAL_BASE_URL": "http://h:port/v1"}, "must be an http or https address"),
        ("local:x", {"LOCAL_BASE_URL": "http://h/v1?key=secret"}, "with no query"),
        ("a/b", ROUTER | {"OPENROUTER_BASE_URL": "http://me:secret@h"}, "holds a user name"),
        ("a/b", {"OPENROUTER_API_KEY": "secret\nsecret"}, "Paste the key again"),
        ("a/b", {"OPENROUTER_API_KEY": "\u201csecret\u201d"}, "Paste the key again"),
        ("openai:x", ALL | {"OPENAI_PROTOCOL": "rest"}, "responses, chat or auto"),
        ("a/b", ROUTER | {"OPENROUTER_CUSTOM_HEADERS": "secret"}, "one header to a line"),
        ("a/b", ROUTER | {"REQUESTS_CA_BUNDLE": "gone.pem"}, "REQUESTS_CA_BUNDLE: cannot read"),
        ("openai:", ALL, "is not a model"),
        ("a/b c/d", ALL, "is not a model"),
        ("baseline:typo", ALL, "is not a baseline"),
    ],
)
def test_a_bad_set_up_is_named_without_its_secret(spec, environment, message):
    with pytest.raises(VulnmarkError, match=message) as raised:
        resolve(spec, environment)
    assert "secret" not in str(raised.value)


@pytest.mark.parametrize(
    ("model", "effort", "takes"),
    [
        ("openai/gpt-4.1", None, True),
        ("openai/gpt-oss-120b", "high", True),
        ("openai/o3", None, False),
        ("openai/gpt-5-mini", None, False),
        ("openai/gpt-5.4", None, True),
        ("openai/gpt-5.4", "low", False),
        ("openai/gpt-5.5", None, False),
        ("openai/gpt-5.5", "none", True),
        ("openai/gpt-6", None, False),
        ("anthropic/claude-3.5-sonnet", None, True),
        ("anthropic/claude-sonnet-4-20250514", None, True),
        ("anthropic/claude-haiku-4.5", "low", False),
        ("anthropic/claude-opus-4.7", None, False),
        ("anthropic/claude-haiku-5-5", None, False),
        ("anthropic/claude-mythos-preview", None, False),
    ],
)
def test_which_models_take_a_temperature(model, effort, takes):
    assert resolve(model, ROUTER).takes_temperature(effort) is takes


def test_configured_models(monkeypatch):
    assert configured_models() == []
    monkeypatch.setenv("POOLSIDE_API_KEY", "k")
    assert configured_models() == ["poolside:laguna-s-2.1"]
    monkeypatch.setenv("VULNMARK_MODELS", "a/b, local:c a/b,")
    assert configured_models() == ["a/b", "local:c"]


def test_a_description_shows_no_credentials(monkeypatch):
    monkeypatch.setenv("LOCAL_BASE_URL", "http://me:secret@localhost/v1?key=secret")
    monkeypatch.setenv("LOCAL_API_KEY", "secret")
    local = describe_providers()[-1]
    assert (local.name, local.key_set, local.base_url) == ("local", True, "http://localhost/v1")


@pytest.mark.parametrize(
    ("spec", "meant"),
    [
        ("ollama:llama3", "local"),
        ("locl:qwen", "local"),
        ("vllm:Qwen/Qwen3-8B", "local"),
        ("ollama/llama3", "local"),
        ("Antropic:claude-opus-5", "anthropic"),
        ("llama3", None),
        ("qwen3:8b", None),
        ("./models/qwen.gguf", None),
    ],
)
def test_a_name_meant_for_elsewhere_never_goes_to_openrouter(spec, meant):
    with pytest.raises(
        VulnmarkError, match="openai:NAME, anthropic:NAME, poolside:NAME, local:NAME"
    ) as raised:
        resolve(spec, ALL)
    assert not meant or str(raised.value).endswith(f"Did you mean {meant}:NAME?")


def test_who_receives_a_call_is_known_with_no_key(monkeypatch):
    specs = ["a/b", "openai:x", "anthropic:x", "poolside:x", "local:x"]
    monkeypatch.setenv("OPENAI_API_KEY", "k")
    assert list(map(provider_of, specs)) == ["openrouter", "openai", "openrouter", "poolside", "local"]
