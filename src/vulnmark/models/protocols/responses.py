"""OpenAI's Responses API, used without state: every turn sends the whole conversation."""

from collections.abc import Iterator

import httpx2
import openai
from openai.resources.responses import AsyncResponses

from vulnmark.models.messages import Reply, Request, UserMessage
from vulnmark.models.protocols import replies, sdk_http, wire
from vulnmark.models.protocols.settings import SMALLEST_RESPONSES_CAP
from vulnmark.models.protocols.wire import Json
from vulnmark.models.routing import Route

_NO_REASONING_TO_INCLUDE = ("param: include", "encrypted content is not supported")


class Adapter:
    def __init__(self, route: Route) -> None:
        self._route = route
        self._client = openai.AsyncOpenAI(**sdk_http.client_options(route))
        self._responses = AsyncResponses(self._client).with_raw_response
        self._can_encrypt_reasoning = True

    async def close(self) -> None:
        await self._client.close()

    async def send(self, request: Request, temperature: float | None) -> Reply:
        parameters = self._parameters(request, temperature)
        try:
            # Raw, because the SDK's types would hide an error inside a 200 and reshape the items to replay.
            response = (await self._responses.create(**parameters)).http_response
        except openai.APIStatusError as error:
            failure = sdk_http.status_failure(error.response)
            # A model that does not reason may refuse to be asked for its reasoning.
            if "include" in parameters and any(map(failure.rejects, _NO_REASONING_TO_INCLUDE)):
                self._can_encrypt_reasoning = False
                return await self.send(request, temperature)
            raise failure from error
        except (openai.OpenAIError, httpx2.HTTPError) as error:
            raise sdk_http.transport_failure(error) from error
        body = wire.json_object(response.status_code, response.content, response.headers)
        with wire.expecting("a response"):
            return replies.read_response(
                body, response.headers, parameters.get("max_output_tokens"), len(request.messages)
            )

    def _parameters(self, request: Request, temperature: float | None) -> Json:
        settings = request.settings
        parameters: Json = {
            "model": self._route.model,
            "input": list(self._input(request)),
            "store": False,
            "safety_identifier": self._route.safety_identifier,
        }
        if self._can_encrypt_reasoning:
            parameters["include"] = ["reasoning.encrypted_content"]
        if request.system:
            parameters["instructions"] = request.system
        if temperature is not None:
            parameters["temperature"] = temperature
        if settings.max_tokens is not None:
            parameters["max_output_tokens"] = max(settings.max_tokens, SMALLEST_RESPONSES_CAP)
        if settings.reasoning_effort:
            parameters["reasoning"] = {"effort": settings.reasoning_effort}
        if request.tools:
            # Strict, the default here, would make every optional parameter required.
            parameters["tools"] = [
                {"type": "function", "strict": False, **vars(tool)} for tool in request.tools
            ]
            parameters["prompt_cache_key"] = wire.conversation_key(request)
        return parameters

    def _input(self, request: Request) -> Iterator[Json]:
        for message in request.messages:
            if isinstance(message, UserMessage):
                yield {"role": "user", "content": message.text}
            elif isinstance(message, Reply):
                is_ours = message.call.route == self._route.provider and isinstance(message.replay, list)
                items = list(message.replay) if is_ours else []
                # Reasoning that led to nothing is refused when sent back.
                while items and items[-1]["type"] == "reasoning":
                    items.pop()
                yield from items or _rebuilt(message)
            else:
                for result in message.results:
                    yield {"type": "function_call_output", "call_id": result.call_id, "output": result.text}


def _rebuilt(reply: Reply) -> Iterator[Json]:
    if reply.text or not reply.tool_calls:
        yield {"role": "assistant", "content": reply.text or "(no reply)"}
    for call in reply.tool_calls:
        arguments = wire.replayable(call.arguments)
        yield {"type": "function_call", "call_id": call.id, "name": call.name, "arguments": arguments}
