# SPDX-License-Identifier: MIT
"""The code of leaky.httpx and leaky.httpx2, which imports neither library.

Each of those modules puts the classes here before its own library's.
"""

import contextlib
from collections.abc import Callable
from types import ModuleType
from typing import Any, Generic, Protocol, TypeVar

import anyio

from .._bucket import Bucket
from .attempt import Attempt, Pacing, host_key
from .httpx_body import end_with_body
from .library import WrongLibrary, other_library
from .._values import Key, Priority


class _Request(Protocol):
    url: Any


class _Response(Protocol):
    def close(self) -> None: ...

    async def aclose(self) -> None: ...


RequestT = TypeVar("RequestT", bound=_Request)
ResponseT = TypeVar("ResponseT", bound=_Response)
InnerT = TypeVar("InnerT")


def host(request: Any) -> str | None:
    """As a key, gives each host its own: in lower case and ASCII, with no port."""
    return host_key(request.headers.get("Host") or request.url.netloc.decode())


def _default_limits(library: ModuleType) -> Any:
    """The library's default limits, but for its cap of 100 connections.

    Requests would wait at that cap after their turns, and then go out together.
    """
    return library.Limits(max_connections=None, max_keepalive_connections=20)


class _Paced(Generic[RequestT, ResponseT, InnerT]):
    """What the two transports have in common."""

    _library: ModuleType
    _prefix: str  # of the names of the classes of this kind
    _attempt_class: type[Attempt[Any, Any]] = Attempt

    def __init__(self, bucket: Bucket, transport: InnerT | None = None, *,
                 cost: int | Callable[[RequestT], int] = 1,
                 true_cost: Callable[[ResponseT], int | None] | None = None,
                 output: int | Callable[[RequestT], int | None] | None = None,
                 true_output: Callable[[ResponseT], int | None] | None = None,
                 timeout: float | None = None, priority: Priority = "normal",
                 follow: bool = True, max_hold: float | None = None,
                 key: Key | Callable[[RequestT], Key | None] | None = None) -> None:
        self._pacing = Pacing(bucket=bucket, cost=cost, true_cost=true_cost, output=output,
                              true_output=true_output, timeout=timeout, priority=priority,
                              follow=follow, max_hold=max_hold, key=key)
        if other := other_library(self._library, transport):
            raise TypeError(f"leaky.{self._library.__name__} cannot send through a transport of "
                            f"{other}; use leaky.{other}, or a transport of "
                            f"{self._library.__name__}")
        self._inner: list[Any] = [transport]
        self._inner_for: Callable[[Any], Any] = lambda url: transport
        if transport is None:
            # A client that is given a transport ignores the environment's proxies, so a plain
            # one is made here to choose among them.
            plain_class = getattr(self._library, f"{self._prefix}Client")
            plain = plain_class(limits=_default_limits(self._library))
            self._inner = [plain._transport, *filter(None, plain._mounts.values())]
            self._inner_for = plain._transport_for_url

    def _new_attempt(self, request: Any) -> Attempt[RequestT, ResponseT]:
        if other := other_library(self._library, request):
            raise WrongLibrary(f"this client is of {other}, and its transport is of "
                               f"leaky.{self._library.__name__}; use leaky.{other}.{self._prefix}"
                               f"Client, or leaky.{other}.{self._prefix}Transport")
        # A redirected request has its body in memory, but no content for a hook until it is read.
        if isinstance(request.stream, self._library.ByteStream):
            request.read()
        return self._attempt_class(self._pacing, request, host)

    def _take_response(self, attempt: Attempt[RequestT, ResponseT], request: RequestT,
                       response: Any) -> None:
        attempt.follow(response.status_code, response.headers.raw)
        end_with_body(self._library, attempt, request, response)


class Transport(_Paced[RequestT, ResponseT, InnerT]):
    _prefix = ""

    def handle_request(self, request: RequestT) -> ResponseT:
        attempt = self._new_attempt(request)
        inner = self._inner_for(request.url)
        with contextlib.ExitStack() as on_error:
            on_error.callback(attempt.end)
            attempt.begin()
            response: ResponseT = inner.handle_request(request)
            on_error.callback(response.close)
            self._take_response(attempt, request, response)
            on_error.pop_all()
        return response

    def close(self) -> None:
        for inner in self._inner:
            inner.close()

    def __enter__(self) -> Any:
        for inner in self._inner:
            inner.__enter__()
        return self

    def __exit__(self, *exception: Any, **named: Any) -> None:
        for inner in self._inner:
            inner.__exit__(*exception, **named)


class AsyncTransport(_Paced[RequestT, ResponseT, InnerT]):
    _prefix = "Async"

    async def handle_async_request(self, request: RequestT) -> ResponseT:
        # This loads what httpx would otherwise load after the first turn. That takes long
        # enough for later turns to catch up, and their requests would then go together.
        anyio.current_time()
        attempt = self._new_attempt(request)
        inner = self._inner_for(request.url)
        async with contextlib.AsyncExitStack() as on_error:
            on_error.callback(attempt.end)
            await attempt.begin_async()
            response: ResponseT = await inner.handle_async_request(request)
            on_error.push_async_callback(response.aclose)
            self._take_response(attempt, request, response)
            on_error.pop_all()
        return response

    async def aclose(self) -> None:
        for inner in self._inner:
            await inner.aclose()

    async def __aenter__(self) -> Any:
        for inner in self._inner:
            await inner.__aenter__()
        return self

    async def __aexit__(self, *exception: Any, **named: Any) -> None:
        for inner in self._inner:
            await inner.__aexit__(*exception, **named)


def pace_transports(client: Any, paced_class: type[_Paced[Any, Any, Any]], pacing: Pacing[Any, Any],
                    attempt_class: type[Attempt[Any, Any]] = Attempt) -> None:
    """Puts a paced transport before each of a client's. They share the hosts that they meet."""
    def paced(inner: Any) -> Any:
        transport = paced_class(pacing.bucket, inner)
        transport._pacing, transport._attempt_class = pacing, attempt_class
        return transport

    client._transport = paced(client._transport)
    # A mount of None, as NO_PROXY makes, leads to client._transport.
    client._mounts = {pattern: None if inner is None else paced(inner)
                      for pattern, inner in client._mounts.items()}


class Client(Generic[RequestT, ResponseT]):
    """Lets the library make its transports as usual, and then paces each of them."""

    _paced_class: type[_Paced[RequestT, ResponseT, Any]]

    def __init__(self, bucket: Bucket, *,
                 cost: int | Callable[[RequestT], int] = 1,
                 true_cost: Callable[[ResponseT], int | None] | None = None,
                 output: int | Callable[[RequestT], int | None] | None = None,
                 true_output: Callable[[ResponseT], int | None] | None = None,
                 turn_timeout: float | None = None, priority: Priority = "normal",
                 follow: bool = True, max_hold: float | None = None,
                 key: Key | Callable[[RequestT], Key | None] | None = None,
                 **arguments: Any) -> None:
        pacing = Pacing(bucket=bucket, cost=cost, true_cost=true_cost, output=output,
                        true_output=true_output, timeout=turn_timeout, priority=priority,
                        follow=follow, max_hold=max_hold, key=key)
        arguments.setdefault("limits", _default_limits(self._paced_class._library))
        super().__init__(**arguments)
        pace_transports(self, self._paced_class, pacing)
