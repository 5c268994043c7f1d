# SPDX-License-Identifier: GPL-2.0
"""A simulated host's clocks, bucket and callers. The module's own credit is tested in guests.

Times are microseconds of true time, unless they go to or come from the agent.
"""

import heapq
import itertools
import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

from leaky_share.facts import SECOND, Amount, Limit, Own, Report, Use

# The true Unix time at which a simulation starts. It is a multiple of every calendar's window.
START = 1_800_000_000 * SECOND


class Timeline:
    def __init__(self) -> None:
        self.now = 0
        self.events: list[tuple[int, int, Callable[[], object]]] = []
        self.order = itertools.count()

    def at(self, time: float, action: Callable[[], object]) -> None:
        heapq.heappush(self.events, (max(math.ceil(time), self.now), next(self.order), action))

    def after(self, delay: float, action: Callable[[], object]) -> None:
        self.at(self.now + delay, action)

    def run_until(self, end: int) -> None:
        while self.events and self.events[0][0] <= end:
            self.now, _, action = heapq.heappop(self.events)
            action()
        self.now = end


@dataclass
class Clocks:
    timeline: Timeline
    speed: float = 1.0
    error: int = 0  # by how much the wall clock has been set wrong

    def steady(self) -> int:
        return int(self.timeline.now * self.speed)

    def unix(self) -> int:
        """NTP keeps a wall clock from drifting away, but not from being set."""
        return START + self.timeline.now + self.error


@dataclass
class Turn:
    time: int
    host: int
    cost: int
    true_cost: int
    requests: int = 1


def units(limit: Limit, cost: int) -> int:
    return cost if limit.unit == "cost" else 1


