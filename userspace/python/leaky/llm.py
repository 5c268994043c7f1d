# SPDX-License-Identifier: MIT
"""Paces the SDK of OpenAI or Anthropic, and counts tokens as its provider does.

    client = leaky.llm.pace(anthropic.Anthropic(), leaky.Bucket("llm", follow=True))

A call's cost is the tokens that its provider's limit of input, or of all tokens, counts.
Its output is the tokens that the model generates.
"""

import functools
import importlib
import sys
from collections.abc import Callable
from http import HTTPStatus
from typing import Any, TypeVar

from ._bucket import Bucket
from ._follow import Headers, as_pairs
from ._http.attempt import Attempt, Pacing
from ._http.transport import AsyncTransport, Transport, pace_transports
from ._http.library import LIBRARIES
from ._http.events import EventStream
from ._http.tokens import Object, Tokens, parse_object, tokens_for
from ._turn import Turn
from ._values import Key, Priority

__all__ = ["model", "pace"]

ClientT = TypeVar("ClientT")

# After any other error of a server's, such as a gateway's timeout, the model may have run.
OVERLOADED = HTTPStatus.SERVICE_UNAVAILABLE, 529


def _body(request: Any) -> Object:
    """An upload is not in memory, and is left unread."""
    try:
        return parse_object(request.content)
    except RuntimeError:  # either library's RequestNotRead
        return {}


def model(request: Any) -> str | None:
    """As a key, gives each model its own, as the providers' limits do."""
    name = _body(request).get("model")
    return name if name and isinstance(name, str) else None


def _take_event(tokens: Tokens, data: bytes) -> None:
    if b'"usage"' in data:  # most events need not be parsed
        tokens.take(parse_object(data))


class _Call(Attempt[Any, Any]):
    events: EventStream | None = None

    def estimate(self, request: Any) -> tuple[int, int | None]:
        is_azure = ("api-key" in request.headers or "api-version" in request.url.params
                    or request.url.host.endswith(".azure.com"))
        self.tokens = tokens = tokens_for(request.url.path, _body(request), is_azure)
        if tokens.runs_model and (output := super().estimate(request)[1]) is not None:
            tokens.output = output
        cost, output = tokens.figures()
        return max(cost, 1), output

    def follow(self, status: int, headers: Headers) -> None:
        super().follow(status, headers)
        if not self.tokens.runs_model:
            return
        fields = {name: value.lower() for name, value in as_pairs(headers)}
        if status >= HTTPStatus.MULTIPLE_CHOICES:
            if status < HTTPStatus.INTERNAL_SERVER_ERROR or status in OVERLOADED:
                self.tokens.output = 0
        elif fields.get("content-type", "").startswith("text/event-stream"):
            self.events = EventStream(fields.get("content-encoding", ""),
                                      functools.partial(_take_event, self.tokens))
        else:
            self.wants_body = "json" in fields.get("content-type", "")

    def see(self, chunk: bytes) -> None:
        if self.events:
            self.events.write(chunk)

    def settle(self, turn: Turn, response: Callable[[], Any]) -> None:
        if self.wants_body:
            self.tokens.take(parse_object(response().content))
        elif self.events and (read := response()):
            self.events.split(read.content)  # an inner transport has read it, as a mock does
        turn.cost, turn.output = self.tokens.figures()


def _transport_class(http_client: object) -> Any:
    for name in LIBRARIES:
        if library := sys.modules.get(name):
            for prefix in "", "Async":
                if isinstance(http_client, getattr(library, f"{prefix}Client")):
                    return getattr(importlib.import_module(f"leaky.{name}"), f"{prefix}Transport")
    return None


def pace(client: ClientT, bucket: Bucket, *,
         output: int | Callable[[Any], int | None] | None = None,
         turn_timeout: float | None = None, priority: Priority = "normal", follow: bool = True,
         max_hold: float | None = None,
         key: Key | Callable[[Any], Key | None] | None = None) -> ClientT:
    """Make client send each request in a turn of bucket, and return it.

    client is an SDK's, sync or async, or a plain one of httpx or httpx2. output is what a call
    reserves in place of its max_tokens. The other arguments are those of leaky.httpx.Client.
    """
    # The SDK's own HTTP client is kept, with its timeouts, proxies and options of sockets.
    http_client: Any = getattr(client, "_client", client)
    if not (transport_class := _transport_class(http_client)):
        raise TypeError("client must be a client of the SDK of OpenAI or Anthropic, or of httpx "
                        f"or httpx2, not {client!r}")
    # A request that needs two turns of one bucket may wait for itself.
    if isinstance(http_client._transport, (Transport, AsyncTransport)):
        raise ValueError("this client is paced already, or shares its http_client with one that "
                         "is; pace a new one")
    pacing: Pacing[Any, Any] = Pacing(
        bucket=bucket, cost=1, true_cost=None, output=output, true_output=None,
        timeout=turn_timeout, priority=priority, follow=follow, max_hold=max_hold, key=key)
    pace_transports(http_client, transport_class, pacing, _Call)
    return client
