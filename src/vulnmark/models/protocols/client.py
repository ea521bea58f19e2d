"""A plain POST to a provider, with its key, for calls that need no SDK."""

import json
import socket
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

from vulnmark.limits import REPLY_BYTES
from vulnmark.models.endings import CallFailure, reply_too_large
from vulnmark.models.protocols import wire
from vulnmark.models.routing import ANTHROPIC_VERSION_WITH_TEMPERATURE, Route, WireProtocol

if TYPE_CHECKING:
    from aiohttp import ClientResponse

PATHS: dict[WireProtocol, str] = {
    "chat": "/chat/completions",
    "responses": "/responses",
    "messages": "/messages",
}


class Client:
    def __init__(self, route: Route) -> None:
        # It takes a while to import, which a command that calls no model need not pay.
        import aiohttp

        self._route = route
        self._base_url = route.base_url + "/v1" * (route.provider == "anthropic")
        self._unreachable = aiohttp.ClientConnectorError, aiohttp.ClientHttpProxyError
        self._lost = aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError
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

    @asynccontextmanager
    async def post(
        self, protocol: WireProtocol, body: wire.Json, headers: Mapping[str, str] = MappingProxyType({})
    ) -> AsyncIterator["ClientResponse"]:
        """A broken connection raises `CallFailure`, also while the response is read."""
        try:
            async with self._session.post(
                self._base_url + PATHS[protocol],
                data=json.dumps(body).encode(),
                headers=self._headers(protocol, headers),
                proxy=self._route.proxy,
                allow_redirects=False,
            ) as response:
                yield response
        except self._unreachable as error:
            raise CallFailure("unreachable", str(error)) from error
        except self._lost as error:
            raise CallFailure("connection_lost", f"{type(error).__name__}: {error}") from error

    def _headers(self, protocol: WireProtocol, given: Mapping[str, str]) -> dict[str, str]:
        route = self._route
        headers = {"Content-Type": "application/json"} | {name.title(): given[name] for name in given}
        if protocol == "messages":
            headers.setdefault("Anthropic-Version", route.anthropic_version)
        is_old = headers.get("Anthropic-Version") == ANTHROPIC_VERSION_WITH_TEMPERATURE
        if route.key and route.provider == "anthropic" and is_old:
            headers["X-Api-Key"] = route.key
        elif route.key:
            headers["Authorization"] = f"Bearer {route.key}"
        return {**headers, **route.headers}


async def whole(response: "ClientResponse") -> bytes:
    content = bytearray()
    async for chunk in response.content.iter_any():
        content += chunk
        if len(content) > REPLY_BYTES:
            raise reply_too_large()
    return bytes(content)


def _open_socket(address_info: tuple[Any, ...]) -> socket.socket:
    opened = socket.socket(*address_info[:3])
    for option in wire.KEEPALIVE:
        opened.setsockopt(*option)
    return opened
