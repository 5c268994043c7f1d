# SPDX-License-Identifier: MIT
"""A request, from its call to the module to its end.

KeyboardInterrupt can be raised between any two steps, even on the way into a
"finally". So until the caller starts, the only record of a place or a lease is the id
that the kernel itself writes into the call. For the same reason end() is safe to
repeat, and every request belongs to a TurnContext, whose finalizer ends it.

A request that is alone sends its call at once. If that does not give it a fresh turn,
a Wait takes over. A free turn runs only the code here, which therefore makes few objects
and calls. After a change, measure it with "make bench PARTS=python".
"""

import ctypes
import errno
import sys
from asyncio import current_task
from collections.abc import Awaitable
from time import CLOCK_BOOTTIME, clock_gettime_ns
from typing import Protocol

from . import _abi
from ._client import Client
from ._errors import CHARGED_TO_BOUND, OutOfRange, failure
from ._follow import Report, Verdict, follow
from ._layout import pack_call, unpack_call
from ._leases import caps_leases, warn_if_loop_may_hang, warn_of_revoked_lease
from ._library import library
from ._room import arrivals
from ._values import Terms
from ._wait import UNSENT, Wait
from ._wakeup import (GreenletWakeup, LoopWakeup, TaskWakeup, ThreadWakeup, gevent_has_patched,
                      running_loop)

# ctypes passes an array by its address, with no need for byref().
CallBuffer = _abi.Call * 1
KeyBuffer = ctypes.c_char * _abi.KEY_MAX
# Arguments that are not C's int are converted here for the calls that have no argtypes.
CALL_SIZE = ctypes.c_size_t.from_param(ctypes.sizeof(_abi.Call))
as_uint64 = ctypes.c_uint64.from_param

# The kernel's clock is signed, so it never gets this far.
NEVER_NS = 2**63 - 1


def deadline_after(timeout_ns: int) -> int:
    """Returns zero, which means no deadline, for one that would never come."""
    deadline_ns = clock_gettime_ns(CLOCK_BOOTTIME) + timeout_ns
    return deadline_ns if deadline_ns < NEVER_NS else 0


class Request(Protocol):
    """What Bucket and Turn need of a request. leaky.testing has a kind of its own."""

    true_cost: int
    true_output: int | None
    turn_ns: int
    waited_ns: int
    status: int
    reply: bytes
    ended: bool
    revoked: bool  # known once it has ended

    def run(self) -> None: ...

    def run_async(self) -> Awaitable[None] | None:
        """Returns what to await, unless the turn was free."""

    def set_output(self, output: int) -> None: ...

    def follow(self, report: Report) -> Verdict: ...

    def end(self) -> None: ...


