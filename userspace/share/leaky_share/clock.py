# SPDX-License-Identifier: MIT
"""What a host's own clock can tell about the store's, which may be stepped at any time."""

from collections import deque
from typing import Any

from .facts import SECOND

# Two clocks drift apart by less than this.
DRIFT = 0.001
# A request may be this much later than two round trips before it looks like a step.
JITTER = SECOND // 200
# One answer stays the reference for this long, so that many small steps show as a large one.
ANCHOR_LIFE = 4 * SECOND


class Clock:
    """The host's times come from a clock that is never set, and that runs during a suspend."""

    def __init__(self) -> None:
        self.round_trips: deque[int] = deque(maxlen=8)
        self.anchor: dict[str, Any] | None = None  # an earlier answer
        self.anchored_at = 0
        self.latest: dict[str, Any] | None = None
        self.latest_at = 0

    def note(self, answer: dict[str, Any], sent: int, now: int) -> None:
        self.round_trips.append(now - sent)
        self.latest, self.latest_at = answer, now
        if not answer["steady"] or now - self.anchored_at > ANCHOR_LIFE:
            self.anchor, self.anchored_at = answer, now

    def expect(self, now: int) -> dict[str, Any] | None:
        """Says what the store's clock should read when a request that is sent now arrives."""
        if not self.anchor:
            return None
        elapsed, unix = now - self.anchored_at, self.anchor["unix"]
        return {"epoch": self.anchor["epoch"], "era": self.anchor["era"],
                "earliest": unix + int(elapsed * (1 - DRIFT)),
                "latest": unix + elapsed + 2 * min(self.round_trips) + JITTER}

    def place(self, moment: int) -> dict[str, Any] | None:
        """Converts a moment on this host to the record's time, erring on the early side."""
        if not self.latest:
            return None
        before = max(0, self.latest_at - moment)
        return {"epoch": self.latest["epoch"],
                "since": self.latest["now"] - int(before * (1 + DRIFT)) - 1}
