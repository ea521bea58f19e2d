"""Which provider serves a model spec, at what address, under what name."""

import re
import ssl
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal
from urllib.parse import urlsplit

from vulnmark.errors import VulnmarkError, nearest
from vulnmark.models import names
from vulnmark.models.environment import (
    certificates_for,
    custom_headers,
    load_environment,
    proxy_for,
    without_credentials,
)

WireProtocol = Literal["chat", "responses", "messages"]

DEFAULT_BASE_URLS = {
    "openrouter": "https://openrouter.ai/api/v1",
    "openai": "https://api.openai.com/v1",
    "anthropic": "https://api.anthropic.com",
    "poolside": "https://inference.poolside.ai/v1",
    "local": "",
}
_PROTOCOL_NAMES: dict[WireProtocol, str] = {
    "chat": "Chat Completions",
    "responses": "Responses",
    "messages": "Messages",
}
ANTHROPIC_VERSION_WITH_TEMPERATURE = "2023-06-01"
_OPENAI_ADDRESS = re.compile(r"https://(\w+\.)?api\.openai\.com(:443)?(/|$)", re.I)
# Other tools' names for a server of one's own. OpenRouter has no such vendors.
_OWN_SERVER = re.compile(
    r"local(host)?|ollama(_chat)?|(hosted_)?vllm|lm[_-]?studio|llama[._-]?cpp|sglang|hf\.co"
)
_EXAMPLE_MODELS = ("openai:gpt-5.5", "anthropic:claude-haiku-4-5-20251001", "poolside:laguna-s-2.1")


@dataclass(frozen=True)
class Route:
    spec: str
    provider: str
    model: str
    """As this provider spells it."""
    protocol: WireProtocol
    """The one that vulnmark's own calls use."""
    protocols: tuple[WireProtocol, ...]
    """All that the provider speaks."""
    base_url: str = field(repr=False)
    key: str | None = field(repr=False)
    proxy: str | None = field(repr=False)
    headers: Mapping[str, str] = field(repr=False)
    certificates: ssl.SSLContext | None
    missing_key: str | None
    """The variable whose absence sent this model to OpenRouter."""
    anthropic_version: str
    safety_identifier: str | None

    @property
    def may_be_own_server(self) -> bool:
        return self.provider == "local" or (self.provider == "openai" and self.protocol == "chat")

    def obstacle_to_relaying(self, protocol: WireProtocol) -> str | None:
        """Why a program that speaks `protocol` cannot have this model."""
        if protocol not in self.protocols:
            spoken = " and ".join(_PROTOCOL_NAMES[each] for each in self.protocols)
            return (
                f"the agent speaks {_PROTOCOL_NAMES[protocol]}, and {self.provider} only {spoken}. "
                "Choose another agent, or reach the model through a provider that speaks it."
            )
        if self.provider == "openrouter" and re.search(r":online\b|@preset/", self.model, re.I):
            return "that name can give the model a web search, with which it could read the published fix."
        return None

    def takes_temperature(self, reasoning_effort: str | None) -> bool:
        """As far as is known before asking. The names on a local server say nothing."""
        if self.protocol == "messages" and self.anthropic_version > ANTHROPIC_VERSION_WITH_TEMPERATURE:
            return False
        return self.provider == "local" or names.takes_temperature(self.model, reasoning_effort)


@dataclass(frozen=True)
class ProviderStatus:
    name: str
    key_variable: str
    key_set: bool
    base_url: str
    """Without credentials. Empty if there is none."""
    protocol: WireProtocol


def key_variable(provider: str) -> str:
    return f"{provider.upper()}_API_KEY"


def url_variable(provider: str) -> str:
    return f"{provider.upper()}_BASE_URL"


def split_spec(spec: str) -> tuple[str, str]:
    """The provider that a spec asks for, and that provider's name for the model."""
    prefix, colon, name = (part.strip() for part in spec.partition(":"))
    provider = prefix.lower()
    if not colon or "/" in prefix:
        provider, name = "openrouter", spec.strip()
    if provider == "baseline":
        raise VulnmarkError(f"{spec!r} is not a baseline of this command. See its --help.")
    if not _is_model(provider, name):
        word = re.split("[:/]", spec.strip().lower())[0]
        meant = "local" if _OWN_SERVER.fullmatch(word) else word
        prefixes = [f"{known}:NAME" for known in DEFAULT_BASE_URLS if known != "openrouter"]
        hint = nearest(meant, DEFAULT_BASE_URLS).replace("?", ":NAME?")
        raise VulnmarkError(
            f"{spec!r} is not a model. Write vendor/model for OpenRouter, "
            f"or one of {', '.join(prefixes)}.{hint}"
        )
    return provider, names.spelt_for(provider, name)


def _is_model(provider: str, name: str) -> bool:
    """Code must not reach OpenRouter under a name that was meant for somewhere else."""
    if provider == "openrouter":
        vendor = re.fullmatch(r"[~@]?(\w[\w.-]*)/\S+", name)
        if not vendor or _OWN_SERVER.fullmatch(vendor[1].lower()):
            return False
    is_printable = name != "" and name.isprintable() and (provider == "local" or " " not in name)
    return provider in DEFAULT_BASE_URLS and is_printable


def provider_of(spec: str) -> str:
    """The provider that would receive the call, after any fallback. It needs no key."""
    provider = split_spec(spec)[0]
    return "openrouter" if _missing_key(provider, load_environment()) else provider


