# SPDX-License-Identifier: MIT
"""Where requests wait for room in a full bucket.

The kernel does not announce room, and a crowd that all retried on its hint
would spin. So the crowd sleeps, in the order of the kernel's line. Each request
that leaves wakes two: one for its own place and one to look for more. For room
that other clients make, a single request, the poller, retries on a timer.

Nobody is forgotten, because a request sleeps without a timer only behind
another that has yet to leave.
"""

import bisect
import itertools
import threading
from collections.abc import Callable

from . import _abi

# The poller backs off while hints prove short, as they are behind a lease. It
# distrusts a long one too, since those ahead may leave or a hold be lifted.
PAUSE_MIN = 0.001
BACKOFF_MAX = 0.1
PAUSE_MAX = 1.0

RANKS = ("high", "normal", "low")

arrivals = itertools.count(1)


def new_tag(priority: int) -> int:
    """A number for one request, which fits a tag. The lowest goes first."""
    return RANKS.index(_abi.PRIORITIES[priority]) << 62 | next(arrivals)


class RoomQueue:
    """The requests of one event loop, or those of threads. No method sleeps."""

    def __init__(self) -> None:
        # Guards the rest. Reentrant, for finalizers and signal handlers.
        self.lock = threading.RLock()
        self.asleep: list[int] = []  # sorted
        self.woken: set[int] = set()  # and not yet up
        self.wakers: dict[int, Callable[[], None]] = {}  # of both
        self.poller: int | None = None
        self.backoff = PAUSE_MIN

    def queue_if_behind(self, tag: int, waker: Callable[[], None]) -> bool:
        """Lies down, and returns True, if somebody has a better claim to the next room."""
        with self.lock:
            behind = any(other < tag for other in itertools.chain(self.asleep[:1], self.woken))
            if behind:
                self.add_sleeper(tag, waker)
            return behind

    def queue_refused(self, tag: int, waker: Callable[[], None], hint: float) -> float | None:
        """Lies down, and returns how long to sleep if the waker does not ring."""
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
        """May be repeated, so an interrupted call can be made good."""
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
