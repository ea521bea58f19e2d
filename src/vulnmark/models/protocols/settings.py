"""How each protocol and provider spells a contestant's settings."""

import json

from vulnmark.models import names
from vulnmark.models.endings import CallFailure
from vulnmark.models.messages import Request
from vulnmark.models.protocols import wire
from vulnmark.models.protocols.wire import Json
from vulnmark.models.routing import Route, WireProtocol

SMALLEST_RESPONSES_CAP = 16
_THINKING_BUDGETS = {
    "minimal": 1024,
    "low": 2048,
    "medium": 8192,
    "high": 16_384,
    "xhigh": 24_576,
    "max": 24_576,
}


def chat_cap_name(route: Route) -> str:
    return "max_completion_tokens" if route.provider == "openai" else "max_tokens"


def chat_fields(route: Route, request: Request) -> Json:
    effort = request.settings.reasoning_effort
    fields: Json = {}
    if route.provider == "openrouter":
        # Left on, this cuts the middle out of a long prompt, and the model is graded on code it never saw.
        fields["plugins"] = [{"id": "context-compression", "enabled": False}]
        if effort:
            fields["reasoning"] = {"effort": effort}
        if request.tools:
            fields["prompt_cache_key"] = wire.conversation_key(request)
        if request.tools and route.model.lstrip("~").startswith("anthropic/"):
            fields["cache_control"] = {"type": "ephemeral"}
    elif effort and route.provider == "poolside":
        fields["chat_template_kwargs"] = {"enable_thinking": effort != "none"}
    elif effort:
        fields["reasoning_effort"] = effort
    if route.safety_identifier:
        fields["safety_identifier"] = route.safety_identifier
    return fields


def cap_and_thinking(model: str, effort: str | None, cap: int) -> Json:
    if not effort or effort == "none":
        switched_off = {"thinking": {"type": "disabled"}} if effort else {}
        return {"max_tokens": cap, **switched_off}
    if not names.needs_thinking_budget(model):
        return {"max_tokens": cap, "thinking": {"type": "adaptive"}, "output_config": {"effort": effort}}
    if effort not in _THINKING_BUDGETS:
        raise CallFailure(
            "bad_request", f"{model} takes a reasoning effort of none, {', '.join(_THINKING_BUDGETS)}"
        )
    budget = _within_cap(_THINKING_BUDGETS[effort], cap)
    return {"max_tokens": cap, "thinking": {"type": "enabled", "budget_tokens": budget}}


def _within_cap(budget: int, cap: int) -> int:
    """A quarter of the cap is kept for the answer."""
    return max(_THINKING_BUDGETS["minimal"], min(budget, cap * 3 // 4))


def held_to(
    route: Route, protocol: WireProtocol, body: Json, request: Request, temperature: float | None
) -> Json:
    """A program's request, with the route's model and with `request.settings` in place of its own."""
    held = body | {"model": route.model, "temperature": temperature}
    if temperature is None:
        del held["temperature"]
    {"chat": _hold_chat, "responses": _hold_responses, "messages": _hold_messages}[protocol](
        route, held, request
    )
    return held


def _hold_chat(route: Route, body: Json, request: Request) -> None:
    if request.settings.max_tokens:
        _remove(body, "max_tokens", "max_completion_tokens")
        body[chat_cap_name(route)] = request.settings.max_tokens
    if request.settings.reasoning_effort:
        _remove(body, "reasoning", "reasoning_effort", "thinking", "chat_template_kwargs")
    ours = chat_fields(route, request)
    # The program may see to caching itself, and a request holds only so many cache marks.
    if "prompt_cache_key" in body:
        _remove(ours, "prompt_cache_key")
    if "cache_control" in ours and '"cache_control"' in json.dumps(body):
        del ours["cache_control"]
    body |= ours
    # Without this a stream tells no tokens. Poolside always tells them, and takes no unknown field.
    if body.get("stream") and route.provider != "poolside":
        body["stream_options"] = {"include_usage": True}


def _hold_responses(route: Route, body: Json, request: Request) -> None:
    body["store"] = False
    if request.settings.max_tokens:
        body["max_output_tokens"] = max(request.settings.max_tokens, SMALLEST_RESPONSES_CAP)
    if effort := request.settings.reasoning_effort:
        body["reasoning"] = (body.get("reasoning") or {}) | {"effort": effort}
    if route.safety_identifier:
        body["safety_identifier"] = route.safety_identifier


def _hold_messages(route: Route, body: Json, request: Request) -> None:
    if cap := request.settings.max_tokens:
        body["max_tokens"] = cap
        if isinstance(budget := (body.get("thinking") or {}).get("budget_tokens"), int):
            body["thinking"] = body["thinking"] | {"budget_tokens": _within_cap(budget, cap)}
    if effort := request.settings.reasoning_effort:
        output = dict(body.pop("output_config", None) or {})
        _remove(output, "effort")
        body |= cap_and_thinking(route.model, effort, wire.count(body, "max_tokens") or 0)
        if output:
            body["output_config"] = output | body.get("output_config", {})
        # A message can carry an effort of its own.
        body["messages"] = [
            {name: value for name, value in each.items() if name != "output_config"}
            for each in body["messages"]
        ]
    if effort == "none":
        # Its edits to thinking are refused once thinking is off.
        _remove(body, "context_management")


def _remove(body: Json, *fields: str) -> None:
    for name in fields:
        body.pop(name, None)
