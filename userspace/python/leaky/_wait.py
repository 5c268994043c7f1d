# SPDX-License-Identifier: MIT
"""The wait of a request whose turn was not simply free: for room, and for a fresh turn.

A turn may come while its caller cannot run: its loop is blocked, or another thread
has the GIL. Such callers would all start together. So the last step before a caller
starts is to check that its turn is fresh. If not, it gives the turn back and asks again.
"""

import contextlib
import errno
import functools
import time
from collections.abc import Callable, Generator, Iterator
from typing import TYPE_CHECKING

from . import _abi
from ._library import library
from ._places import most_places
from ._room import Claim, Lack, RoomWaiter
from ._wakeup import GreenletWakeup, LoopWakeup, TaskWakeup, ThreadWakeup

if TYPE_CHECKING:
    from ._request import KernelRequest

# This stands for the result of a call that has yet to be sent. No real result is positive.
UNSENT = 1
# After giving back this many turns a request may keep a stale one, so that a slow loop gets on.
GIVE_BACKS = 3


class Wait:
    """Each in_*() takes the result of the request's first call, and ends when it may start."""

    room: RoomWaiter | None = None  # made once the request meets another, or finds no room
    given_back = 0  # how many stale turns it has had
    since_ns = 0  # its first arrival in the line, once it has given a turn back

    def __init__(self, request: "KernelRequest") -> None:
        self.request, self.client, self.call = request, request.client, request.call

    def in_thread(self, wakeup: ThreadWakeup, result: int) -> None:
        while True:
            for pause in self.until_sent(self.request.send, wakeup.wake, result):
                wakeup.wait(pause)
            if self.settle():
                return
            result = UNSENT

    def in_greenlet(self, wakeup: GreenletWakeup, result: int) -> None:
        with contextlib.closing(self.until_turn(wakeup, result)) as pauses:
            for pause in pauses:
                wakeup.wait(pause)

    async def in_task(self, wakeup: TaskWakeup, result: int) -> None:
        with contextlib.closing(self.until_turn(wakeup, result)) as pauses:
            for pause in pauses:
                await wakeup.wait(pause)

    def until_turn(self, wakeup: LoopWakeup, result: int) -> Generator[float | None, None, None]:
        """Yields how long to wait for wakeup, until a completion brings a turn that is kept."""
        request = self.request
        while True:
            yield from self.until_sent(request.submit, wakeup.wake, result)
            # Another thread may collect the answer, so the wakeup is set before looking for it.
            request.wakeup = wakeup
            if request.result is None:
                with self.client.watched(wakeup):
                    while request.result is None:
                        yield None
            request.wakeup = None
            if self.settle():
                return
            result = UNSENT

    def until_sent(self, send: Callable[[], int], waker: Callable[[], None],
                   result: int) -> Iterator[float | None]:
        """Sends the call until there is room. Yields how long to wait for waker in between."""
        while result:
            # Python has run its signal handlers, and the call has kept its place in the order.
            if result == -errno.EINTR:
                result = send()
                continue
            # A request that has ended counts against the file until its completion is read.
            if not (result == UNSENT
                    or result == -errno.EBUSY and self.client.collect(self.request.loop)):
                yield self.queue_refused(result, waker)
            while not self.claim_place(waker):
                yield self.until_deadline(None)
            if self.since_ns:
                self.call.since_ns = self.since_ns
            result = send()
        if self.room:
            self.room.leave_crowd()

    def settle(self) -> bool:
        """Returns True if the caller may start, and False if the request must ask again."""
        request = self.request
        if request.result:
            if self.only_tried(request.result):
                return False
            raise self.client.no_turn(request.result)
        if request.accept():
            return True
        # Of the turns that went stale together only one is kept, or they would start together.
        if self.given_back >= GIVE_BACKS and request.turn_ns > self.client.kept_stale_ns:
            self.client.kept_stale_ns = time.clock_gettime_ns(time.CLOCK_BOOTTIME)
            return request.accept(even_stale=True)
        self.given_back += 1
        self.since_ns = request.turn_ns - request.waited_ns
        library().leaky_give_back(self.client.fd, request.id)
        return False

    def room_waiter(self, waker: Callable[[], None]) -> RoomWaiter:
        self.room = self.room or RoomWaiter(self.client.room_queues, self.request,
                                            self.client.key_by == _abi.KEY_BY_REQUEST, waker)
        return self.room

    def claim_place(self, waker: Callable[[], None]) -> bool:
        """Returns False if the request must sleep. The module itself refuses an overdue one."""
        if not self.request.waits_for_room:
            return True
        if self.room:
            self.room.stop_sleeping()
        if self.until_deadline(None) == 0:
            return True
        call = self.call
        claim = self.room_waiter(waker).claim_place(
            functools.partial(most_places, self.client, self.request.key, call.priority))
        call.flags = call.flags | _abi.TRY if claim is Claim.FREE_TURN else call.flags & ~_abi.TRY
        return claim is not Claim.QUEUED

    def queue_refused(self, result: int, waker: Callable[[], None]) -> float | None:
        """Returns how long a request that found no room may sleep. Raises any other refusal."""
        if not (result == -errno.EBUSY and self.request.waits_for_room or self.only_tried(result)):
            raise self.client.no_turn(result, self.call.outcome)
        hint = self.call.outcome.retry_ns / _abi.SEC
        return self.until_deadline(self.room_waiter(waker).queue_refused(self.lack(), hint))

    def only_tried(self, result: int) -> bool:
        """Whether the request found no free turn, while it had no claim to a place."""
        return result == -errno.EAGAIN and self.request.waits_for_room

    def lack(self) -> Lack | None:
        """What the last refusal was for. The module has one flag for a key and for the table."""
        if self.client.key_by != _abi.KEY_BY_REQUEST:
            return None
        if not self.call.outcome.flags & _abi.OUTCOME_KEY_FULL:
            return Lack.BUCKET
        return Lack.KEY if self.client.key_info(self.request.key) else Lack.TABLE_OF_KEYS

    def until_deadline(self, pause: float | None) -> float | None:
        """Cuts a pause short at the deadline."""
        if not self.call.deadline_ns:
            return pause
        left_ns: int = self.call.deadline_ns - time.clock_gettime_ns(time.CLOCK_BOOTTIME)
        left = max(left_ns, 0) / _abi.SEC
        return left if pause is None else min(pause, left)
