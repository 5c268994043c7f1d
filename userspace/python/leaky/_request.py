# SPDX-License-Identifier: MIT
"""A request, from its wait for room, through the kernel's line, to its end.

KeyboardInterrupt can be raised between any two steps, even on the way into a
"finally". So the only record of a place or a lease is the id that the kernel
itself writes into the call. For the same reason end() is safe to repeat, and
is also the finalizer.

A turn may come while its caller cannot run: its loop is blocked, or another thread
has the GIL. Such callers would all start together. So the last step before a caller
starts is to check that its turn is fresh. If not, it gives the turn back and asks again.
"""

import ctypes
import errno
import functools
import time
from collections.abc import Callable, Iterator
from typing import Protocol

from . import _abi
from ._client import Client
from ._errors import CHARGED_TO_BOUND, OutOfRange, failure
from ._follow import Report, Verdict, follow
from ._leases import caps_leases, warn_if_loop_may_hang, warn_of_revoked_lease
from ._library import library
from ._places import most_places
from ._room import Claim, Lack, RoomWaiter, new_tag
from ._values import Terms
from ._wakeup import (Answer, GreenletWakeup, LoopWakeup, TaskWakeup, ThreadWakeup,
                      running_loop, under_gevent)

CALL_SIZE = ctypes.sizeof(_abi.Call)
# After giving back this many turns a request may keep a stale one, so that a slow loop gets on.
GIVE_BACKS = 3


class Request(Protocol):
    """What Bucket and Turn need of a request. leaky.testing has a kind of its own."""

    cost: int
    true_cost: int
    true_output: int | None
    ended: bool
    revoked: bool  # known once it has ended

    def run(self) -> Answer: ...

    async def run_async(self) -> Answer: ...

    def set_output(self, output: int) -> None: ...

    def follow(self, report: Report) -> Verdict: ...

    def end(self) -> None: ...


