# SPDX-License-Identifier: MIT
"""Transports that make an httpx client take a turn for each request that it sends.

    client = httpx.Client(transport=leaky.httpx.Transport(leaky.Bucket("api")))
"""

import contextlib
from collections.abc import AsyncIterator, Callable, Iterator
from typing import Generic, TypeVar, cast

import anyio
import httpx

from ._bucket import Bucket
from ._http import MAX_HOLD, Attempt, Pacing, host_key
from ._values import Key, Priority

__all__ = ["AsyncTransport", "Transport", "host"]

_Attempt = Attempt[httpx.Request, httpx.Response]
_Inner = TypeVar("_Inner")


def host(request: httpx.Request) -> str | None:
    """As a transport's key, gives each host its own: in lower case and ASCII, with no port."""
    return host_key(request.headers.get("Host") or request.url.netloc.decode())


class _Body(httpx.SyncByteStream, httpx.AsyncByteStream):
    """A response's body, which ends the lease when it is closed."""

    def __init__(self, attempt: _Attempt, request: httpx.Request, response: httpx.Response) -> None:
        self.attempt = attempt
        self.stream = response.stream
        self.complete = False
        # The client has not stored the body yet when it closes it, so true_cost gets a copy.
        self.chunks: list[bytes] = []
        self.request, self.status, self.headers = request, response.status_code, response.headers

    @contextlib.contextmanager
    def reading(self) -> Iterator[None]:
        try:
            yield
        except Exception:
            self.end()  # the connection is gone, whether or not the caller closes the response
            raise
        self.complete = True

    def record(self, chunk: bytes) -> bytes:
        if self.attempt.pacing.true_cost:
            self.chunks.append(chunk)
        return chunk

    def __iter__(self) -> Iterator[bytes]:
        with self.reading():
            yield from map(self.record, cast(httpx.SyncByteStream, self.stream))

    async def __aiter__(self) -> AsyncIterator[bytes]:
        with self.reading():
            async for chunk in cast(httpx.AsyncByteStream, self.stream):
                yield self.record(chunk)

    def close(self) -> None:
        try:
            cast(httpx.SyncByteStream, self.stream).close()
        finally:
            self.end()

    async def aclose(self) -> None:
        try:
            await cast(httpx.AsyncByteStream, self.stream).aclose()
        finally:
            self.end()

    def copy_of_response(self) -> httpx.Response:
        body, self.chunks = httpx.ByteStream(b"".join(self.chunks)), []
        copy = httpx.Response(self.status, headers=self.headers, stream=body, request=self.request)
        copy.read()
        return copy

    def end(self) -> None:
        # A hook may well fail on half a body, and must not hide the error that cut it short.
        ignored = () if self.complete else (Exception,)
        try:
            if self.attempt.turn and self.attempt.pacing.true_cost:
                with contextlib.suppress(*ignored):
                    self.attempt.set_true_cost(self.copy_of_response())
        finally:
            self.attempt.end()


def _keep_lease(attempt: _Attempt, request: httpx.Request, response: httpx.Response) -> None:
    """Leaves it to the response's body to end the attempt."""
    response.extensions = {**response.extensions, "leaky_turn": attempt.turn}
    if response.is_closed:  # the inner transport has read it, as a mock or a cache does
        response.request = request
        attempt.set_true_cost(response)
        attempt.end()
    else:
        response.stream = _Body(attempt, request, response)


class _Paced(Generic[_Inner]):
    """The arguments of both transports."""

    _default_transport: type[_Inner]

    def __init__(self, bucket: Bucket, transport: _Inner | None = None, *,
                 cost: int | Callable[[httpx.Request], int] = 1,
                 true_cost: Callable[[httpx.Response], int | None] | None = None,
                 timeout: float | None = None, priority: Priority = "normal",
                 max_hold: float = MAX_HOLD,
                 key: Key | Callable[[httpx.Request], Key | None] | None = None) -> None:
        self._pacing = Pacing(bucket, cost, true_cost, timeout, priority, max_hold, key)
        self._transport = transport or self._default_transport()


class Transport(_Paced[httpx.BaseTransport], httpx.BaseTransport):
    """Sends each request through transport, in a turn of bucket."""

    _default_transport = httpx.HTTPTransport

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        attempt = Attempt(self._pacing, request)
        with contextlib.ExitStack() as on_error:
            on_error.callback(attempt.end)
            attempt.begin()
            response = self._transport.handle_request(request)
            on_error.callback(response.close)
            attempt.hold_if_asked(response.status_code, response.headers.get("Retry-After"))
            _keep_lease(attempt, request, response)
            on_error.pop_all()
        return response

    def close(self) -> None:
        self._transport.close()


class AsyncTransport(_Paced[httpx.AsyncBaseTransport], httpx.AsyncBaseTransport):
    """As Transport, for an httpx.AsyncClient under asyncio."""

    _default_transport = httpx.AsyncHTTPTransport

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        # This loads what httpx would otherwise load after the first turn. That takes long
        # enough for later turns to catch up, and their requests would then go together.
        anyio.current_time()
        attempt = Attempt(self._pacing, request)
        async with contextlib.AsyncExitStack() as on_error:
            on_error.callback(attempt.end)
            await attempt.begin_async()
            response = await self._transport.handle_async_request(request)
            on_error.push_async_callback(response.aclose)
            attempt.hold_if_asked(response.status_code, response.headers.get("Retry-After"))
            _keep_lease(attempt, request, response)
            on_error.pop_all()
        return response

    async def aclose(self) -> None:
        await self._transport.aclose()
