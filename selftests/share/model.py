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

from leaky_share.facts import (SECOND, Allowance, Amount, Choice, Credit, KeyReport, Limit, Own,
                               Report, Underway, Use, Uses)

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


@dataclass(eq=False)
class Turn:
    time: int
    host: int
    cost: int
    true_cost: int
    requests: int = 1
    key: bytes | None = None
    output: int = 0  # this is reserved until it has ended
    true_output: int = 0
    ended: int | None = None  # this is None while its lease is out
    counted: int = 0  # the limiter's turns that a server has surely counted with this one


def units(limit: Limit, cost: int) -> int:
    return {"cost": cost, "requests": 1}.get(limit.unit, 0)


class Limiter:
    """A bucket's or a key's. It keeps its own rates and caps, as the module does. Its own quotas
    could only hide a fault of the fleet's, so it merely remembers their use."""

    def __init__(self, clocks: Clocks, limits: tuple[Limit, ...]) -> None:
        self.clocks, self.timeline, self.limits = clocks, clocks.timeline, limits
        self.on_record: list[Turn] = []
        # For each quota, how much of on_record has been added up, what still counts, and its sum.
        self.sums: dict[Limit, tuple[int, deque[Turn], int]] = {}
        self.paid_until: dict[Limit, float] = {}
        self.moments: dict[Limit, int] = {}
        self.held_until = self.turn_count = 0
        self.leases: set[Turn] = set()
        # An allowance of requests: the turn that brought it, when, its end, and the allowance.
        self.heard: tuple[Turn, int, int, Allowance] | None = None

    def rate_due(self, limit: Limit, cost: int) -> float:
        spare = limit.burst - min(units(limit, cost), limit.burst)
        return self.paid_until.get(limit, 0) - spare * limit.window_ns / 1000 / limit.amount

    def due(self, cost: int) -> float:
        due: float = self.held_until
        for limit in self.limits:
            if limit.kind == "cap" and len(self.leases) >= limit.amount:
                return math.inf
            if limit.kind in ("rate", "cap"):
                due = max(due, self.rate_due(limit, cost))
        return math.ceil(due)

    def record(self, turn: Turn) -> None:
        for limit in self.limits:
            if limit.kind == "rate" and limit.unit != "output":
                self.paid_until[limit] = (
                    max(self.paid_until.get(limit, 0), turn.time) + limit.window_ns / 1000
                    * (turn.cost if limit.unit == "cost" else turn.requests) / limit.amount)
        self.on_record.append(turn)
        self.turn_count += turn.requests
        if turn.ended is None:
            turn.counted = self.turn_count - len(self.leases)
            self.leases.add(turn)

    def end_lease(self, turn: Turn) -> None:
        self.leases.remove(turn)
        for limit in self.limits:
            if limit.kind == "cap":
                self.paid_until[limit] = self.timeline.now + limit.window_ns / 1000

    def hear(self, turn: Turn, allowance: Allowance) -> None:
        if not self.heard or turn.time >= self.heard[0].time:
            self.heard = turn, self.timeline.now, self.timeline.now + allowance.ends, allowance

    def allowances(self, since: int | None = None) -> tuple[Allowance, ...]:
        if not self.heard or self.heard[1] < (since or 0):
            return ()
        turn, heard, ends, given = self.heard
        now, missing = self.timeline.now, given.of - given.left
        regained = missing * min(now - heard, given.steady) // (given.steady or 1)
        left = max(0, given.left + regained - (self.turn_count - turn.counted))
        given = given._replace(left=left, ends=max(0, ends - now),
                               steady=given.steady * (given.of - left) // (missing or 1))
        return (given if since is None else given._replace(age=now - turn.time),)

    def underway(self, since: int | None) -> Underway:
        out = Amount(requests=len(self.leases), output=sum(turn.output for turn in self.leases))
        return Underway(out.requests, out.output, out, self.allowances(since))

    def own_time(self, time: float) -> int:
        return math.ceil(max(0, time) * self.clocks.speed)

    def next_moment(self, limit: Limit) -> int:
        window = limit.window_ns // 1000
        self.moments[limit] = max(self.moments.get(limit, 0),
                                  (self.clocks.unix() // window + 1) * window)
        return self.moments[limit]

    def resets(self) -> dict[str, int]:
        return {limit.calendar: self.next_moment(limit) for limit in self.limits if limit.calendar}

    def counts_from(self, limit: Limit) -> int:
        end = self.next_moment(limit) - self.clocks.unix() if limit.calendar else 0
        return self.timeline.now + end - limit.window_ns // 1000

    def own_use(self, limit: Limit) -> int:
        if limit.kind == "cap" or limit.unit == "output":
            return 0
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

    def uses(self) -> Uses:
        now = self.timeline.now
        uses = {}
        for limit in self.limits:
            if limit.kind in ("rate", "cap"):
                owed = self.own_time(self.paid_until.get(limit, 0) - now)
                uses[limit] = [Use(owed, 0)] if owed else []
                continue
            window, start = limit.window_ns // 1000, self.counts_from(limit)
            # As in the module, a slot is as old as the last use in it.
            slots: dict[int, Use] = {}
            for turn in self.on_record:
                time, amount = turn.time, units(limit, turn.true_cost)
                if limit.unit == "output":
                    time, amount = ((now, turn.output) if turn.ended is None else
                                    (turn.ended, turn.true_output))
                if time >= start:
                    before = slots.get(time * 100 // window, Use(0, now))
                    slots[time * 100 // window] = Use(
                        before.amount + amount,
                        min(before.age, int((now - time) * self.clocks.speed)))
            uses[limit] = list(slots.values())
        return uses

    def forget(self) -> None:
        self.paid_until, self.on_record, self.sums = {}, [], {}
        self.held_until = min(self.held_until, self.timeline.now)


def add(a: Amount, b: Amount, times: int = 1) -> Amount:
    return Amount(a.cost + times * b.cost, a.requests + times * b.requests,
                  a.output + times * b.output)


class Bucket(Limiter):
    def __init__(self, clocks: Clocks, limits: tuple[Limit, ...], host: int,
                 wake_agent: Callable[[], None]) -> None:
        super().__init__(clocks, limits)
        self.host, self.wake_agent = host, wake_agent
        self.turns: list[Turn] = []
        self.queue: deque[int] = deque()
        self.after_turn: Callable[[Turn], None] = lambda turn: None
        # If callers take leases, this gives the length of each, and they state this output.
        self.lease_time: Callable[[], int] | None = None
        self.output = self.true_output = 0
        self.before_end: Callable[[Turn], None] = lambda turn: None
        self.key_limits: tuple[Limit, ...] | None = None
        self.follows = False
        self.timer: float = 0
        self.instance = self.max_lease = 0
        self.max_stall = 86400 * SECOND
        self.boot()

    def boot(self) -> None:
        """Usage is restored, and everything about credit starts again."""
        for turn in list(self.leases):
            self.end(turn, turn.output)
        self.instance += 1
        self.left = self.used = Amount()
        self.serial = self.until = self.reported_at = self.answered_at = self.leases_until = 0
        self.refunds: list[tuple[int, Amount]] = []
        self.holds = int(self.held_until > self.timeline.now)
        self.wanted = 0  # the highest cost that lacked only credit, and still would
        self.asked = 0  # the need in the last report, until credit has met it
        self.run_out = self.news = self.all_keys = False

    @property
    def report_due(self) -> bool:
        return self.run_out or self.news or bool(self.wanted and not self.asked)

    def covers(self, cost: int) -> bool:
        return (self.timeline.now < self.until and cost <= self.left.cost
                and self.left.requests > 0 and self.output <= self.left.output)

    def spend(self, turn: Turn) -> Turn:
        self.record(turn)
        self.left = Amount(max(0, self.left.cost - turn.cost), self.left.requests - turn.requests,
                           self.left.output - turn.output)
        self.used = add(self.used, Amount(turn.cost, turn.requests))
        self.run_out |= not self.covers(1)
        return turn

    def give_turn(self, cost: int, key: bytes | None = None) -> Turn:
        now = self.timeline.now
        turn = Turn(now, self.host, cost, cost, key=key, output=self.output,
                    ended=None if self.lease_time else now)
        self.turns.append(self.spend(turn))
        if self.lease_time:
            time = self.lease_time()
            self.timeline.after(min(time, self.max_lease or time), lambda: self.finish(turn))
        self.after_turn(turn)
        return turn

    def end(self, turn: Turn, output: int) -> None:
        turn.ended, turn.true_output = self.timeline.now, output
        self.end_lease(turn)
        self.used = add(self.used, Amount(output=output))
        self.run_out |= bool(self.leases_until or self.heard or self.follows) and not self.covers(1)

    def finish(self, turn: Turn) -> None:
        if turn.ended is None:
            self.before_end(turn)
            self.end(turn, self.true_output)
            self.advance()

    def revoke(self) -> None:
        if 0 < self.leases_until <= self.timeline.now:
            for turn in list(self.leases):
                self.end(turn, turn.output)
            self.advance()

    def wait_for(self, due: float) -> None:
        if due != self.timer and due < math.inf:
            self.timer = due
            self.timeline.at(due, self.advance)

    def advance(self) -> None:
        while self.queue:
            due = self.due(self.queue[0])
            if due > self.timeline.now:
                self.wait_for(due)
                break
            if not self.covers(self.queue[0]):
                self.wanted = max(self.wanted, self.queue[0])
                break
            self.give_turn(self.queue.popleft())
        if self.report_due:
            self.wake_agent()

    def head_need(self) -> int:
        return self.queue[0] if self.queue and self.due(self.queue[0]) <= self.timeline.now else 0

    def waiting(self) -> Amount:
        return Amount(sum(self.queue), len(self.queue))

    # What callers do.

    def ask(self, *costs: int) -> None:
        self.queue.extend(costs)
        self.advance()

    def cancel_all(self) -> None:
        self.queue.clear()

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
        before, now = dict(self.paid_until), self.timeline.now
        self.spend(Turn(now, self.host, cost, cost, 0, ended=now))
        for limit, paid_until in self.paid_until.items():
            latest = now + self.max_stall + limit.time_for(limit.burst - 1)
            self.paid_until[limit] = min(paid_until, max(latest, before.get(limit, 0)))
        self.advance()

    def follow(self, turn: Turn, allowance: Allowance) -> None:
        self.hear(turn, allowance)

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

    def report(self) -> Report:
        now = self.reported_at = self.timeline.now
        self.until = 0
        self.serial += 1
        head = self.head_need()
        need = head or self.wanted
        report = Report(
            record="api", instance=self.instance, term=0, serial=self.serial, closed=False,
            need=Amount(need, 1, self.output) if need else Amount(), waiting=self.waiting(),
            used=self.used,
            refund=Amount(sum(each.cost for _, each in self.refunds),
                          sum(each.requests for _, each in self.refunds)),
            refund_age=self.own_time(now - min(self.refunds, default=(now,))[0]),
            holds=self.holds, hold=self.own_time(self.held_until - now),
            max_stall=self.max_stall, max_lease=self.own_time(self.max_lease),
            lease=self.leases_until and max(1, int((self.leases_until - now) * self.clocks.speed)),
            follows=self.follows, underway=self.underway(self.answered_at),
            key_limits=self.key_limits, limits=self.limits, resets=self.resets(),
            own={limit.text: Own(*[self.own_use(limit)] * 2) for limit in self.limits})
        self.refunds, self.wanted, self.asked = [], head, need
        self.run_out = self.news = False
        return report

    def give(self, serial: int, credit: Credit) -> bool:
        if serial != self.serial:
            return False
        self.serial += 1
        self.left, self.all_keys = credit.amount, credit.all_keys
        self.answered_at = self.reported_at
        self.until = self.reported_at + int(credit.life / self.clocks.speed)
        self.leases_until = 0
        if credit.lease:
            self.leases_until = self.reported_at + int(credit.lease / self.clocks.speed)
            self.timeline.at(self.leases_until, self.revoke)
        if self.covers(self.asked):
            self.asked = 0
        if self.covers(self.wanted):
            self.wanted = 0
        if self.covers(1):
            self.run_out = False
        self.advance()
        return True

    def report_key(self, which: Choice | bytes) -> KeyReport | None:
        return None

    def give_key(self, serial: int, name: bytes, amount: Amount, wait: int) -> None:
        raise KeyError(name)

    def key_after(self, name: bytes | None) -> tuple[KeyReport, Uses] | None:
        return None

    def resume(self) -> None:
        self.held_until = min(self.held_until, self.timeline.now)
        self.advance()

    def reset(self) -> None:
        for turn in list(self.leases):
            self.end(turn, turn.output)
        self.forget()
        self.advance()
