# SPDX-License-Identifier: MIT
"""A bucket, by name."""

import errno
import functools
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from . import _abi
from ._client import Client, open_lock
from ._errors import CHARGED_TO_BOUND, HELD_TO_BOUND, NO_NEW_KEY, Full, OutOfRange, failure
from ._follow import Headers, Report, Unit, Verdict, as_pairs, follow
from ._info import Info, KeyInfo, describe, describe_key
from ._library import library, parse_delay
from ._request import KernelRequest, PayloadRequest, Request
from ._settings import Setting, as_options
from ._turn import KeyFunction, KeyFunctionContext, PayloadContext, Turn, TurnContext
from ._values import (Delay, Key, Priority, Terms, check_cost, check_key, check_output,
                      check_payload, check_terms, key_as_text, nanoseconds)


@dataclass(frozen=True, kw_only=True)
class Reply:
    """A handler's answer. Its status is its own: by custom, a negative errno if it failed."""

    data: bytes
    status: int
    granted: float
    waited: float


def reply_of(turn: Turn) -> Reply:
    return Reply(data=turn._request.reply, status=turn._request.status, granted=turn.granted,
                 waited=turn.waited)


class Bucket:
    """A bucket, opened by name.

    Given settings, which are the command's bucket options, it creates the bucket
    if that is missing: Bucket("api", rate="10/s", max_active=4).

    Threads and event loops may share it. A forked child, or a process that
    unpickles it, opens the bucket for itself. When the bucket is full a request
    waits for room, or with wait_for_room=False raises Full.
    """

    _client: Client | None  # None once it is closed

    def __init__(self, name: str = "default", *, wait_for_room: bool = True,
                 **settings: Setting) -> None:
        if not isinstance(name, str):
            raise TypeError(f"name must be a str, not {name!r}")
        self._name = name
        self._wait_for_room = wait_for_room
        self._connect(list(as_options(settings)))

    @property
    def name(self) -> str:
        return self._name

    def turn(self, cost: int = 1, *, timeout: float | None = None, priority: Priority = "normal",
             fail_fast: bool = False, key: Key | KeyFunction | None = None,
             output: int | None = None) -> TurnContext:
        """Wait for a turn at a gate, and hold a lease for a block or a decorated function.

        A timeout of zero only tries. fail_fast gives up at once if the bucket is
        full, or the expected wait is past the timeout. In a decorator, key may be
        a function, which is given the arguments of each call. output is an estimate,
        which is reserved until the lease ends.
        """
        if callable(key):
            terms = check_terms(cost, timeout, priority, fail_fast, None, output)
            return KeyFunctionContext(self, terms, key)
        return TurnContext(self, check_terms(cost, timeout, priority, fail_fast, key, output))

    def do(self, payload: bytes | bytearray | memoryview = b"", *, cost: int = 1,
           timeout: float | None = None, priority: Priority = "normal",
           fail_fast: bool = False, key: Key | None = None, output: int | None = None) -> Reply:
        """Wait for a turn, and return what the bucket's handler makes of payload."""
        terms = check_terms(cost, timeout, priority, fail_fast, key, output)
        with PayloadContext(self, terms, check_payload(payload)) as turn:
            return reply_of(turn)

    async def do_async(self, payload: bytes | bytearray | memoryview = b"", *, cost: int = 1,
                       timeout: float | None = None, priority: Priority = "normal",
                       fail_fast: bool = False, key: Key | None = None,
                       output: int | None = None) -> Reply:
        """As do(), but once the handler has started the timeout no longer applies."""
        terms = check_terms(cost, timeout, priority, fail_fast, key, output)
        async with PayloadContext(self, terms, check_payload(payload)) as turn:
            return reply_of(turn)

    def hold(self, seconds: Delay, *, at_most: float | None = None,
             key: Key | None = None) -> None:
        """Stop everybody's turns, or one key's, as after an HTTP 429. A longer hold stands.

        Text is read as "leaky hold" reads it, so a Retry-After header will do. A hold
        is cut short at at_most and at the bucket's max-stall. Without at_most, the
        latter then raises OutOfRange.
        """
        if not isinstance(seconds, str):
            nanoseconds("a hold", seconds)
        self._hold(seconds, None if at_most is None else nanoseconds("at_most", at_most),
                   check_key(key))

    def charge(self, cost: int = 0, *, requests: int = 0, key: Key | None = None,
               output: int | None = None) -> None:
        """Record use that took no turn here.

        requests and output go to the limits that count those. With no output, the cost
        is counted in its place.
        """
        self._charge(check_cost(cost, 0), check_cost(requests, 0, "requests"), check_key(key),
                     check_output(output))

    def follow(self, status: int | None = None, headers: Headers = (), *, refused: bool = False,
               left: int | None = None, of: int | None = None, until: Delay | None = None,
               steady: bool = False, unit: Unit = "requests", name: str = "",
               at_most: float | None = None, key: Key | None = None) -> bool:
        """Report what a server said, and return whether it was a refusal. Prefer Turn.follow().

        Give a reply's status and its headers, as a mapping or pairs. Or say that it
        refused, or that so much is left until a moment: a number of seconds, a Unix time,
        or text as for hold(). Nothing that it causes lasts longer than at_most.
        """
        data = check_key(key)
        return self._follow(Report(
            status=status, headers=as_pairs(headers), refused=refused, left=left, of=of,
            until=until, steady=steady, unit=unit, name=name, at_most=at_most,
            key=key_as_text(data)), data).refused

    def info(self) -> Info:
        """Take a snapshot, using no turn."""
        return describe(self._open().info())

    def keys(self) -> Iterator[KeyInfo]:
        """Take a snapshot of each key that the bucket remembers, in no useful order."""
        client, raw = self._open(), _abi.KeyInfo(flags=_abi.KEY_FIRST)
        client.require_keys()
        return (describe_key(raw) for _ in iter(lambda: client.read_key(raw), False))

    def key_info(self, key: Key | None) -> KeyInfo | None:
        """Take a snapshot of one key, or return None if the bucket does not remember it."""
        name, client = check_key(key), self._open()
        client.require_keys()
        raw = client.key_info(name)
        return describe_key(raw) if raw else None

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

    def _connect(self, options: list[str]) -> None:
        self._client = Client(self._name, options)
        if self._client.warning:
            warnings.warn(self._client.warning, RuntimeWarning, stacklevel=3)

    def _hold(self, delay: Delay, most_ns: int | None, key: bytes | None) -> None:
        client = self._open()
        try:
            ns = parse_delay(delay) if isinstance(delay, str) else nanoseconds("a hold", delay)
        except ValueError:
            # Digits alone are refused only for being too many, and then the bound applies.
            if most_ns is None or not str(delay).strip().isdigit():
                raise
            ns = most_ns
        if most_ns is not None:
            ns = min(ns, most_ns, client.info().settings.max_stall_ns)
        if key:
            client.require_keys()
            self._check(library().leaky_hold_key(client.fd, key, len(key), ns), HELD_TO_BOUND)
        else:
            self._check(library().leaky_hold(client.fd, ns), HELD_TO_BOUND)

    def _charge(self, cost: int, requests: int, key: bytes | None, output: int | None) -> None:
        client = self._open()
        if key:
            client.require_keys()
        use = client.fd, key, len(key or b""), cost, requests
        if output is None:
            self._check(library().leaky_charge(*use), CHARGED_TO_BOUND)
        else:
            client.require_following()
            self._check(library().leaky_charge_output(*use, output), CHARGED_TO_BOUND)

    def _follow(self, report: Report, key: bytes | None) -> Verdict:
        client = self._open()
        if key:
            client.require_keys()
        result, verdict = follow(client, report, 0, key)
        self._check(result, HELD_TO_BOUND)
        return verdict

    def _check(self, result: int, out_of_range: str) -> None:
        """Raises the failure of a call that needs no place in the line."""
        if result == -errno.EBUSY:
            raise Full(errno.EBUSY, NO_NEW_KEY, self._name)
        if result == -errno.ERANGE:
            raise OutOfRange(errno.ERANGE, out_of_range, self._name)
        if result:
            raise failure(self._name, result)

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
        # This is the usual case of _open(), without the cost of a call.
        if (client := self._client) is None or client.fd < 0:
            client = self._open()
        if payload is None:
            return KernelRequest(client, terms, self._wait_for_room)
        return PayloadRequest(client, terms, self._wait_for_room, payload)
