"""One try at a request that an agent program wrote. The answer is read on its way through."""

import asyncio
import json
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from vulnmark.limits import MIB, STREAM_BYTES
from vulnmark.models.endings import CallFailure, classify
from vulnmark.models.ledger import Ledger
from vulnmark.models.messages import CHARACTERS_PER_TOKEN, Call, Reply, Request, Usage
from vulnmark.models.protocols import replies, settings, wire
from vulnmark.models.protocols.client import Client, whole
from vulnmark.models.protocols.streams import ASSEMBLIES, Assembly, EventSplitter, data_of
from vulnmark.models.protocols.wire import Json
from vulnmark.models.routing import Route, WireProtocol

if TYPE_CHECKING:
    from aiohttp import ClientResponse

ESTIMATED = "cut off, so its tokens are estimated"
"""The `stop_detail` of a call that ended before the provider had counted it."""

_WAIT_FOR_THE_END_S = 1.0


@dataclass(eq=False)
class RelayedCall:
    protocol: WireProtocol
    body: Json
    headers: Mapping[str, str]
    request: Request
    """The same in our terms, with the contestant's settings, for the budget and the health checks."""
    sets_effort: bool
    """False if the effort in `request` is the program's own."""
    on_events: Callable[[bytes], None]
    """Gets a stream as it comes."""
    on_billed: Callable[[Call], None]
    """Gets each try that the provider charges for, answered or not."""
    has_streamed: bool = False
    has_ended: bool = False
    """Whether the last event of its stream has come."""
    response: tuple[int, bytes] | None = None
    """The status and the body of the last try, if it was no stream."""
    made_at: float = field(default_factory=time.monotonic)
    sent_at: float | None = None
    """When the last try began. None while the call waits for its next."""

    @property
    def waited_s(self) -> float:
        """Time that went to rate limits, failed tries and the budget."""
        return (self.sent_at or time.monotonic()) - self.made_at


class RelayAdapter:
    def __init__(self, call: RelayedCall, route: Route, client: Client, ledger: Ledger) -> None:
        self.call = call
        self.reply: Reply | None = None
        self._route, self._client, self._scrubbed = route, client, ledger.scrubbed_bytes
        self._assembly: Assembly | None = None
        self._was_given_up = False

    async def close(self) -> None:
        """The client is its model's."""

    async def send(self, request: Request, temperature: float | None) -> Reply:
        call = self.call
        call.sent_at, call.response = time.monotonic(), None
        self.reply, self._assembly, self._was_given_up = None, None, False
        if not call.sets_effort:
            request = replace(request, settings=replace(request.settings, reasoning_effort=None))
        try:
            body = settings.held_to(self._route, call.protocol, call.body, request, temperature)
            answer, headers = await self._exchange(body)
            with wire.expecting(f"a reply of the {call.protocol} protocol"):
                self.reply = self._read(answer, headers, body)
        except (CallFailure, asyncio.CancelledError) as error:
            call.sent_at, self._was_given_up = None, isinstance(error, asyncio.CancelledError)
            raise
        return self.reply

    def unfinished_call(self) -> Call | None:
        """What a try that broke off is likely to have cost, if the model had begun on it."""
        if not (self.call.has_streamed or self._was_given_up):
            return None
        body, characters = (self._assembly.body, self._assembly.characters) if self._assembly else ({}, 0)
        usage = self._usage(body.get("usage"))
        usage.input_tokens = usage.input_tokens or len(json.dumps(self.call.body)) // CHARACTERS_PER_TOKEN
        usage.output_tokens = max(usage.output_tokens or 0, characters // CHARACTERS_PER_TOKEN)
        return Call(usage=usage, stop_detail=ESTIMATED)

    async def _exchange(self, body: Json) -> tuple[Json, Mapping[str, str]]:
        call = self.call
        try:
            async with self._client.post(call.protocol, body, call.headers) as response:
                if response.status >= 300 or response.content_type != "text/event-stream":
                    call.response = response.status, self._scrubbed(await whole(response))
                    return wire.json_object(*call.response, response.headers), response.headers
                self._assembly = ASSEMBLIES[call.protocol]()
                await self._stream(response, self._assembly)
        except CallFailure:
            if not (self._assembly and self._assembly.is_whole):
                raise
        assert self._assembly
        if error := self._assembly.error:
            call.response = 400, json.dumps(error).encode()
            raise classify(200, error, {})
        if not self._assembly.is_whole:
            raise CallFailure("connection_lost", "the stream ended before the reply did")
        return self._assembly.reply(), {}

    async def _stream(self, response: "ClientResponse", assembly: Assembly) -> None:
        splitter, size = EventSplitter(), 0
        while not (assembly.has_ended or assembly.error):
            chunk = await response.content.readany()
            if (size := size + len(chunk)) > STREAM_BYTES:
                raise CallFailure(
                    "reply_too_large", f"the stream is over the limit of {STREAM_BYTES // MIB} MiB"
                )
            events = splitter.feed(chunk) if chunk else splitter.finish()
            if passed := b"".join(self._take(self._scrubbed(event), assembly) for event in events):
                self.call.on_events(passed)
            if not chunk:
                return
        # A connection is used again only once its response has been read to the end.
        with suppress(TimeoutError):
            await asyncio.wait_for(response.content.readany(), _WAIT_FOR_THE_END_S)

    def _take(self, event: bytes, assembly: Assembly) -> bytes:
        """What of this event goes on to the program."""
        data = data_of(event)
        with wire.expecting("a stream of events"):
            assembly.add(data)
        self.call.has_ended = assembly.is_whole
        # A stream that opens with an error can still be tried again, unseen.
        self.call.has_streamed |= isinstance(data, dict) and not assembly.error
        # A program that did not ask for the count may not expect a chunk with no choices.
        is_count = isinstance(data, dict) and data.get("choices") == [] and data.get("usage")
        is_unasked = is_count and not (self.call.body.get("stream_options") or {}).get("include_usage")
        return event if self.call.has_streamed and not is_unasked else b""

    def _read(self, answer: Json, headers: Mapping[str, str], sent: Json) -> Reply:
        position, usage = len(self.call.request.messages), answer.get("usage")
        if self.call.protocol == "chat":
            reply = replies.read_chat(answer, headers, position)
        elif self.call.protocol == "responses":
            reply = replies.read_response(answer, headers, wire.count(sent, "max_output_tokens"), position)
        else:
            call = Call(answered_by=answer.get("model") or None, usage=self._usage(usage))
            call.cost_usd = replies.stated_cost(usage)
            if answer.get("error"):
                raise classify(200, answer, headers, call)
            try:
                reply = replies.read_message(answer, answer["content"], call)
            except CallFailure as failure:
                failure.call = call
                raise
        was_cut_before_count = self._assembly and not (self._assembly.has_ended or usage)
        if was_cut_before_count and (estimate := self.unfinished_call()):
            reply.call.usage, reply.call.stop_detail = estimate.usage, ESTIMATED
        return reply

    def _usage(self, usage: object) -> Usage:
        if self.call.protocol == "messages":
            return replies.add_message_usage(Usage(), usage)
        words = ("prompt", "completion") if self.call.protocol == "chat" else ("input", "output")
        return wire.openai_usage(usage, *words)
