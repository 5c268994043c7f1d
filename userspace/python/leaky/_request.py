# SPDX-License-Identifier: MIT
"""A request, from its wait for room, through the kernel's line, to its end.

KeyboardInterrupt can be raised between any two steps, even on the way into a
"finally". So the only record of a place or a lease is the id that the kernel
itself writes into the call. For the same reason end() is safe to repeat, and
is also the finalizer.
"""

import asyncio
import contextlib
import ctypes
import errno
import queue
import time
from collections.abc import Callable, Iterator

from . import _abi
from ._client import Answer, Client, Loop
from ._errors import failure
from ._library import library
from ._room import RoomQueue, new_tag
from ._values import Terms

CALL_SIZE = ctypes.sizeof(_abi.Call)


class TaskWakeup:
    """Wakes one task."""

    def __init__(self, loop: Loop) -> None:
        self.loop = loop
        self.event = asyncio.Event()

    def wake(self) -> None:
        if not self.loop.is_closed():
            self.event.set()

    async def wait(self, timeout: float | None) -> None:
        timer = None if timeout is None else self.loop.call_later(timeout, self.wake)
        try:
            await self.event.wait()
        finally:
            if timer:
                timer.cancel()
        self.event.clear()


class Request:
    """One request. It asks for a lease if its payload is None."""

    ended = True  # so that the finalizer does nothing if __init__() fails

    def __init__(self, client: Client, terms: Terms, wait_for_room: bool,
                 payload: bytes | None = None) -> None:
        self.client = client
        self.tag = new_tag(terms.priority)
        self.room_queue: RoomQueue | None = None
        # The cost that the lease ends with. It is zero until the caller is given the turn.
        self.true_cost = 0
        self.call = _abi.Call(flags=terms.flags, cost=terms.cost, priority=terms.priority,
                              tag=self.tag)
        if payload is None:
            self.call.flags |= _abi.LEASE
        else:
            self.payload = ctypes.create_string_buffer(payload, len(payload))
            self.call.payload = ctypes.addressof(self.payload)
            self.call.payload_len = len(payload)
            self.call.reply_size = _abi.DATA_MAX
        library().leaky_set_timeout(self.call, terms.timeout_ns)
        self.waits_for_room = wait_for_room and not self.call.flags & (_abi.TRY | _abi.FAIL_FAST)
        self.ended = False

    def run(self) -> Answer:
        reply = ctypes.create_string_buffer(self.call.reply_size)
        self.call.reply = ctypes.addressof(reply)
        # Unlike an Event, it has no lock that an interrupt could leave held.
        wakeup: queue.SimpleQueue[None] = queue.SimpleQueue()
        for pause in self.send_until_accepted(None, library().leaky_do_sized,
                                              lambda: wakeup.put(None)):
            with contextlib.suppress(queue.Empty):
                wakeup.get(timeout=pause)
        self.leave_room_queue()
        return self.call.outcome, reply.raw[:self.call.outcome.reply_len]

    async def run_async(self) -> Answer:
        loop = asyncio.get_running_loop()
        future = self.client.futures[self.tag] = loop.create_future()
        wakeup = TaskWakeup(loop)
        for pause in self.send_until_accepted(loop, library().leaky_submit_sized, wakeup.wake):
            await wakeup.wait(pause)
        # A free turn is used at once, not after a round of the loop.
        self.client.collect(loop)
        if not future.done():
            with self.client.watched(loop):
                await future
        self.leave_room_queue()
        outcome, reply = future.result()
        if outcome.result:
            raise failure(self.client.name, outcome.result)
        return outcome, reply

    def send_until_accepted(self, loop: Loop | None, send: Callable[[int, _abi.Call, int], int],
                            waker: Callable[[], None]) -> Iterator[float | None]:
        """Sends the call until there is room. Yields how long to wait for waker in between."""
        self.room_queue = room_queue = self.client.room_queue(loop)
        tag = self.tag
        while True:
            while (self.waits_for_room and self.until_deadline(None) != 0
                   and room_queue.queue_if_behind(tag, waker)):
                yield self.until_deadline(None)
                room_queue.stop_sleeping(tag)
            # Python runs its signal handlers before an interrupted call goes round again.
            while (result := send(self.client.fd, self.call, CALL_SIZE)) == -errno.EINTR:
                pass
            if not result:
                return
            if result != -errno.EBUSY or not self.waits_for_room:
                raise failure(self.client.name, result, self.call.outcome)
            hint = self.call.outcome.retry_ns / _abi.SEC
            yield self.until_deadline(room_queue.queue_refused(tag, waker, hint))
            room_queue.stop_sleeping(tag)

    def until_deadline(self, pause: float | None) -> float | None:
        """Cuts a pause short at the deadline, after which the kernel says ETIMEDOUT."""
        if not self.call.deadline_ns:
            return pause
        left_ns: int = self.call.deadline_ns - time.clock_gettime_ns(time.CLOCK_BOOTTIME)
        left = max(left_ns, 0) / _abi.SEC
        return left if pause is None else min(pause, left)

    def leave_room_queue(self) -> None:
        # In a forked child its lock may belong to a thread that is not there.
        if self.room_queue and self.client.fd >= 0:
            self.room_queue.leave(self.tag)
        self.room_queue = None

    def end(self) -> None:
        """Gives back whatever the request has: a place in either queue, or a lease."""
        if self.ended:
            return
        name, fd, job = self.client.name, self.client.fd, self.call.outcome.id
        result = 0
        if job:
            library().leaky_cancel(fd, job)
            result = library().leaky_finish_cost(fd, job, self.true_cost)
            if result == -errno.ERANGE:
                library().leaky_finish_cost(fd, job, self.call.cost)
        self.client.futures.pop(self.tag, None)
        self.leave_room_queue()
        self.ended = True
        # A Turn or a traceback that outlives it must not keep the file open.
        del self.client
        # Any other result means that there was no lease, or is none any more.
        if result == -errno.ERANGE:
            raise failure(name, result)

    __del__ = end