class Bucket:
    """It keeps its own rates, as the module does. Its own quotas could only hide a fault of
    the fleet's, so it merely remembers their use."""

    def __init__(self, clocks: Clocks, limits: tuple[Limit, ...], host: int,
                 wake_agent: Callable[[], None]) -> None:
        self.clocks, self.timeline = clocks, clocks.timeline
        self.limits, self.host, self.wake_agent = limits, host, wake_agent
        self.turns: list[Turn] = []
        self.on_record: list[Turn] = []
        # For each quota, how much of on_record has been added up, what still counts, and its sum.
        self.sums: dict[Limit, tuple[int, deque[Turn], int]] = {}
        self.queue: deque[int] = deque()
        self.after_turn: Callable[[Turn], None] = lambda turn: None
        self.paid_until: dict[Limit, float] = {}
        self.moments: dict[Limit, int] = {}
        self.held_until = self.timer = self.instance = 0
        self.max_stall = 86400 * SECOND
        self.boot()

    def boot(self) -> None:
        """Usage is restored, and everything about credit starts again."""
        self.instance += 1
        self.left = self.used = Amount()
        self.serial = self.until = self.reported_at = 0
        self.refunds: list[tuple[int, Amount]] = []
        self.holds = int(self.held_until > self.timeline.now)
        self.wanted = 0  # the highest cost that lacked only credit, and still would
        self.asked = 0  # the need in the last report, until credit has met it
        self.run_out = self.news = False

    @property
    def report_due(self) -> bool:
        return self.run_out or self.news or bool(self.wanted and not self.asked)

    def covers(self, cost: int) -> bool:
        return self.timeline.now < self.until and cost <= self.left.cost and self.left.requests > 0

    def due(self, cost: int) -> int:
        return math.ceil(max([self.held_until, *(
            self.paid_until.get(limit, 0) - (limit.burst - min(units(limit, cost), limit.burst))
            * limit.window_ns / 1000 / limit.amount
            for limit in self.limits if limit.kind == "rate")]))

    def spend(self, cost: int, requests: int) -> Turn:
        now = self.timeline.now
        for limit in self.limits:
            if limit.kind == "rate":
                self.paid_until[limit] = (max(self.paid_until.get(limit, 0), now) + limit.window_ns
                                          * (cost if limit.unit == "cost" else requests)
                                          / 1000 / limit.amount)
        self.left = Amount(max(0, self.left.cost - cost), self.left.requests - requests)
        self.used = Amount(self.used.cost + cost, self.used.requests + requests)
        self.run_out |= not self.covers(1)
        self.on_record.append(Turn(now, self.host, cost, cost, requests))
        return self.on_record[-1]

    def give_turn(self, cost: int) -> None:
        self.turns.append(self.spend(cost, 1))
        self.after_turn(self.turns[-1])

    def advance(self) -> None:
        while self.queue:
            due = self.due(self.queue[0])
            if due > self.timeline.now:
                if due != self.timer:
                    self.timer = due
                    self.timeline.at(due, self.advance)
                break
            if not self.covers(self.queue[0]):
                self.wanted = max(self.wanted, self.queue[0])
                break
            self.give_turn(self.queue.popleft())
        if self.report_due:
            self.wake_agent()

    # What callers do.

    def ask(self, *costs: int) -> None:
        self.queue.extend(costs)
        self.advance()

    def try_turn(self, cost: int) -> bool:
        free = not self.queue and self.due(cost) <= self.timeline.now
        passed = free and self.covers(cost)
        if passed:
            self.give_turn(cost)
        elif free:
            self.wanted = max(self.wanted, cost)
        self.advance()
        return passed

    def hold(self, time: int) -> None:
        self.held_until = max(self.held_until, self.timeline.now + time)
        self.holds += 1
        self.news = True
        self.advance()

    def charge(self, cost: int) -> None:
        before = dict(self.paid_until)
        self.spend(cost, 0)
        for limit, paid_until in self.paid_until.items():
            latest = self.timeline.now + self.max_stall + limit.time_for(limit.burst - 1)
            self.paid_until[limit] = min(paid_until, max(latest, before.get(limit, 0)))
        self.advance()

    def refund(self, turn: Turn, cost: int, requests: int = 0) -> None:
        turn.true_cost -= cost
        turn.requests -= requests
        self.sums.clear()
        self.refunds.append((turn.time, Amount(cost, requests)))
        self.run_out |= not self.covers(1)
        self.advance()

    def change(self, limits: tuple[Limit, ...]) -> None:
        self.limits, self.until, self.news = limits, 0, True
        self.serial += 1
        self.advance()

    # What the agent does.

    def own_time(self, time: float) -> int:
        return math.ceil(max(0, time) * self.clocks.speed)

    def next_moment(self, limit: Limit) -> int:
        window = limit.window_ns // 1000
        self.moments[limit] = max(self.moments.get(limit, 0),
                                  (self.clocks.unix() // window + 1) * window)
        return self.moments[limit]

    def counts_from(self, limit: Limit) -> int:
        end = self.next_moment(limit) - self.clocks.unix() if limit.calendar else 0
        return self.timeline.now + end - limit.window_ns // 1000

    def own_use(self, limit: Limit) -> int:
        if limit.kind == "rate":
            owed = max(0, self.paid_until.get(limit, 0) - self.timeline.now)
            return math.ceil(owed * 1000 * limit.amount / limit.window_ns)
        field = "true_cost" if limit.unit == "cost" else "requests"
        seen, turns, total = self.sums.get(limit, (0, deque(), 0))
        turns.extend(self.on_record[seen:])
        total += sum(getattr(turn, field) for turn in self.on_record[seen:])
        start = self.counts_from(limit)
        while turns and turns[0].time < start:
            total -= getattr(turns.popleft(), field)
        self.sums[limit] = len(self.on_record), turns, total
        return total

    def report(self) -> Report:
        now = self.reported_at = self.timeline.now
        self.until = 0
        self.serial += 1
        head = self.queue[0] if self.queue and self.due(self.queue[0]) <= now else 0
        report = Report(
            record="api", instance=self.instance, serial=self.serial, closed=False,
            need=head or self.wanted, waiting=Amount(sum(self.queue), len(self.queue)),
            used=self.used,
            refund=Amount(sum(each.cost for _, each in self.refunds),
                          sum(each.requests for _, each in self.refunds)),
            refund_age=self.own_time(now - min(self.refunds, default=(now,))[0]),
            holds=self.holds, hold=self.own_time(self.held_until - now),
            max_stall=self.max_stall, limits=self.limits,
            own={limit.text: Own(*[self.own_use(limit)] * 2) for limit in self.limits},
            resets={limit.calendar: self.next_moment(limit)
                    for limit in self.limits if limit.calendar})
        self.refunds, self.wanted, self.asked = [], head, report.need
        self.run_out = self.news = False
        return report

    def give(self, serial: int, amount: Amount, life: int, wait: int) -> bool:
        if serial != self.serial:
            return False
        self.serial += 1
        self.left, self.until = amount, self.reported_at + int(life / self.clocks.speed)
        if self.covers(self.asked):
            self.asked = 0
        if self.covers(self.wanted):
            self.wanted = 0
        if self.covers(1):
            self.run_out = False
        self.advance()
        return True

    def uses(self) -> dict[Limit, list[Use]]:
        now = self.timeline.now
        uses = {}
        for limit in self.limits:
            if limit.kind == "rate":
                uses[limit] = [Use(self.own_time(self.paid_until.get(limit, 0) - now), 0)]
                continue
            window, start = limit.window_ns // 1000, self.counts_from(limit)
            # As in the module, a slot is as old as the last use in it.
            slots: dict[int, Use] = {}
            for turn in self.on_record:
                if turn.time >= start:
                    slot = turn.time * 100 // window
                    slots[slot] = Use(slots.get(slot, Use(0, 0)).amount
                                      + units(limit, turn.true_cost),
                                      int((now - turn.time) * self.clocks.speed))
            uses[limit] = list(slots.values())
        return uses

    def resume(self) -> None:
        self.held_until = min(self.held_until, self.timeline.now)
        self.advance()

    def reset(self) -> None:
        self.paid_until, self.on_record, self.sums = {}, [], {}
        self.resume()
