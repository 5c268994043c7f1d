# SPDX-License-Identifier: MIT
"""A request, from its wait for room, through the kernel's line, to its end.

KeyboardInterrupt can be raised between any two steps, even on the way into a
"finally". So the only record of a place or a lease is the id that the kernel
itself writes into the call. For the same reason end() is safe to repeat, and
is also the finalizer.
"""

import ctypes
import errno
import time
from collections.abc import Callable, Iterator
from typing import Protocol

from . import _abi
from ._client import Client
from ._errors import failure
from ._library import library
from ._room import Lack, RoomWaiter, new_tag
from ._values import Terms
from ._wakeup import (Answer, GreenletWakeup, LoopWakeup, TaskWakeup, ThreadWakeup,
                      running_loop, under_gevent)
from ._warnings import warn_if_loop_may_hang, warn_of_revoked_lease

CALL_SIZE = ctypes.sizeof(_abi.Call)


class Request(Protocol):
    """What Bucket and Turn need of a request. leaky.testing has a kind of its own."""

    cost: int
    true_cost: int
    ended: bool
    revoked: bool  # known once it has ended

    def run(self) -> Answer: ...

    async def run_async(self) -> Answer: ...

    def end(self) -> None: ...


class KernelRequest:
    """One request to the module. It asks for a lease if its payload is None."""

    ended = True  # so that the finalizer does nothing if __init__() fails
    revoked = False

    def __init__(self, client: Client, terms: Terms, wait_for_room: bool,
                 payload: bytes | None = None) -> None:
        if terms.key:
            client.require_keys(in_request=True)
        self.client = client
        self.key = terms.key
        self.cost = terms.cost
        self.tag = new_tag(terms.priority)
        self.room: RoomWaiter | None = None
        # The cost that the lease ends with. It is zero until the caller is given the turn.
        self.true_cost = 0
        self.call = _abi.Call(flags=terms.flags, cost=terms.cost, priority=terms.priority,
                              tag=self.tag)
        if terms.key:
            self.key_buffer = ctypes.create_string_buffer(terms.key)
            self.call.key = _abi.KeyRef(name=ctypes.addressof(self.key_buffer), len=len(terms.key))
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
        if loop := running_loop():
            if id(loop) in self.client.loops.values() and not self.call.flags & _abi.TRY:
                warn_if_loop_may_hang(self.client, self.key)
            self.note_loop(loop)
        if under_gevent():
            return self.run_in_greenlet()
        reply = ctypes.create_string_buffer(self.call.reply_size)
        self.call.reply = ctypes.addressof(reply)
        wakeup = ThreadWakeup()
        for pause in self.send_until_accepted(library().leaky_do_sized, wakeup):
            wakeup.wait(pause)
        self.leave_room_queue()
        return self.call.outcome, reply.raw[:self.call.outcome.reply_len]

    def run_in_greenlet(self) -> Answer:
        wakeup = GreenletWakeup()
        for pause in self.submit(wakeup):
            wakeup.wait(pause)
        if not wakeup.answer:
            with self.client.watched(wakeup):
                while not wakeup.answer:
                    wakeup.wait(None)
        return self.accept(wakeup.answer)

    async def run_async(self) -> Answer:
        wakeup = TaskWakeup()
        self.note_loop(wakeup.loop)
        for pause in self.submit(wakeup):
            await wakeup.wait(pause)
        if not wakeup.answer:
            with self.client.watched(wakeup):
                while not wakeup.answer:
                    await wakeup.wait(None)
        return self.accept(wakeup.answer)

    def note_loop(self, loop: object) -> None:
        if self.call.flags & _abi.LEASE:
            self.client.loops[self.tag] = id(loop)

    def submit(self, wakeup: LoopWakeup) -> Iterator[float | None]:
        """As send_until_accepted(), for a request whose answer comes as a completion."""
        self.client.submitted[self.tag] = wakeup
        yield from self.send_until_accepted(library().leaky_submit_sized, wakeup)
        # A free turn is used at once, not after a round of the loop.
        self.client.collect(wakeup.loop)

    def accept(self, answer: Answer) -> Answer:
        self.leave_room_queue()
        if result := answer[0].result:
            raise self.client.no_turn(result)
        return answer

    def send_until_accepted(self, send: Callable[[int, _abi.Call, int], int],
                            wakeup: ThreadWakeup | LoopWakeup) -> Iterator[float | None]:
        """Sends the call until there is room. Yields how long to wait for wakeup in between."""
        self.room = room = RoomWaiter(self.client.room_queues, wakeup.loop, self.key,
                                      self.call.priority, self.tag, wakeup.wake)
        while True:
            while self.waits_for_room and not self.overdue() and room.queue_if_behind():
                yield self.until_deadline(None)
                room.stop_sleeping()
            # Python runs its signal handlers before an interrupted call goes round again.
            while (result := send(self.client.fd, self.call, CALL_SIZE)) == -errno.EINTR:
                pass
            if not result:
                room.leave_crowd()
                return
            # A request that has ended counts against the file until its completion is read.
            if result == -errno.EBUSY and self.client.collect(wakeup.loop):
                continue
            if result != -errno.EBUSY or not self.waits_for_room:
                raise self.client.no_turn(result, self.call.outcome)
            # Module 1.0 refuses a file with too many requests even after the deadline.
            if self.overdue():
                raise self.client.no_turn(-errno.ETIMEDOUT)
            hint = self.call.outcome.retry_ns / _abi.SEC
            yield self.until_deadline(room.queue_refused(self.lack(), hint))
            room.stop_sleeping()

    def lack(self) -> Lack | None:
        """What the last refusal was for. The module has one flag for a key and for the table."""
        if self.client.key_by != _abi.KEY_BY_REQUEST:
            return None
        if not self.call.outcome.flags & _abi.OUTCOME_KEY_FULL:
            return Lack.BUCKET
        return Lack.KEY if self.client.key_info(self.key) else Lack.TABLE_OF_KEYS

    def overdue(self) -> bool:
        return self.until_deadline(None) == 0

    def until_deadline(self, pause: float | None) -> float | None:
        """Cuts a pause short at the deadline."""
        if not self.call.deadline_ns:
            return pause
        left_ns: int = self.call.deadline_ns - time.clock_gettime_ns(time.CLOCK_BOOTTIME)
        left = max(left_ns, 0) / _abi.SEC
        return left if pause is None else min(pause, left)

    def leave_room_queue(self) -> None:
        # In a forked child its lock may belong to a thread that is not there.
        if self.room and self.client.fd >= 0:
            self.room.leave()
        self.room = None

    def end(self) -> None:
        """Gives back whatever the request has: a place in either queue, or a lease."""
        if self.ended:
            return
        name, fd, job = self.client.name, self.client.fd, self.call.outcome.id
        result = last = 0
        if job:
            library().leaky_cancel(fd, job)
            result = last = library().leaky_finish_cost(fd, job, self.true_cost)
            if result == -errno.ERANGE:
                last = library().leaky_finish_cost(fd, job, self.cost)
        self.revoked |= last in (-errno.ECANCELED, -errno.ENODEV)
        self.client.submitted.pop(self.tag, None)
        self.client.loops.pop(self.tag, None)
        self.leave_room_queue()
        self.ended = True
        if last == -errno.ECANCELED:
            warn_of_revoked_lease(self.client)
        # A Turn or a traceback that outlives it must not keep the file open.
        del self.client
        # Any other result means that there was no lease, or is none any more.
        if result == -errno.ERANGE:
            raise failure(name, result)

    __del__ = end
