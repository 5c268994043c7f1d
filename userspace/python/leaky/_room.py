# SPDX-License-Identifier: MIT
"""The queue in which requests wait for room in a full bucket.

The kernel does not say when there is room, and if every request retried on its
hint they would spin. So they sleep here, in the order of the kernel's line. A
request that has its turn or gives up wakes two others: one to take its place,
and one to find out whether there is more room. To notice room that other
clients make, the first request, called the poller, retries on a timer.

No request sleeps for ever, because it sleeps without a timer only while there
is one ahead of it that has yet to call leave().
"""

import bisect
import itertools
import threading
from collections.abc import Callable

from . import _abi

# The poller backs off while the kernel's hints prove too short, as they do behind
# a lease. It cuts a long hint short, since others may leave or a hold be lifted.
PAUSE_MIN = 0.001
BACKOFF_MAX = 0.1
PAUSE_MAX = 1.0

RANKS = ("high", "normal", "low")

arrivals = itertools.count(1)


def new_tag(priority: int) -> int:
    """Returns a number that names one request. A request with a lower number goes first."""
    return RANKS.index(_abi.PRIORITIES[priority]) << 62 | next(arrivals)


class RoomQueue:
    """Keeps the order of the waiting requests, by tag. The callers do the sleeping."""

    def __init__(self) -> None:
        # Guards the other fields. It is reentrant, as a finalizer or a signal handler may call in.
        self.lock = threading.RLock()
        self.asleep: list[int] = []  # sorted
        self.woken: set[int] = set()  # have been woken, but have not run yet
        self.wakers: dict[int, Callable[[], None]] = {}  # for the asleep and the woken
        self.poller: int | None = None
        self.backoff = PAUSE_MIN

    def queue_if_behind(self, tag: int, waker: Callable[[], None]) -> bool:
        """Queues the request and returns True if another one should get the next room."""
        with self.lock:
            behind = any(other < tag for other in itertools.chain(self.asleep[:1], self.woken))
            if behind:
                self.add_sleeper(tag, waker)
            return behind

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
            self.remove_sleeper(tag)
            self.woken.discard(tag)
            self.wakers.pop(tag, None)

    def leave(self, tag: int) -> None:
        """Removes the request and wakes the next two. It is safe to repeat if interrupted."""
        with self.lock:
            self.stop_sleeping(tag)
            if self.poller == tag:
                self.poller = None
            for sleeper in self.asleep[:2]:
                self.wake(sleeper)

    def add_sleeper(self, tag: int, waker: Callable[[], None]) -> None:
        self.wakers[tag] = waker
        bisect.insort(self.asleep, tag)

    def wake(self, tag: int) -> None:
        if waker := self.wakers.get(tag):
            waker()
            self.woken.add(tag)
            self.remove_sleeper(tag)

    def remove_sleeper(self, tag: int) -> None:
        index = bisect.bisect_left(self.asleep, tag)
        if self.asleep[index:index + 1] == [tag]:
            del self.asleep[index]
