# SPDX-License-Identifier: MIT
"""The queue in which requests wait for room in the kernel's line.

The kernel does not say when there is room, and if every request retried on its
hint they would spin. So they sleep here, in the order of the kernel's line. A
request that has its turn or gives up wakes two others: one to take its place,
and one to find out whether there is more room. To notice room that other
clients make, the first request, called the poller, retries on a timer.

A queue also knows which of its requests have places in the line. A request whose
backlog has all the places that it may take sleeps until one of those leaves.

No request sleeps for ever, because it sleeps without a timer only while there
is one ahead of it that has yet to call leave().

Most requests meet no other, and making a queue would cost more than their turn. So a
request that arrives alone only notes that it has a place. Queues that are made
meanwhile count that place, and the request wakes their sleepers when it leaves.

Each key has such a queue, so that a full key holds no other up. There may then be
thousands of pollers. So those that lack the same thing also join a second queue, a
crowd, in which only the first keeps its timer. The others retry less often the more
of them there are. They do retry, since a turn that is free needs no room.
"""

import bisect
import itertools
import threading
import weakref
from collections.abc import Callable
from enum import Enum, auto
from typing import Protocol

from . import _abi

# The poller backs off while the kernel's hints prove too short, as they do behind
# a lease. It cuts a long hint short, since others may leave or a hold be lifted.
PAUSE_MIN = 0.001
BACKOFF_MAX = 0.1
PAUSE_MAX = 1.0
# The time between the retries of a whole crowd, leaving its first aside.
CROWD_PAUSE = 0.01

RANKS = ("high", "normal", "low")

RANK_SHIFT = 62

arrivals = itertools.count(1)


def tag_of(priority: int, serial: int) -> int:
    """Returns a number that names one request. A request with a lower number goes first."""
    return RANKS.index(_abi.PRIORITIES[priority]) << RANK_SHIFT | serial


def discard(tags: list[int], tag: int) -> None:
    """Removes a tag from a sorted list, if it is there."""
    index = bisect.bisect_left(tags, tag)
    if index < len(tags) and tags[index] == tag:
        del tags[index]


class Lack(Enum):
    """What a request found no room in, at a bucket with keys."""

    BUCKET = auto()
    KEY = auto()
    TABLE_OF_KEYS = auto()


class Claim(Enum):
    """What a request that wants a place may do."""

    PLACE = auto()  # join the line
    FREE_TURN = auto()  # only try, since other keys of its backlog have all the places
    QUEUED = auto()  # sleep until it is woken


class Member(Protocol):
    """What the queues need to know of a request."""

    serial: int  # from arrivals
    priority: int
    loop: object
    key: bytes | None


class RoomQueue:
    """Keeps the order of the waiting requests, by tag. The callers do the sleeping."""

    def __init__(self, queues: "RoomQueues", loop: object, name: bytes | Lack | None) -> None:
        self.queues, self.loop, self.name = queues, loop, name
        # Guards the other fields. It is reentrant, as a finalizer or a signal handler may call in.
        self.lock = threading.RLock()
        self.placed: list[int] = []  # sorted; in the kernel's line, or on their way to it
        self.asleep: list[int] = []  # sorted
        self.woken: set[int] = set()  # have been woken, but have not run yet
        self.wakers: dict[int, Callable[[], None]] = {}  # for the asleep and the woken
        self.poller: int | None = None
        self.backoff = PAUSE_MIN

    def queue_if_behind(self, tag: int, waker: Callable[[], None]) -> bool:
        """Queues the request if another should get the next room, or else counts it as placed."""
        with self.lock:
            behind = bool(self.wakers) and any(
                other < tag for other in itertools.chain(self.asleep[:1], self.woken))
            if behind:
                self.add_sleeper(tag, waker)
            else:
                self.place(tag)
            return behind

    def queue_if_past(self, tag: int, waker: Callable[[], None], most: int) -> bool:
        """Queues the request, and returns True, if those ahead of it have the most places."""
        with self.lock:
            if past := self.placed_before(tag) >= most:
                self.add_sleeper(tag, waker)
            return past

    def placed_before(self, tag: int) -> int:
        """Counts the lone request too, if it would have joined this queue."""
        count = bisect.bisect_left(self.placed, tag)
        lone = self.queues.lone
        # A request forgets its loop once it has left, so it must still be there afterwards.
        if (lone and lone.loop is self.loop and self.name in (lone.key, Lack.BUCKET)
                and lone is self.queues.lone):
            count += tag_of(lone.priority, lone.serial) < tag
        return count

    def place(self, tag: int) -> None:
        with self.lock:
            discard(self.placed, tag)
            bisect.insort(self.placed, tag)

    def unplace(self, tag: int) -> None:
        with self.lock:
            discard(self.placed, tag)

    def queue_refused(self, tag: int, waker: Callable[[], None], hint: float) -> float | None:
        """Queues a request that found no room. Returns its longest sleep, or None for no limit."""
        with self.lock:
            self.add_sleeper(tag, waker)
            if self.poller and self.poller < tag:
                return None
            self.backoff = min(2 * self.backoff, BACKOFF_MAX) if self.poller else PAUSE_MIN
            self.poller = tag
            return min(max(hint, self.backoff), PAUSE_MAX)

    def stop_sleeping(self, tag: int) -> None:
        with self.lock:
            discard(self.asleep, tag)
            self.woken.discard(tag)
            self.wakers.pop(tag, None)

    def leave(self, tag: int) -> None:
        """Removes the request and wakes the next two. It is safe to repeat if interrupted."""
        with self.lock:
            discard(self.placed, tag)
            self.stop_sleeping(tag)
            if self.poller == tag:
                self.poller = None
            for sleeper in self.asleep[:2]:
                self.wake(sleeper)

    def add_sleeper(self, tag: int, waker: Callable[[], None]) -> None:
        discard(self.placed, tag)
        self.wakers[tag] = waker
        bisect.insort(self.asleep, tag)

    def wake(self, tag: int) -> None:
        if waker := self.wakers.get(tag):
            waker()
            self.woken.add(tag)
            discard(self.asleep, tag)


