# SPDX-License-Identifier: MIT
"""What all the HTTP adapters share: the turn of one attempt at an HTTP request."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass
from http import HTTPStatus
from typing import Generic, TypeVar
from urllib.parse import urlsplit

from . import _abi
from ._bucket import Bucket
from ._errors import log
from ._turn import Turn
from ._values import Key, Priority, check_terms, nanoseconds

RequestT = TypeVar("RequestT")
ResponseT = TypeVar("ResponseT")

# A server's mistake, or its malice, stops the bucket for no longer than this by default.
MAX_HOLD = 300.0


def host_key(authority: str) -> str | None:
    """Gives one key to every spelling of a host. The clients have made its name ASCII."""
    host = (urlsplit(f"//{authority}").hostname or "").lower().removesuffix(".")
    # No longer name resolves, and the client says so better than a refused key would.
    return host[-_abi.KEY_MAX:] or None


@dataclass(frozen=True)
class Pacing(Generic[RequestT, ResponseT]):
    """The arguments of a transport or an adapter."""

    bucket: Bucket
    cost: int | Callable[[RequestT], int]
    true_cost: Callable[[ResponseT], int | None] | None
    timeout: float | None
    priority: Priority
    max_hold: float
    key: Key | Callable[[RequestT], Key | None] | None

    def __post_init__(self) -> None:
        if not isinstance(self.bucket, Bucket):
            raise TypeError(f"bucket must be a leaky.Bucket, not {self.bucket!r}")
        check_terms(1 if callable(self.cost) else self.cost, self.timeout, self.priority, False,
                    None if callable(self.key) else self.key)
        nanoseconds("max_hold", self.max_hold)


class Attempt(Generic[RequestT, ResponseT]):
    """One sending of a request. If it is dropped without end(), its lease still ends."""

    turn: Turn | None = None  # set while the lease is held
    has_read_retry_after = False
    has_held = False  # stays false if Retry-After could not be understood

    def __init__(self, pacing: Pacing[RequestT, ResponseT], request: RequestT) -> None:
        cost = pacing.cost(request) if callable(pacing.cost) else pacing.cost
        self.key = pacing.key(request) if callable(pacing.key) else pacing.key
        self.pacing = pacing
        self.context = pacing.bucket.turn(cost, timeout=pacing.timeout, priority=pacing.priority,
                                          key=self.key)

    def begin(self) -> None:
        self.turn = self.context.__enter__()

    async def begin_async(self) -> None:
        self.turn = await self.context.__aenter__()

    def hold_if_asked(self, status: int, retry_after: str | None) -> None:
        """Call this before end(), which may give the next request its turn."""
        if status not in (HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.SERVICE_UNAVAILABLE):
            return
        if retry_after is None or self.has_read_retry_after or not self.pacing.max_hold:
            return
        self.has_read_retry_after = True
        try:
            self.pacing.bucket.hold(retry_after, at_most=self.pacing.max_hold, key=self.key)
            self.has_held = True
        except ValueError as error:
            log.warning("%r is not held for the Retry-After of a %d: %s",
                        self.pacing.bucket, status, error)

    def finish(self, response: Callable[[], ResponseT], *, whole: bool) -> None:
        """Ends the lease at the response's true cost. whole says that all of its body came."""
        # A hook may well fail on half a body, and must not hide the error that cut it short.
        ignored = () if whole else (Exception,)
        try:
            if self.turn and self.pacing.true_cost:
                with contextlib.suppress(*ignored):
                    if (cost := self.pacing.true_cost(response())) is not None:
                        self.turn.cost = cost
        finally:
            self.end()

    def end(self) -> None:
        """It is safe to repeat."""
        self.turn = None
        self.context.__exit__()
