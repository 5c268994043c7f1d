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


def new_tag(priority: int) -> int:
    """Returns a number that names one request. A request with a lower number goes first."""
    return RANKS.index(_abi.PRIORITIES[priority]) << RANK_SHIFT | next(arrivals)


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


class RoomQueue:
    """Keeps the order of the waiting requests, by tag. The callers do the sleeping."""

    def __init__(self) -> None:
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
        return bisect.bisect_left(self.placed, tag)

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


class RoomQueues(weakref.WeakValueDictionary[tuple[object, bytes | Lack | None], RoomQueue]):
    """The queues of one open file. Each lasts only while a request refers to it."""

    def of(self, loop: object, name: bytes | Lack | None) -> RoomQueue:
        """Each loop has its own, or a blocking call could wait behind tasks that it blocks."""
        return self.get((loop, name)) or self.setdefault((loop, name), RoomQueue())


class RoomWaiter:
    """One request's places: in its key's queue, and in a crowd while it is that queue's poller."""

    def __init__(self, queues: RoomQueues, loop: object, key: bytes | None, any_key: bool,
                 priority: int, tag: int, waker: Callable[[], None]) -> None:
        """any_key says that the process's other requests may have other keys."""
        self.queues, self.loop, self.priority = queues, loop, priority
        self.tag, self.waker = tag, waker
        self.queue = queues.of(loop, key)
        # The crowd that lacks room in the bucket also knows the places of all keys together.
        self.all_keys = queues.of(loop, Lack.BUCKET) if any_key else None
        self.lack: Lack | None = None
        self.crowd: RoomQueue | None = None
        self.crowd_tag = 0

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
            self.lack, self.crowd_tag = lack, new_tag(self.priority)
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

    def leave(self) -> None:
        """Other keys are woken first, so that this one does not keep the bucket's place."""
        self.leave_crowd()
        if self.all_keys:
            self.all_keys.leave(self.tag)
        self.queue.leave(self.tag)