class RoomQueues:
    """The queues of one open file. Each lasts only while a request refers to it.

    No lock guards lone and waiters. A waiter adds itself before it reads lone, and the
    lone request clears lone before it reads waiters, so at least one sees the other.
    If two threads both find themselves alone, one place goes uncounted, which is harmless.
    """

    closed = False  # in a forked child, a queue's lock may belong to a thread that is not there

    def __init__(self) -> None:
        self.by_name: weakref.WeakValueDictionary[tuple[object, bytes | Lack | None], RoomQueue]
        self.by_name = weakref.WeakValueDictionary()
        self.waiters: dict[int, RoomWaiter] = {}  # those that have yet to leave, by tag
        self.lone: Member | None = None  # it has a place, but is in no queue

    def of(self, loop: object, name: bytes | Lack | None) -> RoomQueue:
        """Each loop has its own, or a blocking call could wait behind tasks that it blocks."""
        return (self.by_name.get((loop, name))
                or self.by_name.setdefault((loop, name), RoomQueue(self, loop, name)))

    def leave(self, request: Member) -> None:
        """Removes any request, and wakes those behind it. It is safe to repeat if interrupted."""
        if self.lone is request:
            self.lone = None
        if not self.waiters or self.closed:
            return
        tag = tag_of(request.priority, request.serial)
        # Other keys are woken first, so that this one does not keep the bucket's place.
        if waiter := self.waiters.get(tag):
            waiter.leave_crowd()
        for name in Lack.BUCKET, request.key:
            if queue := self.by_name.get((request.loop, name)):
                queue.leave(tag)
        self.waiters.pop(tag, None)


class RoomWaiter:
    """One request's places: in its key's queue, and in a crowd while it is that queue's poller."""

    def __init__(self, queues: RoomQueues, request: Member, any_key: bool,
                 waker: Callable[[], None]) -> None:
        """any_key says that the process's other requests may have other keys."""
        self.queues, self.loop, self.priority = queues, request.loop, request.priority
        self.tag, self.waker = tag_of(request.priority, request.serial), waker
        self.queue = queues.of(self.loop, request.key)
        # The crowd that lacks room in the bucket also knows the places of all keys together.
        self.all_keys = queues.of(self.loop, Lack.BUCKET) if any_key else None
        self.lack: Lack | None = None
        self.crowd: RoomQueue | None = None
        self.crowd_tag = 0
        queues.waiters[self.tag] = self
        if queues.lone is request:
            queues.lone = None

    def claim_place(self, most_places: Callable[[int, int], int]) -> Claim:
        """most_places is given the backlog's places: those ahead in this key, and all of them."""
        if not self.queue.queue_if_behind(self.tag, self.waker):
            own = ahead = self.queue.placed_before(self.tag)
            if self.all_keys:
                # Keys go in no order of age, so every other request of this priority counts.
                self.all_keys.place(self.tag)
                own = self.all_keys.placed_before(((self.tag >> RANK_SHIFT) + 1) << RANK_SHIFT) - 1
            most = most_places(ahead, own)
            if not (ahead and self.queue.queue_if_past(self.tag, self.waker, max(most, 1))):
                return Claim.PLACE if most else Claim.FREE_TURN
        if self.all_keys:
            self.all_keys.unplace(self.tag)
        self.leave_crowd()
        return Claim.QUEUED

    def queue_refused(self, lack: Lack | None, hint: float) -> float | None:
        """As RoomQueue's. lack is None if all of the process's requests have the same key."""
        if self.all_keys:
            self.all_keys.unplace(self.tag)
        pause = self.queue.queue_refused(self.tag, self.waker, hint)
        if pause is None or lack is not self.lack:
            self.leave_crowd()
        if pause is None or lack is None:
            return pause
        if not self.crowd:
            # Its age counts from now, so that the keys get room in turn whatever their backlogs.
            self.lack, self.crowd_tag = lack, tag_of(self.priority, next(arrivals))
            self.crowd = self.queues.of(self.loop, lack)
        return (self.crowd.queue_refused(self.crowd_tag, self.waker, hint)
                or max(pause, CROWD_PAUSE * len(self.crowd.asleep)))

    def stop_sleeping(self) -> None:
        self.queue.stop_sleeping(self.tag)
        if self.crowd:
            self.crowd.stop_sleeping(self.crowd_tag)

    def leave_crowd(self) -> None:
        if self.crowd:
            self.crowd.leave(self.crowd_tag)
        self.lack = self.crowd = None
