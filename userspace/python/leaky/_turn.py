# SPDX-License-Identifier: MIT
"""A lease as a block of code."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar, cast

from . import _abi
from ._decorator import pace
from ._follow import Headers, Report, Unit, as_pairs
from ._request import Request
from ._values import Delay, Key, Terms, check_cost, with_key

if TYPE_CHECKING:
    from ._bucket import Bucket

Function = TypeVar("Function", bound=Callable[..., Any])
# Takes the arguments of a decorated call.
KeyFunction = Callable[..., Key | None]


class Turn:
    """A turn whose lease is held, as "with bucket.turn() as turn" binds it."""

    # TurnContext sets this, as an __init__() would double the cost of making a Turn.
    __slots__ = ("_request",)
    _request: Request

    @property
    def granted(self) -> float:
        """Its moment on CLOCK_BOOTTIME."""
        return self._request.turn_ns / _abi.SEC

    @property
    def waited(self) -> float:
        """Its time in the line."""
        return self._request.waited_ns / _abi.SEC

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

    def __init__(self, bucket: "Bucket", terms: Terms) -> None:
        self._bucket = bucket
        self._terms = terms
        self._unused = True

    def _begin(self) -> Request:
        try:
            del self._unused  # which tests and clears it atomically
        except AttributeError:
            raise RuntimeError("call turn() anew for each 'with'") from None
        self._request = self._bucket._request(self._terms)
        return self._request

    def __enter__(self) -> Turn:
        turn = Turn()
        turn._request = request = self._begin()
        try:
            request.run()
        except BaseException:
            request.end()
            raise
        return turn

    async def __aenter__(self) -> Turn:
        turn = Turn()
        turn._request = request = self._begin()
        try:
            if (wait := request.run_async()) is not None:
                await wait
        except BaseException:
            request.end()
            raise
        return turn

    def __exit__(self, kind: object = None, error: object = None, trace: object = None) -> None:
        if self._request is not None:
            self._request.end()
            self._request = None

    async def __aexit__(self, kind: object = None, error: object = None,
                        trace: object = None) -> None:
        if self._request is not None:
            self._request.end()
            self._request = None

    def __del__(self) -> None:
        # An interrupt can keep __exit__() from starting. A finalizer of the request would not
        # do then, because the caller's Turn keeps it alive. Nothing keeps this object.
        if self._request is not None:
            self._request.end()

    def _for_call(self, /, *args: Any, **kwargs: Any) -> "TurnContext":
        return TurnContext(self._bucket, self._terms)

    def __call__(self, function: Function) -> Function:
        return cast(Function, pace(function, self._for_call))


class KeyFunctionContext(TurnContext):
    """What turn() returns if its key is a function. It serves only as a decorator."""

    def __init__(self, bucket: "Bucket", terms: Terms, key_function: KeyFunction) -> None:
        super().__init__(bucket, terms)
        self._key_function = key_function

    def _begin(self) -> Request:
        raise TypeError("key may be a function only in a decorator; 'with' needs the key")

    def _for_call(self, /, *args: Any, **kwargs: Any) -> TurnContext:
        return TurnContext(self._bucket, with_key(self._terms, self._key_function(*args, **kwargs)))


class PayloadContext(TurnContext):
    """The block in which do() has its request."""

    def __init__(self, bucket: "Bucket", terms: Terms, payload: bytes) -> None:
        super().__init__(bucket, terms)
        self._payload = payload

    def _begin(self) -> Request:
        self._request = self._bucket._request(self._terms, self._payload)
        return self._request
