# SPDX-License-Identifier: MIT
"""turn() as a decorator, which takes a turn for each call of any callable.

A plain function may return an awaitable, whose work is done only when it is
awaited. Such a call must wait for its turn, and keep its lease, inside that
await. But the only sure way to learn what a function returns is to call it, and
that needs a turn. So the first call of a function that gives no sign of it takes
its turn as a blocking call does, and later calls go by what that one returned.
"""

import asyncio
import contextlib
import functools
import inspect
import re
import time
from collections.abc import Callable, Coroutine, Generator
from contextlib import AbstractAsyncContextManager, AsyncExitStack, ExitStack
from typing import Any

from ._wakeup import running_loop

Function = Callable[..., Any]
NewTurn = Callable[..., Any]  # takes a call's arguments, and returns a TurnContext
AsyncTurn = AbstractAsyncContextManager[object]
Call = Callable[[], Any]
# Given a turn and a call to make in it, returns an awaitable for the caller in its place.
Deferral = Callable[[AsyncTurn, Call], Any]

# How long an awaitable may lie unawaited and still use the turn in which it was
# made. It is the most lateness that a rate makes up by default.
KEEP_TURN = 0.001

AWAITABLE_ANNOTATION = re.compile(r"'?([\w.]+\.)?(Awaitable|Coroutine|CoroutineType)(\[.*\])?'?")


async def as_coroutine(turn: AsyncTurn, call: Call) -> Any:
    async with turn:
        result = call()
        return await result if inspect.isawaitable(result) else result


def as_task(turn: AsyncTurn, call: Call) -> "asyncio.Task[Any]":
    """Stands for a future or a task, which runs even if nobody awaits it."""
    return asyncio.create_task(as_coroutine(turn, call))


class AsContext(Coroutine[Any, Any, Any]):
    """Stands for a result that can be awaited or used in "async with", such as aiohttp's."""

    def __init__(self, turn: AsyncTurn, call: Call) -> None:
        self._turn = turn
        self._call = call

    @functools.cached_property
    def _coroutine(self) -> Coroutine[Any, Any, Any]:
        return as_coroutine(self._turn, self._call)

    def send(self, value: Any) -> Any:
        return self._coroutine.send(value)

    def throw(self, *exception: Any) -> Any:
        return self._coroutine.throw(*exception)

    def close(self) -> None:
        self._coroutine.close()

    def __await__(self) -> Generator[Any, None, Any]:
        return self._coroutine.__await__()

    async def __aenter__(self) -> Any:
        async with AsyncExitStack() as stack:
            await stack.enter_async_context(self._turn)
            value = await stack.enter_async_context(self._call())
            self._entered = stack.pop_all()
        return value

    async def __aexit__(self, *exception: Any) -> bool | None:
        return await self._entered.__aexit__(*exception)


class KeptTurn:
    """The turn in which an awaitable was made, or a new one if it is not awaited promptly."""

    def __init__(self, lease: ExitStack, new_turn: Call) -> None:
        self.lease = lease
        self.new_turn = new_turn
        self.kept_until = time.monotonic() + KEEP_TURN
        # The lease must not hold up a call that is awaited before this one.
        loop = running_loop()
        self.timer = loop.call_later(KEEP_TURN, self.expire) if loop else None

    def expire(self) -> None:
        self.kept_until = 0
        self.lease.close()

    async def __aenter__(self) -> None:
        if self.timer:
            self.timer.cancel()
        if time.monotonic() > self.kept_until:
            self.expire()
            turn = self.new_turn()
            await turn.__aenter__()
            self.lease.push(turn)

    async def __aexit__(self, *exception: object) -> None:
        self.lease.close()


def body_of(function: Function) -> Function:
    """Looks through partials and callable objects, to the function that a call runs."""
    while isinstance(function, functools.partial):
        function = function.func
    method = type(function).__call__
    return body_of(method) if inspect.isfunction(method) and not is_async(function) else function


def is_async(function: Function) -> bool:
    return inspect.iscoroutinefunction(function)


def promises_awaitable(function: Function) -> bool:
    """Whether it is annotated so. A wrapper's annotations are those of what it wraps.

    Nor does wrapping an "async def" tell anything: the wrapper may run it in another
    thread, and return a plain value.
    """
    if hasattr(function, "__wrapped__") or hasattr(body_of(function), "__wrapped__"):
        return False
    with contextlib.suppress(ValueError, TypeError, NameError):  # it has no readable signature
        annotation = inspect.formatannotation(inspect.signature(function).return_annotation)
        return bool(AWAITABLE_ANNOTATION.fullmatch(annotation))
    return False


def pace_plain(function: Function, new_turn: NewTurn) -> Function:
    # What its calls return, inside an event loop (True) and outside one (False).
    # These are apart because some wrappers run a coroutine themselves if no loop does.
    deferrals: dict[bool, Deferral] = {}
    if promises_awaitable(function):
        deferrals[True] = as_coroutine

    def paced(*args: Any, **kwargs: Any) -> Any:
        in_loop = running_loop() is not None
        if defer := deferrals.get(in_loop):
            return defer(new_turn(*args, **kwargs), functools.partial(function, *args, **kwargs))

        with ExitStack() as stack:
            stack.enter_context(new_turn(*args, **kwargs))
            result = function(*args, **kwargs)
            if not inspect.isawaitable(result):
                return result
            lease = stack.pop_all()

        if asyncio.isfuture(result):
            if in_loop:
                deferrals[in_loop] = as_task
            result.add_done_callback(lambda _: lease.close())
            return result
        defer = AsContext if isinstance(result, AbstractAsyncContextManager) else as_coroutine
        deferrals[in_loop] = defer
        return defer(KeptTurn(lease, lambda: new_turn(*args, **kwargs)), lambda: result)

    return paced


def pace(function: Function, new_turn: NewTurn) -> Function:
    body = body_of(function)
    if inspect.isgeneratorfunction(body) or inspect.isasyncgenfunction(body):
        raise TypeError("a generator would run after its turn; use 'with' inside it")

    async def paced(*args: Any, **kwargs: Any) -> Any:
        async with new_turn(*args, **kwargs):
            return await function(*args, **kwargs)

    return functools.wraps(function)(paced if is_async(body) else pace_plain(function, new_turn))
