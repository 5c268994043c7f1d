# SPDX-License-Identifier: MIT
"""What leaky.httpx and leaky.requests share: the turn of one attempt at an HTTP request."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from http import HTTPStatus
from typing import Generic, TypeVar

from ._bucket import Bucket
from ._turn import Turn
from ._values import Priority, check_terms, nanoseconds

RequestT = TypeVar("RequestT")
ResponseT = TypeVar("ResponseT")

# A server's mistake, or its malice, stops the bucket for no longer than this by default.
MAX_HOLD = 300.0

log = logging.getLogger("leaky")


@dataclass(frozen=True)
class Pacing(Generic[RequestT, ResponseT]):
    """The arguments of a transport or an adapter."""

    bucket: Bucket
    cost: int | Callable[[RequestT], int]
    true_cost: Callable[[ResponseT], int | None] | None
    timeout: float | None
    priority: Priority
    max_hold: float

    def __post_init__(self) -> None:
        if not isinstance(self.bucket, Bucket):
            raise TypeError(f"bucket must be a leaky.Bucket, not {self.bucket!r}")
        check_terms(1 if callable(self.cost) else self.cost, self.timeout, self.priority, False)
        nanoseconds("max_hold", self.max_hold)


class Attempt(Generic[RequestT, ResponseT]):
    """One sending of a request. If it is dropped without end(), its lease still ends."""

    turn: Turn | None = None  # set while the lease is held

    def __init__(self, pacing: Pacing[RequestT, ResponseT], request: RequestT) -> None:
        cost = pacing.cost(request) if callable(pacing.cost) else pacing.cost
        self.pacing = pacing
        self.context = pacing.bucket.turn(cost, timeout=pacing.timeout, priority=pacing.priority)
        self.has_held = False

    def begin(self) -> None:
        self.turn = self.context.__enter__()

    async def begin_async(self) -> None:
        self.turn = await self.context.__aenter__()

    def hold_if_asked(self, status: int, retry_after: str | None) -> None:
        """Call this before end(), which may give the next request its turn."""
        if status not in (HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.SERVICE_UNAVAILABLE):
            return
        if retry_after is None or self.has_held or not self.pacing.max_hold:
            return
        self.has_held = True
        try:
            self.pacing.bucket.hold(retry_after, at_most=self.pacing.max_hold)
        except ValueError as error:
            log.warning("%r is not held for the Retry-After of a %d: %s",
                        self.pacing.bucket, status, error)

    def set_true_cost(self, response: ResponseT) -> None:
        if self.turn and self.pacing.true_cost:
            if (cost := self.pacing.true_cost(response)) is not None:
                self.turn.cost = cost

    def end(self) -> None:
        """It is safe to repeat."""
        self.turn = None
        self.context.__exit__()
