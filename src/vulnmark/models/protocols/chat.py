"""Chat Completions, as OpenRouter, Poolside, OpenAI and local servers each speak it."""

from collections.abc import Iterator

from vulnmark.models.endings import CallFailure
from vulnmark.models.messages import Reply, Request, UserMessage
from vulnmark.models.protocols import replies, settings, wire
from vulnmark.models.protocols.client import Client, whole
from vulnmark.models.protocols.wire import Json
from vulnmark.models.routing import Route


class Adapter:
    def __init__(self, route: Route) -> None:
        self._route = route
        self._cap_name = settings.chat_cap_name(route)
        self._client = Client(route)

    async def close(self) -> None:
        await self._client.close()

    async def send(self, request: Request, temperature: float | None) -> Reply:
        body = self._body(request, temperature)
        try:
            async with self._client.post("chat", body) as response:
                headers = response.headers
                answer = wire.json_object(response.status, await whole(response), headers)
        except CallFailure as failure:
            if "max_completion_tokens" in body and failure.rejects("max_completion_tokens"):
                self._cap_name = "max_tokens"
                return await self.send(request, temperature)
            if self._route.provider == "openai" and request.tools and failure.rejects("reasoning_effort"):
                failure.message += " Set OPENAI_PROTOCOL=responses."
            raise
        with wire.expecting("a chat completion"):
            return replies.read_chat(answer, headers, len(request.messages))

    def _body(self, request: Request, temperature: float | None) -> Json:
        body: Json = {"model": self._route.model, "messages": list(self._messages(request))}
        if temperature is not None:
            body["temperature"] = temperature
        if request.settings.max_tokens is not None:
            body[self._cap_name] = request.settings.max_tokens
        if request.tools:
            body["tools"] = [{"type": "function", "function": vars(tool)} for tool in request.tools]
        return body | settings.chat_fields(self._route, request)

    def _messages(self, request: Request) -> Iterator[Json]:
        if request.system:
            yield {"role": "system", "content": request.system}
        for message in request.messages:
            if isinstance(message, UserMessage):
                yield {"role": "user", "content": message.text}
            elif isinstance(message, Reply):
                is_ours = message.call.route == self._route.provider and isinstance(message.replay, dict)
                yield (
                    message.replay
                    if is_ours
                    else replies.chat_turn({"content": message.text}, message.tool_calls)
                )
            else:
                for result in message.results:
                    yield {"role": "tool", "tool_call_id": result.call_id, "content": result.text}
