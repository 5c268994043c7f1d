# SPDX-License-Identifier: MIT
"""Where requests wait for room in a full bucket.

The kernel does not announce room, and a crowd that all retried on its hint
would spin. So the crowd sleeps, in the order of the kernel's line. Each request
that leaves wakes two: one for its own place and one to look for more. For room
that other clients make, a single request, the scout, retries on a timer.

Nobody is forgotten, because a request sleeps without a timer only behind
another that has yet to leave.
"""

import bisect
import itertools
import threading
from collections.abc import Callable

from . import _abi

# The scout backs off while hints prove short, as they are behind a lease. It
# distrusts a long one too, since those ahead may leave or a hold be lifted.
PAUSE_MIN = 0.001
BACKOFF_MAX = 0.1
PAUSE_MAX = 1.0

RANKS = ("high", "normal", "low")

arrivals = itertools.count(1)


def new_ticket(priority: int) -> int:
    """A number for one request, which fits a tag. The lowest goes first."""
    return RANKS.index(_abi.PRIORITIES[priority]) << 62 | next(arrivals)


class Lobby:
    """The requests of one event loop, or those of threads. No method sleeps."""

    def __init__(self) -> None:
        # Guards the rest. Reentrant, for finalizers and signal handlers.
        self.lock = threading.RLock()
        self.asleep: list[int] = []  # sorted
        self.woken: set[int] = set()  # and not yet up
        self.alarms: dict[int, Callable[[], None]] = {}  # of both
        self.scout: int | None = None
        self.backoff = PAUSE_MIN

    def defer(self, ticket: int, alarm: Callable[[], None]) -> bool:
        """Lies down, and returns True, if somebody has a better claim to the next room."""
        with self.lock:
            behind = any(other < ticket for other in itertools.chain(self.asleep[:1], self.woken))
            if behind:
                self.lie_down(ticket, alarm)
            return behind

    def refused(self, ticket: int, alarm: Callable[[], None], hint: float) -> float | None:
        """Lies down, and returns how long to sleep if the alarm does not ring."""
        with self.lock:
            self.lie_down(ticket, alarm)
            if self.scout and self.scout < ticket:
                return None
            self.backoff = min(2 * self.backoff, BACKOFF_MAX) if self.scout else PAUSE_MIN
            self.scout = ticket
            return min(max(hint, self.backoff), PAUSE_MAX)

    def get_up(self, ticket: int) -> None:
        with self.lock:
            self.unlist(ticket)
            self.woken.discard(ticket)
            self.alarms.pop(ticket, None)

    def leave(self, ticket: int) -> None:
        """May be repeated, so an interrupted call can be made good."""
        with self.lock:
            self.get_up(ticket)
            if self.scout == ticket:
                self.scout = None
            for sleeper in self.asleep[:2]:
                self.wake(sleeper)

    def lie_down(self, ticket: int, alarm: Callable[[], None]) -> None:
        self.alarms[ticket] = alarm
        bisect.insort(self.asleep, ticket)

    def wake(self, ticket: int) -> None:
        if alarm := self.alarms.get(ticket):
            alarm()
            self.woken.add(ticket)
            self.unlist(ticket)

    def unlist(self, ticket: int) -> None:
        index = bisect.bisect_left(self.asleep, ticket)
        if self.asleep[index:index + 1] == [ticket]:
            del self.asleep[index]
