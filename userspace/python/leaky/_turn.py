# SPDX-License-Identifier: MIT
"""A lease as a block of code."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar, cast

from . import _abi
from ._decorator import pace
from ._follow import Headers, Report, Unit, as_pairs
from ._request import Request
from ._values import Delay, Key, Terms, check_cost, check_key

Function = TypeVar("Function", bound=Callable[..., Any])
# Takes the arguments of a decorated call.
KeyFunction = Callable[..., Key | None]


class Turn:
    """A turn whose lease is held, as "with bucket.turn() as turn" binds it.

    granted is its moment on CLOCK_BOOTTIME, and waited is its time in the line.
    """

    __slots__ = "granted", "waited", "_request"

    def __init__(self, request: Request, outcome: _abi.Outcome) -> None:
        self.granted: float = outcome.turn_ns / _abi.SEC
        self.waited: float = outcome.waited_ns / _abi.SEC
        self._request = request

    @property
    def cost(self) -> int:
        """The cost asked for. Set it to the true one, which may be zero, inside the block."""
        return self._request.true_cost

    @cost.setter
    def cost(self, cost: int) -> None:
        self._held("set its cost").true_cost = check_cost(cost, 0)

    @property
    def output(self) -> int | None:
        """The output that is reserved, if any. Set it to the true one inside the block."""
        return self._request.true_output

    @output.setter
    def output(self, output: int) -> None:
        self._held("set its output").set_output(check_cost(output, 0, "output"))

    def follow(self, status: int | None = None, headers: Headers = (), *, refused: bool = False,
               left: int | None = None, of: int | None = None, until: Delay | None = None,
               steady: bool = False, unit: Unit = "requests", name: str = "",
               at_most: float | None = None) -> bool:
        """Report the server's reply to this turn, and return whether it was a refusal.

        Call it as soon as the headers are there. The arguments are those of Bucket.follow().
        """
        return self._held("report its reply").follow(Report(
            status=status, headers=as_pairs(headers), refused=refused, left=left, of=of,
            until=until, steady=steady, unit=unit, name=name, at_most=at_most)).refused

    @property
    def revoked(self) -> bool:
        """Once the block is left: whether max-lease, a reset or a removal ended the lease first."""
        return self._request.revoked

    def _held(self, action: str) -> Request:
        if self._request.ended:
            raise RuntimeError(f"the turn has ended; {action} inside the block")
        return self._request


class TurnContext:
    """What Bucket.turn() returns: good for one "with" or "async with", or as a decorator."""

    _request: Request | None = None

    def __init__(self, new_request: Callable[[Terms], Request], terms: Terms,
                 key_function: KeyFunction | None = None) -> None:
        self._new_request = new_request
        self._terms = terms
        self._key_function = key_function
        self._unused = [True]  # a list, because pop() tests and clears it atomically

    def _begin(self) -> Request:
        if self._key_function:
            raise TypeError("key may be a function only in a decorator; 'with' needs the key")
        try:
            self._unused.pop()
        except IndexError:
            raise RuntimeError("call turn() anew for each 'with'") from None
        self._request = self._new_request(self._terms)
        return self._request

    def _end(self) -> None:
        if self._request:
            self._request.end()

    # An interrupt can keep __exit__() from starting. The request's own finalizer is not
    # enough then, because the caller's Turn keeps it alive. Nothing keeps this object.
    __del__ = _end

    def __enter__(self) -> Turn:
        request = self._begin()
        try:
            return Turn(request, request.run()[0])
        except BaseException:
            request.end()
            raise

    async def __aenter__(self) -> Turn:
        request = self._begin()
        try:
            return Turn(request, (await request.run_async())[0])
        except BaseException:
            request.end()
            raise

    def __exit__(self, *exception: object) -> None:
        self._end()

    async def __aexit__(self, *exception: object) -> None:
        self._end()

    def _for_call(self, /, *args: Any, **kwargs: Any) -> "TurnContext":
        if not self._key_function:
            return TurnContext(self._new_request, self._terms)
        key = check_key(self._key_function(*args, **kwargs))
        return TurnContext(self._new_request, replace(self._terms, key=key))

    def __call__(self, function: Function) -> Function:
        return cast(Function, pace(function, self._for_call))
