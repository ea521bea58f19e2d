"""The HTTP client under both official SDKs: no redirects, and a limit on the size of a reply."""

from collections.abc import AsyncIterator

import httpx2

from vulnmark.limits import REPLY_BYTES
from vulnmark.models.endings import CallFailure, classify, reply_too_large
from vulnmark.models.protocols import wire
from vulnmark.models.routing import Route


class _LimitedStream(httpx2.AsyncByteStream):
    def __init__(self, response: httpx2.Response) -> None:
        self._response = response

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for chunk in self._response.aiter_bytes():
            size += len(chunk)
            if size > REPLY_BYTES:
                raise reply_too_large()
            yield chunk

    async def aclose(self) -> None:
        await self._response.aclose()


class _LimitedTransport(httpx2.AsyncHTTPTransport):
    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        """The body is decompressed here, so that the limit applies to its real size."""
        response = await super().handle_async_request(request)
        headers = response.headers.copy()
        headers.pop("content-encoding", None)
        return httpx2.Response(
            response.status_code,
            headers=headers,
            stream=_LimitedStream(response),
            extensions=response.extensions,
        )


def client_options(route: Route) -> wire.Json:
    """For either SDK's client. The pool retries, and limits requests in flight and their time."""
    transport = _LimitedTransport(
        proxy=route.proxy,
        verify=route.certificates or True,
        limits=httpx2.Limits(max_connections=None),
        socket_options=wire.KEEPALIVE,
    )
    client = httpx2.AsyncClient(transport=transport, follow_redirects=False, timeout=None)
    return {
        "api_key": route.key,
        "base_url": route.base_url,
        "max_retries": 0,
        "timeout": None,
        "http_client": client,
        "default_headers": route.headers,
    }


def status_failure(response: httpx2.Response) -> CallFailure:
    return classify(response.status_code, wire.decode(response.content), response.headers)


def transport_failure(error: BaseException) -> CallFailure:
    """The SDKs wrap whatever goes wrong beneath them in a bare 'Connection error'."""
    cause: BaseException | None = error
    while cause is not None:
        if isinstance(cause, CallFailure):
            return cause
        if isinstance(cause, httpx2.HTTPError):
            never_connected = isinstance(cause, httpx2.ConnectError | httpx2.ProxyError)
            message = f"{type(cause).__name__}: {cause}"
            return CallFailure("unreachable" if never_connected else "connection_lost", message)
        cause = cause.__cause__
    return CallFailure("connection_lost", f"{type(error).__name__}: {error}")
