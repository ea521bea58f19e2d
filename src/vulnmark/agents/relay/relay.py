"""The relay of one attempt: it passes a program's calls to the model, and says when the attempt must end."""

import asyncio
import json
from collections.abc import Callable

from vulnmark.agents.attempt_limits import AttemptLimits
from vulnmark.agents.relay.allowed import Refused, allowed_body, allowed_headers
from vulnmark.agents.relay.connection import Connection, HttpRequest
from vulnmark.agents.relay.conversation import Conversation, read_request
from vulnmark.agents.transcript import StopReason
from vulnmark.models.endings import ENDINGS
from vulnmark.models.messages import CHARACTERS_PER_TOKEN, Call, ModelError, ModelStopped, Settings
from vulnmark.models.protocols import wire
from vulnmark.models.protocols.client import PATHS
from vulnmark.models.protocols.relayed import RelayedCall
from vulnmark.models.routed import RoutedModel
from vulnmark.models.routing import WireProtocol

_MOST_REJECTIONS = 8
"""In a row. A program may answer a 400 by asking again without some feature, one feature at a time."""
_MOST_CONNECTIONS = 64
_MOST_NAMES_TOLD = 10


class Relay:
    def __init__(
        self,
        model: RoutedModel,
        protocol: WireProtocol,
        settings: Settings,
        max_turns: int,
        limits: AttemptLimits,
        on_billed: Callable[[Call], None],
    ) -> None:
        self.conversation = Conversation()
        self.ending: asyncio.Future[StopReason | Exception] = asyncio.Future()
        """Set when the program must be stopped: at a limit, or by a failure that it cannot mend."""
        self.failure: ModelError | None = None
        """One that the program was told of, and has not had an answer since."""
        self.refusal: str | None = None
        """Why the relay turned the program's last request away, if it did."""
        self.was_left_waiting = False
        """Whether the relay was closed with a call still unanswered."""
        self.left_out: set[str] = set()
        self.moved_on = asyncio.Event()
        """Set by a request whose conversation has changed in length, so the program may have made edits."""
        self._length = 1
        self._model, self._protocol, self._settings = model, protocol, settings
        self._max_turns, self._limits, self._on_billed = max_turns, limits, on_billed
        self._path = f"/v1{PATHS[protocol]}"
        self._in_flight: dict[RelayedCall, asyncio.Task[None]] = {}
        self._connections = asyncio.Semaphore(_MOST_CONNECTIONS)
        self._failures = 0
        self._failed_at = -1
        self._waited_s = 0.0

    @property
    def waited_s(self) -> float:
        """How long the program has waited through no fault of its own or of its model."""
        return self._waited_s + max((call.waited_s for call in self._in_flight), default=0.0)

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        async with self._connections:
            connection = Connection(reader, writer)
            while request := await connection.next_request():
                try:
                    await self._answer(request, connection)
                except Exception as error:
                    self.end(error)
                if self.ending.done():
                    # Unanswered, so that the program does nothing more before it is stopped.
                    await reader.read(1)
                    return

    def end(self, ending: StopReason | Exception) -> None:
        if not self.ending.done():
            self.ending.set_result(ending)

    async def close(self, patience_s: float = 0.0) -> None:
        """Calls in flight get this long to tell their true cost. The rest are billed at an estimate."""
        self.end("finished")
        self.was_left_waiting = any(not call.has_ended for call in self._in_flight)
        try:
            if patience_s and (sent := [task for call, task in self._in_flight.items() if call.sent_at]):
                await asyncio.wait(sent, timeout=patience_s)
        finally:
            for task in (tasks := list(self._in_flight.values())):
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    async def _answer(self, http: HttpRequest, connection: Connection) -> None:
        if (http.method, http.path) == ("POST", "/v1/messages/count_tokens"):
            tokens = len(http.body) // CHARACTERS_PER_TOKEN
            connection.respond(200, json.dumps({"input_tokens": tokens}).encode())
        elif (http.method, http.path) != ("POST", self._path):
            refusal = f"this agent's protocol is {self._protocol}, so only POST {self._path} is relayed"
            connection.refuse(404, refusal)
            self.refusal = refusal if http.method == "POST" else self.refusal
        else:
            try:
                call = self._read(http, connection)
            except Refused as refused:
                self.refusal = str(refused)
                connection.refuse(400, self.refusal)
                return
            self.refusal, number = None, self.conversation.asked(call.request)
            if len(call.request.messages) != self._length:
                self._length = len(call.request.messages)
                self.moved_on.set()
            if await self._may_call():
                # A task of its own, so that it outlives the connection.
                task = self._in_flight[call] = asyncio.create_task(self._call(call, number, connection))
                await asyncio.wait([task])

    def _read(self, http: HttpRequest, connection: Connection) -> RelayedCall:
        try:
            body, left_out = allowed_body(self._protocol, wire.decode(http.body))
        except RecursionError:
            raise Refused("the request is nested too deeply") from None
        self.left_out.update(sorted(left_out)[: max(0, _MOST_NAMES_TOLD - len(self.left_out))])
        return RelayedCall(
            self._protocol,
            body,
            allowed_headers(self._protocol, http.headers),
            read_request(self._protocol, body, self._settings),
            sets_effort=self._settings.reasoning_effort is not None,
            on_events=connection.stream,
            on_billed=self._on_billed,
        )

    async def _may_call(self) -> bool:
        replies = self.conversation.replies
        # Calls in flight may use up what is left, so near a limit they go one at a time.
        while self._in_flight and (
            self._limits.cost_usd or len(replies) + len(self._in_flight) >= self._max_turns
        ):
            await asyncio.wait(self._in_flight.values(), return_when=asyncio.FIRST_COMPLETED)
        if len(replies) >= self._max_turns:
            self.end("out_of_turns")
        elif self._limits.is_spent_by([reply.call for reply in replies]):
            self.end("out_of_money")
        return not self.ending.done()

    async def _call(self, call: RelayedCall, number: int, connection: Connection) -> None:
        try:
            self.conversation.answered(number, await self._model.relay(call))
            if number > self._failed_at:
                self.failure, self._failures = None, 0
            _deliver(call, connection)
        except ModelError as error:
            self.failure, self._failures, self._failed_at = error, self._failures + 1, number
            if not self._may_mend(call, error):
                self.end(error)
            elif not call.has_streamed:
                _deliver(call, connection)
        except Exception as error:
            self.end(error)
        finally:
            del self._in_flight[call]
            # Calls that wait side by side lose the same seconds, which count once.
            self._waited_s += max(0.0, call.waited_s - (self.waited_s - self._waited_s))

    def _may_mend(self, call: RelayedCall, error: ModelError) -> bool:
        """A program can ask again for a stream that broke, or change a request that was rejected."""
        if isinstance(error, ModelStopped) or error.kind not in ENDINGS:
            return False
        if call.has_streamed and ENDINGS[error.kind].action == "retry":
            return self._failures <= self._model.retries
        is_rejected = error.kind == "bad_request" and bool(call.response or call.has_streamed)
        return is_rejected and self._failures < _MOST_REJECTIONS


def _deliver(call: RelayedCall, connection: Connection) -> None:
    if call.has_streamed:
        connection.end_stream()
    elif call.response:
        connection.respond(*call.response)
    else:
        connection.refuse(502, "the provider sent nothing")
