"""Chat Completions, as OpenRouter, Poolside, OpenAI and local servers each speak it."""

import json
import math
import socket
from collections.abc import Iterator, Mapping
from typing import Any

import aiohttp

from vulnmark.limits import REPLY_BYTES
from vulnmark.models.endings import CallFailure, classify, read_ending, reply_too_large
from vulnmark.models.messages import Call, Reply, Request, ToolCall, UserMessage
from vulnmark.models.protocols import wire
from vulnmark.models.protocols.wire import Json
from vulnmark.models.routing import Route

_REASONING_FIELDS = ("reasoning_details", "reasoning_content", "reasoning")


class Adapter:
    def __init__(self, route: Route) -> None:
        self._route = route
        self._url = f"{route.base_url}/chat/completions"
        self._cap_name = "max_completion_tokens" if route.provider == "openai" else "max_tokens"
        self._headers = {"Content-Type": "application/json"}
        if route.key:
            self._headers["Authorization"] = f"Bearer {route.key}"
        self._headers |= route.headers
        # The pool limits requests in flight and their time, so aiohttp must not.
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(
                limit=0, ssl=route.certificates or True, socket_factory=_open_socket
            ),
            timeout=aiohttp.ClientTimeout(total=None),
            cookie_jar=aiohttp.DummyCookieJar(),
        )

    async def close(self) -> None:
        await self._session.close()

    async def send(self, request: Request, temperature: float | None) -> Reply:
        body = self._body(request, temperature)
        try:
            status, content, headers = await self._post(body)
            answer = wire.json_object(status, content, headers)
        except CallFailure as failure:
            if "max_completion_tokens" in body and failure.rejects("max_completion_tokens"):
                self._cap_name = "max_tokens"
                return await self.send(request, temperature)
            if self._route.provider == "openai" and request.tools and failure.rejects("reasoning_effort"):
                failure.message += " Set OPENAI_PROTOCOL=responses."
            raise
        with wire.expecting("a chat completion"):
            return self._reply(answer, headers, len(request.messages))

    async def _post(self, body: Json) -> tuple[int, bytes, Mapping[str, str]]:
        try:
            async with self._session.post(
                self._url,
                data=json.dumps(body).encode(),
                headers=self._headers,
                proxy=self._route.proxy,
                allow_redirects=False,
            ) as response:
                content = bytearray()
                async for chunk in response.content.iter_any():
                    content += chunk
                    if len(content) > REPLY_BYTES:
                        raise reply_too_large()
                return response.status, bytes(content), response.headers
        except (aiohttp.ClientConnectorError, aiohttp.ClientHttpProxyError) as error:
            raise CallFailure("unreachable", str(error)) from error
        except (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError) as error:
            raise CallFailure("connection_lost", f"{type(error).__name__}: {error}") from error

    def _body(self, request: Request, temperature: float | None) -> Json:
        body: Json = {"model": self._route.model, "messages": list(self._messages(request))}
        if temperature is not None:
            body["temperature"] = temperature
        if request.settings.max_tokens is not None:
            body[self._cap_name] = request.settings.max_tokens
        if request.tools:
            body["tools"] = [{"type": "function", "function": vars(tool)} for tool in request.tools]
        return body | _provider_fields(self._route, request)

    def _messages(self, request: Request) -> Iterator[Json]:
        if request.system:
            yield {"role": "system", "content": request.system}
        for message in request.messages:
            if isinstance(message, UserMessage):
                yield {"role": "user", "content": message.text}
            elif isinstance(message, Reply):
                is_ours = message.call.route == self._route.provider and isinstance(message.replay, dict)
                yield message.replay if is_ours else _turn({"content": message.text}, message.tool_calls)
            else:
                for result in message.results:
                    yield {"role": "tool", "tool_call_id": result.call_id, "content": result.text}

    def _reply(self, body: Json, headers: Mapping[str, str], position: int) -> Reply:
        choice = (body.get("choices") or [{}])[0]
        reasons = choice.get("finish_reason"), choice.get("native_finish_reason")
        usage = wire.openai_usage(body.get("usage"), "prompt", "completion")
        call = Call(answered_by=body.get("model") or None, usage=usage, cost_usd=_cost(body.get("usage")))
        if error := body.get("error") or choice.get("error"):
            failure = classify(200, {"error": error}, headers, call)
            # OpenRouter may tell what the error was only in the upstream provider's reason.
            if failure.kind == "server_error" and reasons[1]:
                failure.message += f" ({reasons[1]})"
                failure.kind = classify(200, {"error": {"code": reasons[1]}}, {}).kind
            raise failure
        if not choice:
            raise CallFailure("bad_reply", "the reply has no choices", call=call)
        message = choice.get("message") or {}
        calls, text = _tool_calls(message, position), message.get("content") or ""
        if isinstance(text, list):
            text = "".join(part["text"] for part in text if part.get("type") == "text")
        read_ending(call, bool(calls), *reasons)
        if call.stop == "refused" or message.get("refusal"):
            call.stop, call.stop_detail = "refused", None
            return Reply(text=message.get("refusal") or text, call=call)
        return Reply(text=text, tool_calls=calls, call=call, replay=_turn(message, calls))


def _open_socket(address_info: tuple[Any, ...]) -> socket.socket:
    opened = socket.socket(*address_info[:3])
    for option in wire.KEEPALIVE:
        opened.setsockopt(*option)
    return opened


def _provider_fields(route: Route, request: Request) -> Json:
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


def _tool_calls(message: Json, position: int) -> list[ToolCall]:
    calls: list[ToolCall] = []
    for index, raw in enumerate(message.get("tool_calls") or []):
        is_repeat = any(call.id == raw.get("id") for call in calls)
        call_id, function = None if is_repeat else raw.get("id"), raw["function"]
        fallback_id = f"call_{position}_{index}"
        calls.append(wire.tool_call(call_id, function["name"], function.get("arguments"), fallback_id))
    return calls


def _turn(message: Json, calls: list[ToolCall]) -> Json:
    turn: Json = {"role": "assistant", "content": message.get("content") or (None if calls else "(no reply)")}
    turn |= {name: message[name] for name in _REASONING_FIELDS if message.get(name) is not None}
    if calls:
        # Further fields of a call can hold a signature of the reasoning behind it.
        originals = message.get("tool_calls") or [{}] * len(calls)
        turn["tool_calls"] = [
            {name: value for name, value in original.items() if name != "index"}
            | {
                "id": call.id,
                "type": "function",
                "function": {"name": call.name, "arguments": wire.replayable(call.arguments)},
            }
            for call, original in zip(calls, originals, strict=True)
        ]
    return turn


def _cost(usage: object) -> float | None:
    """With the user's own upstream key, OpenRouter's `cost` is only its fee."""
    if not isinstance(usage, dict):
        return None
    parts = [usage.get("cost")]
    if usage.get("is_byok"):
        parts.append((usage.get("cost_details") or {}).get("upstream_inference_cost"))
    amounts = [part for part in parts if isinstance(part, int | float) and 0 <= part < math.inf]
    return float(sum(amounts)) if len(amounts) == len(parts) else None
