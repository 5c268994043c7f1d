# SPDX-License-Identifier: GPL-2.0
"""Checks a history of turns against the promise, in whole numbers and with no code of leaky's.

A turn is (time in ns, cost). Each check returns a line for every turn that came too early.
"""

import itertools
from collections import Counter
from collections.abc import Iterable

Turn = tuple[int, int]


def in_order(turns: Iterable[Turn]) -> list[Turn]:
    """Turns at one moment keep the order in which they were given."""
    return sorted(turns, key=lambda turn: turn[0])


def check_rate(turns: Iterable[Turn], amount: int, window: int, burst: int,
               slack: int) -> list[str]:
    """For each turn i at or before a turn j, with period = window / amount:

        cost[i] + ... + cost[j-1] + min(cost[j], burst) <= burst + (t[j] - t[i] + slack) / period

    Multiplied out, the terms of i stand apart from those of j. So the one i that is worst so
    far answers for all pairs.
    """
    violations = []
    total = 0
    worst: tuple[int, int] | None = None
    for time, cost in in_order(turns):
        lead = total * window - time * amount
        worst = min(worst or (lead, time), (lead, time))
        excess = lead - worst[0] + (min(cost, burst) - burst) * window - slack * amount
        if excess > 0:
            violations.append(f"the turn at {time} is {excess / amount:.0f} ns early, "
                              f"counting from {worst[1]}")
        total += cost
    return violations


def check_quota(turns: Iterable[Turn], amount: int, window: int) -> list[str]:
    """No window that ends at a turn may hold more than the amount."""
    history = in_order(turns)
    violations = []
    first = total = 0
    for time, cost in history:
        total += cost
        while history[first][0] <= time - window:
            total -= history[first][1]
            first += 1
        if total > amount:
            violations.append(f"the window up to {time} holds {total}")
    return violations


def check_cap(leases: Iterable[tuple[int, int]], most: int, gap: int) -> list[str]:
    """A lease is (start, end), and counts until the gap after it has passed."""
    changes = sorted(change for start, end in leases for change in ((start, 1), (end + gap, -1)))
    counts = itertools.accumulate(change for _, change in changes)
    return [f"{count} leases count at {time}"
            for (time, _), count in zip(changes, counts) if count > most]


def check_output(leases: Iterable[tuple[int, int, int, int]], amount: int,
                 window: int) -> list[str]:
    """A lease is (start, end, estimate, true output). The estimate counts while it is out, and
    the true output for a window after that."""
    changes = sorted(change for start, end, estimate, output in leases for change in (
        (start, True, estimate), (end, False, output - estimate), (end + window, False, -output)))
    totals = itertools.accumulate(change for _, _, change in changes)
    return [f"the turn at {time} brings the output to {total}"
            for (time, turn, _), total in zip(changes, totals) if turn and total > amount]


def check_calendar(turns: Iterable[Turn], amount: int, window: int) -> list[str]:
    """The same for a quota that resets at each multiple of the window."""
    totals: Counter[int] = Counter()
    for time, cost in turns:
        totals[time // window] += cost
    return [f"period {period} holds {total}" for period, total in totals.items() if total > amount]