def secrets_in(environment: Mapping[str, str]) -> Iterator[str]:
    """Every provider's key and the values of its extra headers, whole and without a word such as Bearer."""
    for provider in DEFAULT_BASE_URLS:
        yield environment.get(key_variable(provider), "")
        for line in environment.get(f"{provider.upper()}_CUSTOM_HEADERS", "").splitlines():
            value = line.partition(":")[2].strip()
            yield from (value, value.rpartition(" ")[2])


def _missing_key(provider: str, environment: Mapping[str, str]) -> str | None:
    """The variable whose absence sends this provider's models to OpenRouter."""
    variable = key_variable(provider)
    return variable if provider in ("openai", "anthropic") and variable not in environment else None


def resolve(spec: str, environment: Mapping[str, str]) -> Route:
    provider, model = split_spec(spec)
    if missing_key := _missing_key(provider, environment):
        provider, model = "openrouter", names.on_openrouter(provider, model)
    key = _checked_key(spec, provider, missing_key, environment)
    base_url = _checked_base_url(spec, provider, environment, has_key=key is not None)
    return Route(
        spec=spec,
        provider=provider,
        model=model,
        protocol=_protocol(provider, environment),
        protocols=_protocols(provider, environment),
        base_url=base_url,
        key=key,
        proxy=proxy_for(base_url),
        headers=custom_headers(provider, environment),
        certificates=certificates_for(base_url, environment),
        missing_key=missing_key,
        anthropic_version=environment.get("ANTHROPIC_VERSION", ANTHROPIC_VERSION_WITH_TEMPERATURE),
        safety_identifier=_safety_identifier(base_url, environment) if provider == "openai" else None,
    )


def configured_models() -> list[str]:
    environment = load_environment()
    if listed := re.findall(r"[^\s,;]+", environment.get("VULNMARK_MODELS", "")):
        return list(dict.fromkeys(listed))
    return [spec for spec in _EXAMPLE_MODELS if key_variable(split_spec(spec)[0]) in environment]


def describe_providers() -> list[ProviderStatus]:
    environment = load_environment()
    return [
        ProviderStatus(
            name=provider,
            key_variable=key_variable(provider),
            key_set=key_variable(provider) in environment,
            base_url=without_credentials(_base_url(provider, environment)).partition("?")[0],
            protocol=_protocol(provider, environment),
        )
        for provider in DEFAULT_BASE_URLS
    ]


def _checked_key(
    spec: str, provider: str, missing_key: str | None, environment: Mapping[str, str]
) -> str | None:
    variable = key_variable(provider)
    key = environment.get(variable)
    if key is None and provider != "local":
        wanted = f"{missing_key} or {variable}" if missing_key else variable
        raise VulnmarkError(f"{spec} needs {wanted}. Set it in the environment or in .env.")
    if key is not None and not re.fullmatch(r"[!-~]+", key):
        raise VulnmarkError(
            f"{variable} holds a space, a line break or a character that is not ASCII. Paste the key again."
        )
    return key


def _base_url(provider: str, environment: Mapping[str, str]) -> str:
    url = environment.get(url_variable(provider), DEFAULT_BASE_URLS[provider]).rstrip("/")
    return url.removesuffix("/v1") if provider == "anthropic" else url.removesuffix("/chat/completions")


def _checked_base_url(spec: str, provider: str, environment: Mapping[str, str], has_key: bool) -> str:
    variable, url = url_variable(provider), _base_url(provider, environment)
    example = DEFAULT_BASE_URLS[provider] or "http://localhost:11434/v1"
    if not url:
        raise VulnmarkError(f"{spec} needs {variable}, the address of your server, such as {example}.")
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable or re.search(r"[\s?#]", url):
        raise VulnmarkError(f"{variable} must be an http or https address with no query, such as {example}.")
    if parts.username and has_key:
        raise VulnmarkError(f"{variable} holds a user name, and {key_variable(provider)} is set. Use one.")
    return url


def _safety_identifier(base_url: str, environment: Mapping[str, str]) -> str | None:
    """Without one, a cyber_policy suspension falls on the user's whole organization.

    Chat Completions servers other than OpenAI's may reject the field, so they get it only on request.
    """
    is_understood = _OPENAI_ADDRESS.match(base_url) or _protocol("openai", environment) == "responses"
    return environment.get("OPENAI_SAFETY_IDENTIFIER", "vulnmark" if is_understood else None)


def _protocols(provider: str, environment: Mapping[str, str]) -> tuple[WireProtocol, ...]:
    if provider in ("openrouter", "local"):
        return tuple(_PROTOCOL_NAMES)
    if provider == "openai" and environment.get("OPENAI_PROTOCOL", "").lower() != "chat":
        return "chat", "responses"
    return (_protocol(provider, environment),)


def _protocol(provider: str, environment: Mapping[str, str]) -> WireProtocol:
    if provider != "openai":
        return "messages" if provider == "anthropic" else "chat"
    protocol = environment.get("OPENAI_PROTOCOL", "auto").lower()
    if protocol not in ("responses", "chat", "auto"):
        raise VulnmarkError("OPENAI_PROTOCOL must be responses, chat or auto.")
    is_openai = protocol == "auto" and _OPENAI_ADDRESS.match(_base_url(provider, environment))
    return "responses" if protocol == "responses" or is_openai else "chat"