class KernelRequest:
    """One request to the module. Its payload is None if the caller wants a lease."""

    ended = True  # so that the finalizer does nothing if __init__() fails
    revoked = False
    true_output: int | None = None
    started = False  # the caller has been given its turn
    given_back = 0  # how many stale turns it has had
    since_ns = 0  # its first arrival in the line, once it has given a turn back

    def __init__(self, client: Client, terms: Terms, wait_for_room: bool,
                 payload: bytes | None = None) -> None:
        if terms.key:
            client.require_keys(in_request=True)
        self.client = client
        self.key = terms.key
        self.cost = self.true_cost = terms.cost
        self.tag = new_tag(terms.priority)
        self.room: RoomWaiter | None = None
        self.call = _abi.Call(flags=terms.flags, cost=terms.cost, priority=terms.priority,
                              tag=self.tag)
        if terms.output is not None:
            self.set_output(terms.output)
            self.call.flags |= _abi.OUTPUT
            self.call.output = terms.output
        if terms.key:
            self.key_buffer = ctypes.create_string_buffer(terms.key)
            self.call.key = _abi.KeyRef(name=ctypes.addressof(self.key_buffer), len=len(terms.key))
        # Only a lease can be given back, so do() on a gate takes one for an instant. Where
        # leases are capped that would evade the cap, and the module is left to refuse it.
        if payload is None or client.is_gate and not payload and not caps_leases(client, self.key):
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
        while True:
            for pause in self.send_until_accepted(library().leaky_do_sized, wakeup):
                wakeup.wait(pause)
            outcome = self.call.outcome
            if self.accept(answer := (outcome, reply.raw[:outcome.reply_len], self.call.fresh_ns)):
                return answer

    def run_in_greenlet(self) -> Answer:
        wakeup = GreenletWakeup()
        while True:
            for pause in self.submit(wakeup):
                wakeup.wait(pause)
            if not wakeup.answer:
                with self.client.watched(wakeup):
                    while not wakeup.answer:
                        wakeup.wait(None)
            if self.accept(wakeup.answer):
                return wakeup.answer

    async def run_async(self) -> Answer:
        wakeup = TaskWakeup()
        self.note_loop(wakeup.loop)
        while True:
            for pause in self.submit(wakeup):
                await wakeup.wait(pause)
            if not wakeup.answer:
                with self.client.watched(wakeup):
                    while not wakeup.answer:
                        await wakeup.wait(None)
            if self.accept(wakeup.answer):
                return wakeup.answer

    def note_loop(self, loop: object) -> None:
        if self.call.flags & _abi.LEASE:
            self.client.loops[self.tag] = id(loop)

    def submit(self, wakeup: LoopWakeup) -> Iterator[float | None]:
        """As send_until_accepted(), for a request whose answer comes as a completion."""
        wakeup.answer = None
        self.client.submitted[self.tag] = wakeup
        yield from self.send_until_accepted(library().leaky_submit_sized, wakeup)
        # A free turn is used at once, not after a round of the loop.
        self.client.collect(wakeup.loop)

    def accept(self, answer: Answer) -> bool:
        """Returns True if the caller may start, and False if the request must ask again."""
        outcome, _, fresh_ns = answer
        if self.only_tried(outcome.result):
            return False
        if outcome.result:
            raise self.client.no_turn(outcome.result)
        if fresh_ns and not self.may_keep(outcome.turn_ns, fresh_ns):
            self.given_back += 1
            self.since_ns = outcome.turn_ns - outcome.waited_ns
            library().leaky_give_back(self.client.fd, outcome.id)
            return False
        # A system call from here on would let go of the GIL, perhaps for long.
        self.leave_room_queue()
        self.started = True
        return True

    def may_keep(self, turn_ns: int, fresh_ns: int) -> bool:
        now_ns = time.clock_gettime_ns(time.CLOCK_BOOTTIME)
        if now_ns - turn_ns <= fresh_ns:
            return True
        # Of the turns that went stale together only one is kept, or they would start together.
        if self.given_back < GIVE_BACKS or turn_ns <= self.client.kept_stale_ns:
            return False
        self.client.kept_stale_ns = now_ns
        return True

    def send_until_accepted(self, send: Callable[[int, _abi.Call, int], int],
                            wakeup: ThreadWakeup | LoopWakeup) -> Iterator[float | None]:
        """Sends the call until there is room. Yields how long to wait for wakeup in between."""
        client, call = self.client, self.call
        self.room = room = self.room or RoomWaiter(
            client.room_queues, wakeup.loop, self.key, client.key_by == _abi.KEY_BY_REQUEST,
            call.priority, self.tag, wakeup.wake)
        while True:
            while not self.claim_place(room):
                yield self.until_deadline(None)
                room.stop_sleeping()
            if self.since_ns:
                call.since_ns = self.since_ns
            # Python runs its signal handlers before an interrupted call goes round again.
            while (result := send(client.fd, call, CALL_SIZE)) == -errno.EINTR:
                pass
            if not result:
                room.leave_crowd()
                return
            # A request that has ended counts against the file until its completion is read.
            if result == -errno.EBUSY and client.collect(wakeup.loop):
                continue
            if not (result == -errno.EBUSY and self.waits_for_room or self.only_tried(result)):
                raise client.no_turn(result, call.outcome)
            hint = call.outcome.retry_ns / _abi.SEC
            yield self.until_deadline(room.queue_refused(self.lack(), hint))
            room.stop_sleeping()

    def claim_place(self, room: RoomWaiter) -> bool:
        """Returns False if the request must sleep. The module itself refuses an overdue one."""
        if not self.waits_for_room or self.overdue():
            return True
        call = self.call
        claim = room.claim_place(
            functools.partial(most_places, self.client, self.key, call.priority))
        call.flags = call.flags | _abi.TRY if claim is Claim.FREE_TURN else call.flags & ~_abi.TRY
        return claim is not Claim.QUEUED

    def only_tried(self, result: int) -> bool:
        """Whether the request found no free turn, while it had no claim to a place."""
        return result == -errno.EAGAIN and self.waits_for_room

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

    def set_output(self, output: int) -> None:
        self.client.require_following()
        self.true_output = output

    def follow(self, report: Report) -> Verdict:
        result, verdict = follow(self.client, report, self.call.outcome.id, self.key)
        # The lease went with its bucket, or stayed with the parent of a fork. Neither stops work.
        if result not in (0, -errno.ENODEV, -errno.EBADF):
            raise failure(self.client.name, result)
        return verdict

    def finish(self, fd: int, job: int) -> int:
        if self.true_output is None:
            return int(library().leaky_finish_cost(fd, job, self.true_cost))
        return int(library().leaky_finish_output(fd, job, self.true_cost, self.true_output))

    def end(self) -> None:
        """Gives back whatever the request has: a place in either queue, or a lease."""
        if self.ended:
            return
        name, fd, job = self.client.name, self.client.fd, self.call.outcome.id
        result = last = 0
        if job and self.started:
            result = last = self.finish(fd, job)
            if result == -errno.ERANGE:  # which keeps the lease
                last = library().leaky_finish_cost(fd, job, self.cost)
        elif job:
            library().leaky_cancel(fd, job)
            if library().leaky_give_back(fd, job) == -errno.EINVAL:  # from module 1.1
                library().leaky_finish_cost(fd, job, 0)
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
            raise OutOfRange(errno.ERANGE, CHARGED_TO_BOUND, name)

    __del__ = end
