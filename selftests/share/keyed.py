# SPDX-License-Identifier: GPL-2.0
"""A simulated bucket with keys, which are served by their shares, as in the module."""

import bisect
import heapq
import itertools
import math
from collections import deque
from collections.abc import Callable
from dataclasses import replace

from leaky_share.facts import Allowance, Amount, Choice, KeyReport, Limit, Report, Uses
from model import Bucket, Clocks, Limiter, Turn, add


class Key(Limiter):
    def __init__(self, clocks: Clocks, limits: tuple[Limit, ...], name: bytes) -> None:
        super().__init__(clocks, limits)
        self.name = name
        self.queue: deque[tuple[int, int]] = deque()  # each request's cost and arrival
        self.share = self.resumed_at = 0
        self.ticket = 0  # only the entry with this number stands for it in the bucket's heap
        self.boot()

    def boot(self) -> None:
        self.left = self.used = self.told = self.refunded = Amount()
        self.first_serial = self.wait_until = self.tried = self.refund_turn = 0
        self.reported_at = self.answered_at = 0
        self.active_at: int | None = None
        self.told_leases = False
        # These are the holds and the resumes since its last answer, and those in its last report.
        self.events: list[str] = ["hold"]
        self.told_events = 0

    def describe(self, since: int | None) -> KeyReport:
        return KeyReport(name=self.name, limits=self.limits, resets=self.resets(),
                         hold=self.own_time(self.held_until - self.timeline.now),
                         underway=self.underway(since))


