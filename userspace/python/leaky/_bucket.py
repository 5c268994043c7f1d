# SPDX-License-Identifier: MIT
"""A bucket, by name."""

import ctypes
import functools
from collections.abc import Callable
from dataclasses import dataclass

from . import _abi
from ._client import Answer, Client, open_lock
from ._errors import failure
from ._info import Info, describe
from ._library import library
from ._request import Request
from ._turn import TurnContext
from ._values import Priority, Terms, check_payload, check_terms, nanoseconds


@dataclass(frozen=True, kw_only=True)
class Reply:
    """A handler's answer. Its status is its own: by custom, a negative errno if it failed."""

    data: bytes
    status: int
    granted: float
    waited: float


def reply_of(answer: Answer) -> Reply:
    outcome, data = answer
    return Reply(data=data, status=outcome.status, granted=outcome.turn_ns / _abi.SEC,
                 waited=outcome.waited_ns / _abi.SEC)


class Bucket:
    """An existing bucket, opened by name.

    Threads and event loops may share it. A forked child, or a process that
    unpickles it, opens the bucket for itself. When the bucket is full a request
    waits for room, or with wait_for_room=False raises Full.
    """

    def __init__(self, name: str = "default", *, wait_for_room: bool = True) -> None:
        if not isinstance(name, str):
            raise TypeError(f"name must be a str, not {name!r}")
        self._name = name
        self._wait_for_room = wait_for_room
        self._client: Client | None = Client(name)

    @property
    def name(self) -> str:
        return self._name

    def turn(self, cost: int = 1, *, timeout: float | None = None, priority: Priority = "normal",
             fail_fast: bool = False) -> TurnContext:
        """Wait for a turn at a gate, and hold a lease for a block or a decorated function.

        A timeout of zero only tries. fail_fast gives up at once if the bucket is
        full, or the expected wait is past the timeout.
        """
        terms = check_terms(cost, timeout, priority, fail_fast)
        return TurnContext(functools.partial(self._request, terms))

    def do(self, payload: bytes | bytearray | memoryview = b"", *, cost: int = 1,
           timeout: float | None = None, priority: Priority = "normal",
           fail_fast: bool = False) -> Reply:
        """Wait for a turn, and return what the bucket's handler makes of payload."""
        request = self._request(check_terms(cost, timeout, priority, fail_fast),
                                check_payload(payload))
        try:
            return reply_of(request.run())
        finally:
            request.end()

    async def do_async(self, payload: bytes | bytearray | memoryview = b"", *, cost: int = 1,
                       timeout: float | None = None, priority: Priority = "normal",
                       fail_fast: bool = False) -> Reply:
        """As do(), but once the handler has started the timeout no longer applies."""
        request = self._request(check_terms(cost, timeout, priority, fail_fast),
                                check_payload(payload))
        try:
            return reply_of(await request.run_async())
        finally:
            request.end()

    def hold(self, seconds: float) -> None:
        """Stop everybody's turns for a time, as after an HTTP 429. A longer hold stands."""
        client = self._open()
        if result := library().leaky_hold(client.fd, nanoseconds("a hold", seconds)):
            raise failure(self._name, result)

    def info(self) -> Info:
        """Take a snapshot, using no turn."""
        client, raw = self._open(), _abi.Info()
        if result := library().leaky_info_sized(client.fd, raw, ctypes.sizeof(raw)):
            raise failure(self._name, result)
        return describe(raw)

    def close(self) -> None:
        """Take no more requests. Those under way run to their end."""
        with open_lock:
            self._client = None

    def __enter__(self) -> "Bucket":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Callable[[str], "Bucket"], tuple[str]]:
        return functools.partial(type(self), wait_for_room=self._wait_for_room), (self._name,)

    def __repr__(self) -> str:
        return f"leaky.Bucket({self._name!r})"

    def _open(self) -> Client:
        # The usual case takes no lock, so that an interrupt cannot leave one held.
        if (client := self._client) and client.fd >= 0:
            return client
        with open_lock:
            if not self._client:
                raise ValueError(f"{self!r} is closed")
            if self._client.fd < 0:
                self._client = Client(self._name)
            return self._client

    def _request(self, terms: Terms, payload: bytes | None = None) -> Request:
        return Request(self._open(), terms, self._wait_for_room, payload)
