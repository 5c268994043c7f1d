# SPDX-License-Identifier: MIT
"""What all the HTTP adapters share: the turn of one attempt at an HTTP request."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar
from urllib.parse import urlsplit

from .. import _abi
from .._bucket import Bucket
from .._follow import Headers, Report, Verdict, as_pairs
from .._turn import Turn
from .._values import Key, Priority, check_terms, nanoseconds

RequestT = TypeVar("RequestT")
ResponseT = TypeVar("ResponseT")

# By default, one of many sites that share a bucket can stop the others for no longer than this.
MANY_HOSTS_MAX_HOLD = 300.0


def host_key(authority: str) -> str | None:
    """Gives one key to every spelling of a host. The clients have made its name ASCII."""
    host = (urlsplit(f"//{authority}").hostname or "").lower().removesuffix(".")
    # No longer name resolves, and the client says so better than a refused key would.
    return host[-_abi.KEY_MAX:] or None


@dataclass(frozen=True, kw_only=True)
class Pacing(Generic[RequestT, ResponseT]):
    """The arguments of a client, a transport or an adapter, and the hosts that it has met."""

    bucket: Bucket
    cost: int | Callable[[RequestT], int]
    true_cost: Callable[[ResponseT], int | None] | None
    output: int | Callable[[RequestT], int | None] | None
    true_output: Callable[[ResponseT], int | None] | None
    timeout: float | None
    priority: Priority
    follow: bool
    max_hold: float | None
    key: Key | Callable[[RequestT], Key | None] | None
    hosts: set[str | None] = field(default_factory=set)  # the first two of requests with no key

    def __post_init__(self) -> None:
        if not isinstance(self.bucket, Bucket):
            raise TypeError(f"bucket must be a leaky.Bucket, not {self.bucket!r}")
        check_terms(1 if callable(self.cost) else self.cost, self.timeout, self.priority, False,
                    None if callable(self.key) else self.key,
                    None if callable(self.output) else self.output)
        if self.max_hold is not None:
            nanoseconds("max_hold", self.max_hold)

    def max_hold_for(self, key: Key | None, host: Callable[[], str | None]) -> float | None:
        """Notes a request's host, and returns the bound on its reply. None leaves max-stall."""
        if self.max_hold is not None or key is not None:
            return self.max_hold
        if len(self.hosts) < 2:
            self.hosts.add(host())
        return MANY_HOSTS_MAX_HOLD if len(self.hosts) > 1 else None


class Attempt(Generic[RequestT, ResponseT]):
    """One sending of a request. If it is dropped without end(), its lease still ends."""

    turn: Turn | None = None  # set while the lease is held
    verdict: Verdict | None = None  # set once its reply has been reported

    def __init__(self, pacing: Pacing[RequestT, ResponseT], request: RequestT,
                 host: Callable[[RequestT], str | None]) -> None:
        self.pacing = pacing
        self.wants_body = bool(pacing.true_cost or pacing.true_output)  # for settle()
        cost, output = self.estimate(request)
        key = pacing.key(request) if callable(pacing.key) else pacing.key
        self.max_hold = pacing.max_hold_for(key, lambda: host(request))
        self.context = pacing.bucket.turn(cost, timeout=pacing.timeout, priority=pacing.priority,
                                          key=key, output=output)

    def estimate(self, request: RequestT) -> tuple[int, int | None]:
        """Returns the cost and the output."""
        cost, output = self.pacing.cost, self.pacing.output
        return (cost(request) if callable(cost) else cost,
                output(request) if callable(output) else output)

    def begin(self) -> None:
        self.turn = self.context.__enter__()

    async def begin_async(self) -> None:
        self.turn = await self.context.__aenter__()

    def follow(self, status: int, headers: Headers) -> None:
        """Call this as soon as the headers are there. Only the first call counts."""
        if self.turn and self.verdict is None and self.pacing.follow and self.max_hold != 0:
            self.verdict = self.turn._request.follow(
                Report(status=status, headers=as_pairs(headers), at_most=self.max_hold))

    def see(self, chunk: bytes) -> None:
        """Under httpx a subclass may look here at each piece of the body, before it is decoded."""

    def settle(self, turn: Turn, response: Callable[[], Any]) -> None:
        """Gives the turn its true figures."""
        if not self.wants_body:
            return
        reply, true_cost, true_output = response(), self.pacing.true_cost, self.pacing.true_output
        if true_cost and (cost := true_cost(reply)) is not None:
            turn.cost = cost
        if true_output and (output := true_output(reply)) is not None:
            turn.output = output

    def finish(self, response: Callable[[], ResponseT], *, whole: bool) -> None:
        """Ends the lease at the response's true figures. whole says that all of its body came."""
        # A hook may well fail on half a body, and must not hide the error that cut it short.
        ignored = () if whole else (Exception,)
        try:
            if self.turn:
                with contextlib.suppress(*ignored):
                    self.settle(self.turn, response)
        finally:
            self.end()

    def end(self) -> None:
        """It is safe to repeat."""
        self.turn = None
        self.context.__exit__()
