"""Anthropic's Messages API."""

import json
import re
from collections.abc import Iterator

import anthropic
import httpx2
from anthropic.resources.messages import AsyncMessages

from vulnmark.models.endings import CallFailure, classify
from vulnmark.models.messages import Call, Reply, Request, UserMessage
from vulnmark.models.protocols import replies, sdk_http, settings, wire
from vulnmark.models.protocols.wire import Json
from vulnmark.models.routing import ANTHROPIC_VERSION_WITH_TEMPERATURE, Route

_DEFAULT_CAP = 64_000
"""Every Claude since 4.5 can write this much, and the newer ones reason unasked."""
_SMALLEST_DEFAULT_CAP = 2000
_LARGEST_UNSTREAMED_CAP = 21_333
"""Above this a reply may take over ten minutes, and an idle connection may be dropped."""
_MOST_PAUSES = 8


class Adapter:
    def __init__(self, route: Route) -> None:
        self._route = route
        self._client = anthropic.AsyncAnthropic(**sdk_http.client_options(route))
        self._messages = AsyncMessages(self._client)
        self._default_cap = _DEFAULT_CAP

    async def close(self) -> None:
        await self._client.close()

    async def send(self, request: Request, temperature: float | None) -> Reply:
        if request.settings.max_tokens:
            return await self._converse(self._parameters(request, temperature, request.settings.max_tokens))
        cap = self._default_cap
        while True:
            try:
                reply = await self._converse(self._parameters(request, temperature, cap))
            except CallFailure as failure:
                # Our own choice of cap must not fail a call: older models and long prompts get less.
                if (cap := _lower_cap(failure, cap)) < _SMALLEST_DEFAULT_CAP:
                    raise
                if failure.kind == "bad_request":
                    self._default_cap = cap
            else:
                reply.call.max_tokens = cap
                return reply

    async def _converse(self, parameters: Json) -> Reply:
        history = parameters["messages"]
        blocks: list[Json] = []
        call = Call()
        for _ in range(_MOST_PAUSES):
            try:
                body = await self._exchange(parameters)
                with wire.expecting("a message"):
                    call = Call(
                        answered_by=body.get("model") or None,
                        usage=replies.add_message_usage(call.usage, body.get("usage")),
                    )
                    blocks += body["content"]
                    if body.get("stop_reason") != "pause_turn":
                        return replies.read_message(body, blocks, call)
            except CallFailure as failure:
                failure.call = call
                raise
            parameters["messages"] = [*history, {"role": "assistant", "content": blocks}]
        raise CallFailure("bad_reply", f"the turn was paused {_MOST_PAUSES} times", call=call)

    async def _exchange(self, parameters: Json) -> Json:
        headers: Json = {"anthropic-version": self._route.anthropic_version}
        if self._route.anthropic_version == ANTHROPIC_VERSION_WITH_TEMPERATURE:
            # Gateways that know only this version look for the key in its header of that time.
            headers |= {"X-Api-Key": self._route.key, "Authorization": anthropic.omit}
        try:
            if parameters["max_tokens"] > _LARGEST_UNSTREAMED_CAP:
                return await self._stream(parameters | {"extra_headers": headers})
            # Raw, because the SDK's types would hide an error inside a 200.
            raw = await self._messages.with_raw_response.create(**parameters, extra_headers=headers)
            return await _whole(raw.http_response)
        except anthropic.APIStatusError as error:
            if error.status_code < 300:
                raise classify(error.status_code, error.body, error.response.headers) from error
            raise sdk_http.status_failure(error.response) from error
        except (anthropic.AnthropicError, httpx2.HTTPError) as error:
            raise sdk_http.transport_failure(error) from error

    async def _stream(self, parameters: Json) -> Json:
        async with self._messages.stream(**parameters) as stream:
            # Some gateways answer with one message even so.
            if "event-stream" not in stream.response.headers.get("content-type", ""):
                return await _whole(stream.response)
            with wire.expecting("a stream of events"):
                message = await stream.get_final_message()
                content = json.dumps(message.to_dict(warnings=False), default=str)
        if message.stop_reason is None:
            raise CallFailure("connection_lost", "the stream ended before the reply did")
        return wire.json_object(200, content.encode(), {})

    def _parameters(self, request: Request, temperature: float | None, cap: int) -> Json:
        parameters: Json = {"model": self._route.model, "messages": list(self._turns(request))}
        parameters |= settings.cap_and_thinking(self._route.model, request.settings.reasoning_effort, cap)
        if request.system:
            parameters["system"] = request.system
        if temperature is not None:
            # The SDK has no such argument, since the newest API version has no such parameter.
            parameters["extra_body"] = {"temperature": temperature}
        if request.tools:
            parameters["cache_control"] = {"type": "ephemeral"}
            parameters["tools"] = [
                {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}
                for tool in request.tools
            ]
        return parameters

    def _turns(self, request: Request) -> Iterator[Json]:
        for message in request.messages:
            if isinstance(message, UserMessage):
                yield {"role": "user", "content": message.text}
            elif isinstance(message, Reply):
                is_ours = message.call.route == self._route.provider and isinstance(message.replay, list)
                yield {
                    "role": "assistant",
                    "content": _sendable(message.replay if is_ours else _rebuilt(message)),
                }
            else:
                results = [
                    {
                        "type": "tool_result",
                        "tool_use_id": result.call_id,
                        "content": result.text,
                        "is_error": result.is_error,
                    }
                    for result in message.results
                ]
                yield {"role": "user", "content": results}


async def _whole(response: httpx2.Response) -> Json:
    body = wire.json_object(response.status_code, await response.aread(), response.headers)
    if body.get("error"):
        raise classify(response.status_code, body, response.headers)
    return body


def _lower_cap(failure: CallFailure, cap: int) -> int:
    """A cap that may mend this failure, or 0."""
    names_cap = re.search(rf"max_(\w+_)?tokens|\b{cap}\b", failure.message)
    if failure.kind not in ("bad_request", "context_overflow") or not names_cap:
        return 0
    # Anthropic writes "cap > limit", or "prompt + cap > limit".
    if sizes := re.search(rf"(?:(\d+) \+ )?{cap} > (\d+)", failure.message):
        return min(cap - 1, int(sizes[2]) - int(sizes[1] or 0))
    return cap // 2


def _rebuilt(reply: Reply) -> list[Json]:
    return [{"type": "text", "text": reply.text}] + [
        {
            "type": "tool_use",
            "id": call.id,
            "name": call.name,
            "input": json.loads(wire.replayable(call.arguments)),
        }
        for call in reply.tool_calls
    ]


def _sendable(blocks: list[Json]) -> list[Json]:
    """The API refuses some of its own output: blank text, unsigned thinking, a turn with no answer."""
    kept = [
        block
        for block in blocks
        if not (block["type"] == "text" and not block["text"].strip())
        and not (block["type"] == "thinking" and not block.get("signature"))
    ]
    if not kept or kept[-1]["type"] in ("thinking", "redacted_thinking"):
        kept.append({"type": "text", "text": "(no reply)"})
    return kept