class KernelRequest:
    """One request to the module, for a lease."""

    __slots__ = ("client", "key", "priority", "cost", "true_cost", "true_output", "serial",
                 "wants_lease", "waits_for_room", "buffer", "key_buffer", "loop", "wakeup",
                 "result", "id", "turn_ns", "waited_ns", "fresh_ns", "status", "reply",
                 "started", "ended", "revoked")

    # The module's answer to the latest call. The others are set once result is not None.
    result: int | None
    id: int
    turn_ns: int
    waited_ns: int
    fresh_ns: int  # the age past which the turn is stale, or zero if it never is
    status: int

    def __init__(self, client: Client, terms: Terms, wait_for_room: bool) -> None:
        cost, output, timeout_ns, priority, flags, key = terms
        self.client = client
        self.key = key
        self.priority = priority
        self.cost = self.true_cost = cost
        self.true_output = output
        self.serial = next(arrivals)
        self.wants_lease = True
        self.loop: object = None  # the event loop of a task or a greenlet, until its turn
        self.wakeup: LoopWakeup | None = None  # set while a Wait expects a completion
        self.reply = b""
        self.started = False  # the caller has been given its turn
        self.ended = self.revoked = False
        self.waits_for_room = wait_for_room and not flags  # which are TRY and FAIL_FAST

        deadline_ns = deadline_after(timeout_ns) if timeout_ns else 0
        self.buffer = CallBuffer()
        pack_call(self.buffer, 0, flags | _abi.LEASE, cost, priority, deadline_ns, self.serial)
        if key is not None:
            self.attach_key(key)
        if output is not None:
            self.reserve_output(output)

    @property
    def call(self) -> _abi.Call:
        call: _abi.Call = self.buffer[0]
        return call

    def attach_key(self, key: bytes) -> None:
        self.client.require_keys(in_request=True)
        self.key_buffer = KeyBuffer()
        self.key_buffer.raw = key
        reference = self.call.key
        reference.name, reference.len = ctypes.addressof(self.key_buffer), len(key)

    def reserve_output(self, output: int) -> None:
        self.client.require_following()
        call = self.call
        call.flags |= _abi.OUTPUT
        call.output = output

    def run(self) -> None:
        if (loop := running_loop()) is not None:
            self.note_blocked_loop(loop)
        if "gevent.monkey" in sys.modules and gevent_has_patched():
            self.run_in_greenlet()
            return
        result = self.send() if self.goes_at_once() else UNSENT
        if result or not self.accept():
            Wait(self).in_thread(ThreadWakeup(), result)

    def run_in_greenlet(self) -> None:
        wakeup = GreenletWakeup()
        self.loop = wakeup.loop
        Wait(self).in_greenlet(wakeup, self.submit() if self.goes_at_once() else UNSENT)

    def run_async(self) -> Awaitable[None] | None:
        self.loop = loop = running_loop()
        # As a guest of asyncio, trio runs in asyncio's loop but in none of its tasks.
        if loop is None or current_task(loop) is None:
            raise RuntimeError("leaky supports only asyncio, and this is not one of its tasks; "
                               "under trio or another loop, use a blocking call in a thread")
        if self.wants_lease:
            self.client.loops[self.serial] = id(loop)
        result = self.submit() if self.goes_at_once() else UNSENT
        if result or not self.accept():
            return Wait(self).in_task(TaskWakeup(loop), result)
        return None

    def note_blocked_loop(self, loop: object) -> None:
        if id(loop) in self.client.loops.values() and not self.call.flags & _abi.TRY:
            warn_if_loop_may_hang(self.client, self.key)
        if self.wants_lease:
            self.client.loops[self.serial] = id(loop)

    def goes_at_once(self) -> bool:
        """Whether it may do without a queue, as it forms no backlog or is the whole of one."""
        if self.waits_for_room:
            queues = self.client.room_queues
            if queues.lone is not None or queues.waiters:
                return False
            queues.lone = self
        return True

    def send(self) -> int:
        """Makes the blocking call, and returns its result."""
        client, buffer = self.client, self.buffer
        result = client.leaky_do(client.fd, buffer, CALL_SIZE)
        (self.id, self.turn_ns, self.waited_ns, self.result, self.status,
         self.fresh_ns) = unpack_call(buffer)
        return result

    def submit(self) -> int:
        """As send(), but the answer comes as a completion, which may be later."""
        client = self.client
        self.result = None
        client.submitted[self.serial] = self
        result = client.leaky_submit(client.fd, self.buffer, CALL_SIZE)
        # A free turn is used at once, not after a round of the loop.
        while not result and client.collect_batch(self.loop) and self.result is None:
            pass
        return result

    def accept(self, even_stale: bool = False) -> bool:
        """Returns True, and lets the caller start, if its answer is a turn that is fresh."""
        if self.result != 0:
            return False
        if 0 < self.fresh_ns < clock_gettime_ns(CLOCK_BOOTTIME) - self.turn_ns and not even_stale:
            return False
        # A system call from here on would let go of the GIL, perhaps for long.
        self.client.room_queues.leave(self)
        self.loop = None
        self.started = True
        return True

    def set_output(self, output: int) -> None:
        self.client.require_following()
        self.true_output = output

    def follow(self, report: Report) -> Verdict:
        result, verdict = follow(self.client, report, self.id, self.key)
        # The lease went with its bucket, or stayed with the parent of a fork. Neither stops work.
        if result not in (0, -errno.ENODEV, -errno.EBADF):
            raise failure(self.client.name, result)
        return verdict

    def end(self) -> None:
        """Gives back whatever the request has: a place in either queue, or a lease."""
        if self.ended:
            return
        client, result = self.client, 0
        if not self.started:
            self.withdraw()
        elif self.true_output is not None:
            result = library().leaky_finish_output(client.fd, self.id, self.true_cost,
                                                   self.true_output)
        else:
            result = client.leaky_finish(client.fd, as_uint64(self.id), self.true_cost)
        error = self.note_failure(result) if result else None
        if client.loops:
            client.loops.pop(self.serial, None)
        self.ended = True
        # A Turn or a traceback that outlives it must not keep the file open.
        del self.client, client
        if error is not None:
            raise error

    def note_failure(self, result: int) -> OutOfRange | None:
        """Returns what to raise. Any result but ERANGE means that there is no lease to end."""
        client, error = self.client, None
        if result == -errno.ERANGE:  # which keeps the lease
            error = OutOfRange(errno.ERANGE, CHARGED_TO_BOUND, client.name)
            result = client.leaky_finish(client.fd, as_uint64(self.id), self.cost)
        self.revoked |= result in (-errno.ECANCELED, -errno.ENODEV)
        if result == -errno.ECANCELED:
            warn_of_revoked_lease(client)
        return error

    def withdraw(self) -> None:
        """Ends a request whose caller never started, and refunds any turn that it had."""
        fd = self.client.fd
        if job := self.call.outcome.id:
            library().leaky_cancel(fd, job)
            if library().leaky_give_back(fd, job) == -errno.EINVAL:  # from module 1.1
                self.client.leaky_finish(fd, as_uint64(job), 0)
        self.client.submitted.pop(self.serial, None)
        self.client.room_queues.leave(self)
        self.loop = self.wakeup = None


class PayloadRequest(KernelRequest):
    """A request of do(), which wants a handler's reply."""

    def __init__(self, client: Client, terms: Terms, wait_for_room: bool, payload: bytes) -> None:
        super().__init__(client, terms, wait_for_room)
        # Only a lease can be given back, so do() on a gate takes one for an instant. Where
        # leases are capped that would evade the cap, and the module is left to refuse it.
        self.wants_lease = client.is_gate and not payload and not caps_leases(client, self.key)
        if not self.wants_lease:
            self.payload = ctypes.create_string_buffer(payload, len(payload))
            call = self.call
            call.flags &= ~_abi.LEASE
            call.payload, call.payload_len = ctypes.addressof(self.payload), len(payload)
            call.reply_size = _abi.DATA_MAX

    def send(self) -> int:
        call = self.call
        reply = ctypes.create_string_buffer(call.reply_size)
        call.reply = ctypes.addressof(reply)
        result = super().send()
        self.reply = reply.raw[:call.outcome.reply_len]
        return result