class KeyedBucket(Bucket):
    def __init__(self, clocks: Clocks, limits: tuple[Limit, ...], host: int,
                 wake_agent: Callable[[], None], key_limits: tuple[Limit, ...]) -> None:
        self.keys: dict[bytes, Key] = {}
        self.names: list[bytes] = []
        # A key that waits is in the first heap by when it is due, and then in the second.
        self.blocked: list[tuple[float, int, Key]] = []
        self.ready: list[tuple[int, int, int, Key]] = []
        self.share = 0
        self.tickets = itertools.count(1)
        self.depth = 0
        self.with_news: dict[Key, None] = {}
        self.reported: dict[Key, bool] = {}  # since the last report, with whether it is answered
        self.funded: list[Key] = []
        super().__init__(clocks, limits, host, wake_agent)
        self.key_limits = key_limits

    def boot(self) -> None:
        super().boot()
        self.with_news, self.reported, self.funded = {}, {}, []
        for key in self.keys.values():
            key.boot()
            self.place(key)
            if key.held_until > self.timeline.now:
                self.with_news[key] = None

    def key(self, name: bytes) -> Key:
        if name not in self.keys:
            self.keys[name] = Key(self.clocks, self.key_limits or (), name)
            bisect.insort(self.names, name)
        return self.keys[name]

    def place(self, key: Key) -> None:
        key.ticket = next(self.tickets)
        if key.queue and self.reported.get(key, True):
            cost, arrival = key.queue[0]
            if (due := max(key.due(cost), key.wait_until, arrival)) < math.inf:
                heapq.heappush(self.blocked, (due, key.ticket, key))

    def head(self) -> Key | None:
        """Returns the first key that its own limits and the bucket's allow."""
        while self.blocked and self.blocked[0][0] <= self.timeline.now:
            _, ticket, key = heapq.heappop(self.blocked)
            if ticket == key.ticket:
                key.share = max(key.share, self.share)
                heapq.heappush(self.ready, (key.share, key.queue[0][1], ticket, key))
        while self.ready and self.ready[0][2] != self.ready[0][3].ticket:
            heapq.heappop(self.ready)
        if not self.ready:
            self.wait_for(self.blocked[0][0] if self.blocked else math.inf)
            return None
        key = self.ready[0][3]
        if (due := self.due(key.queue[0][0])) <= self.timeline.now:
            return key
        self.wait_for(due)
        return None

    def needs_credit(self, key: Key) -> bool:
        return bool(key.limits) or self.all_keys

    def key_covers(self, key: Key, cost: int) -> bool:
        return not self.needs_credit(key) or (
            cost <= key.left.cost and key.left.requests > 0 and self.output <= key.left.output)

    def is_free(self, key: Key, cost: int) -> bool:
        if (due := max(key.due(cost), self.due(cost))) > self.timeline.now:
            self.wait_for(due)
        return due <= self.timeline.now

    def note_news(self, key: Key, urgent: bool = False) -> None:
        self.with_news[key] = None
        self.news |= urgent
        self.run_out |= not self.covers(1)

    def serve(self, key: Key, cost: int) -> None:
        turn = self.give_turn(cost, key.name)
        key.record(turn)
        self.share, key.share = max(self.share, key.share), key.share + cost
        if self.needs_credit(key):
            key.left = add(key.left, Amount(cost, 1, turn.output), -1)
            key.used, key.active_at = add(key.used, Amount(cost, 1)), turn.time
            self.note_news(key)
        self.place(key)

    def serve_first(self, key: Key) -> bool:
        cost = key.queue[0][0] if key.queue else 0
        if not (cost and self.covers(cost) and self.key_covers(key, cost)
                and self.is_free(key, cost)):
            return False
        key.queue.popleft()
        self.depth -= 1
        self.serve(key, cost)
        return True

    def advance(self) -> None:
        for key in self.funded:
            while self.serve_first(key):
                pass
        while (head := self.head()) and self.serve_first(head):
            pass
        self.wanted = max(self.wanted, self.head_need())
        if self.report_due:
            self.wake_agent()

    def head_need(self) -> int:
        return key.queue[0][0] if (key := self.head()) else 0

    def waiting(self) -> Amount:
        return Amount(self.depth, self.depth)

    def end(self, turn: Turn, output: int) -> None:
        super().end(turn, output)
        key = self.key(turn.key or b"")
        key.end_lease(turn)
        if self.needs_credit(key) or key.told_leases:
            key.used, key.active_at = add(key.used, Amount(output=output)), self.timeline.now
            self.note_news(key)
        self.place(key)

    # What callers do.

    def add_request(self, name: bytes, cost: int) -> None:
        key = self.key(name)
        key.queue.append((cost, self.timeline.now))
        self.depth += 1
        if len(key.queue) == 1:
            self.place(key)

    def ask_key(self, name: bytes, *costs: int) -> None:
        for cost in costs:
            self.add_request(name, cost)
        self.advance()

    def cancel_all(self) -> None:
        self.blocked, self.ready, self.depth = [], [], 0
        for key in self.keys.values():
            key.queue.clear()

    def try_key(self, name: bytes, cost: int) -> bool:
        key = self.key(name)
        free = not key.queue and self.is_free(key, cost)
        passed = free and self.covers(cost) and self.key_covers(key, cost)
        if passed:
            self.serve(key, cost)
        elif free:
            key.tried = max(key.tried, cost)
            self.with_news[key] = None
            if self.timeline.now >= key.wait_until:
                self.news |= self.covers(cost)
                self.wanted = max(self.wanted, 0 if self.covers(cost) else cost)
        self.advance()
        return passed

    def hold_key(self, name: bytes, time: int) -> None:
        """A time of zero resumes the key."""
        key = self.key(name)
        key.held_until = max(key.held_until, self.timeline.now + time) if time else 0
        key.events.append("hold" if time else "resume")
        key.resumed_at = key.resumed_at if time else self.timeline.now
        self.note_news(key, urgent=True)
        self.place(key)
        self.advance()

    def follow(self, turn: Turn, allowance: Allowance) -> None:
        key = self.key(turn.key or b"")
        key.hear(turn, allowance)
        self.note_news(key)

    def refund(self, turn: Turn, cost: int, requests: int = 0) -> None:
        key = self.key(turn.key or b"")
        key.refund_turn = min(key.refund_turn, turn.time) if any(key.refunded) else turn.time
        key.refunded = add(key.refunded, Amount(cost, requests))
        self.note_news(key)
        super().refund(turn, cost, requests)

    # What the agent does.

    def report(self) -> Report:
        unanswered = [key for key, answered in self.reported.items() if not answered]
        self.with_news = dict.fromkeys(unanswered) | self.with_news
        for key in self.funded:
            key.left = Amount()
        self.reported, self.funded = {}, []
        for key in unanswered:
            self.place(key)
        return super().report()

    def choose(self, which: Choice | bytes) -> Key | None:
        if which == Choice.NEEDY:
            return self.head()
        if isinstance(which, Choice):
            return next(iter(self.with_news), None)
        key = self.keys.get(which)
        return None if key in self.reported else key

    def report_key(self, which: Choice | bytes) -> KeyReport | None:
        if not (key := self.choose(which)):
            return None
        now, needy = self.timeline.now, which == Choice.NEEDY
        self.with_news.pop(key, None)
        self.reported[key] = False
        self.place(key)
        key.first_serial = key.first_serial or self.serial
        need = key.queue[0][0] if needy else key.tried
        report = replace(
            key.describe(key.answered_at), need=Amount(need, 1, self.output) if need else Amount(),
            waited=int((now - key.queue[0][1]) * self.clocks.speed) if needy else None,
            waiting=Amount(sum(cost for cost, _ in key.queue), len(key.queue)),
            tried=bool(key.tried), first_serial=key.first_serial,
            resumed=self.own_time(now - key.resumed_at) if "resume" in key.events else None,
            hold=self.own_time(key.held_until - now) if "hold" in key.events else 0,
            used=key.used, refund=key.refunded, refund_age=self.own_time(now - key.refund_turn),
            idle=None if key.active_at is None else int((now - key.active_at) * self.clocks.speed))
        key.told, key.told_leases, key.reported_at = key.used, bool(key.leases), now
        key.refunded, key.tried, key.told_events = Amount(), 0, len(key.events)
        return report

    def give_key(self, serial: int, name: bytes, amount: Amount, wait: int) -> None:
        key = self.keys[name]
        if serial != self.serial or key not in self.reported:
            return
        self.reported[key] = True
        del key.events[:key.told_events]
        key.used, key.first_serial = add(key.used, key.told, -1), 0
        if key not in self.with_news:
            key.active_at = None
        key.left, key.answered_at = amount, key.reported_at
        key.wait_until = wait and self.timeline.now + wait
        if amount.requests:
            self.funded.append(key)
            self.with_news[key] = None
        self.place(key)

    def key_after(self, name: bytes | None) -> tuple[KeyReport, Uses] | None:
        index = 0 if name is None else bisect.bisect(self.names, name)
        if index == len(self.names):
            return None
        key = self.keys[self.names[index]]
        key.told_leases = bool(key.leases)
        return key.describe(None), key.uses()

    def reset(self) -> None:
        for key in self.keys.values():
            key.forget()
            self.place(key)
        super().reset()
