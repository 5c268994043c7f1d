# SPDX-License-Identifier: GPL-2.0
"""One seeded run of a simulated fleet through random faults."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from fleet import MS, Fleet, Host, Network, Store, calendar, cap, quota, rate
from leaky_share import store
from leaky_share.facts import SECOND, Limit
from model import Turn
from servers import Server

LIMITS = [
    (rate(3),),
    (rate(20, burst=5),),
    (rate(200, burst=40),),
    (rate(30, 60, burst=10),),
    (quota(60, 5),),
    (quota(200, 40),),
    (calendar(80, 20),),
    (rate(100, burst=50), rate(10, burst=4, unit="requests"), quota(300, 10)),
    (rate(50, burst=20), quota(40, 8, unit="requests")),
]
# Limits for a bucket, and for its keys if it has any.
MIXED: list[tuple[tuple[Limit, ...], tuple[Limit, ...] | None]] = [
    ((), (rate(2),)),
    ((), (rate(10, burst=6),)),
    ((rate(40, burst=20),), (rate(3), quota(20, 15))),
    ((quota(100, 5),), (calendar(15, 20),)),
    ((), (cap(1, 0.3),)),
    ((cap(4),), (cap(2), quota(10, 8, "requests"))),
    ((cap(1),), None),
    ((cap(8), rate(20, burst=5)), None),
    ((quota(600, 10, "output"),), None),
    ((rate(50, burst=20),), (quota(200, 10, "output"),)),
]
KEYS = [b"", b"a", b"b", b"\xff"]
# These are methods of Chaos, and how often each comes.
FAULTS = {"work": 8, "kill": 2, "reboot": 1, "stop": 2, "cut_off": 3, "hold": 0.5, "join": 0.5,
          "step_clock": 3, "take_snapshot": 1, "lose_record": 1, "change_network": 1}
# This one takes up much of a run, so it comes only when it is asked for.
WEIGHTS = FAULTS | {"two_masters": 4}
# Each fault ends by itself within this time.
LONGEST = 20 * SECOND


@dataclass
class Result:
    violations: list[str]
    turns: int
    stuck: list[int]  # the hosts that had no turn once all faults had ended


class Chaos:
    def __init__(self, server: Server, seed: int, hosts: int, limits: Sequence[Limit],
                 keys: tuple[Limit, ...] | None = None, script: str = store.SCRIPT) -> None:
        self.fleet = Fleet(server, hosts, *limits, seed=seed, script=script, keys=keys)
        self.dice, self.timeline = self.fleet.dice, self.fleet.timeline
        self.snapshot: bytes | None = None
        every = [*limits, *(keys or ())]
        self.has_calendar = any(limit.calendar for limit in every)
        self.has_leases = any(limit.unit in ("leases", "output") for limit in every)
        self.has_output = any(limit.unit == "output" for limit in every)
        self.largest_cost = self.dice.choice([1, min(
            (limit.burst or 5 for limit in every if limit.unit == "cost"), default=1)])

    def cost(self) -> int:
        return self.dice.randint(1, self.largest_cost)

    def key(self) -> bytes:
        return self.dice.choice(KEYS)

    def later(self, action: Callable[[], object]) -> None:
        self.timeline.after(LONGEST * self.dice.random() ** 3, action)

    def keep_busy(self, host: Host, depth: int) -> None:
        if self.fleet.key_limits is None:
            host.keep_busy(depth, self.cost)
        else:
            host.crawl([self.key() for _ in range(depth)], self.cost)

    def equip(self, host: Host) -> Host:
        """Most leases are short, and some last until they are revoked."""
        if self.has_leases:
            host.bucket.max_lease = LONGEST // 2
            host.bucket.lease_time = lambda: 1 + int(LONGEST * self.dice.random() ** 30)
        if self.has_output:
            host.bucket.output = self.dice.randint(1, 40)
            host.bucket.true_output = self.dice.randint(0, host.bucket.output)
        return host

    def work(self, host: Host) -> None:
        """Callers keep it busy, come now and then, or stay away. Some overestimate their cost."""
        def overestimate(turn: Turn) -> None:
            ask_again(turn)
            self.later(lambda: host.bucket.refund(turn, self.dice.randint(1, turn.cost)))

        host.rest()
        choice = self.dice.random()
        if choice < 0.6:
            self.keep_busy(host, self.dice.choice([1, 4, 60]))
        if choice < 0.1:
            ask_again = host.bucket.after_turn
            host.bucket.after_turn = overestimate
        if 0.6 < choice < 0.8:
            for _ in range(10):
                self.later(lambda: host.try_turn(self.key(), self.cost()))
                self.later(lambda: host.ask(self.key(), self.cost()))

    def kill(self, host: Host) -> None:
        host.kill_agent()
        self.later(host.start_agent)

    def reboot(self, host: Host) -> None:
        host.bucket.boot()
        self.kill(host)

    def stop(self, host: Host) -> None:
        host.stop_agent(int(LONGEST * self.dice.random() ** 3))

    def cut_off(self, host: Host) -> None:
        """This comes just after the host's next turn, when the most is unreported."""
        count = len(host.bucket.turns)
        for _ in range(1000):
            self.fleet.run(0.0004)
            if len(host.bucket.turns) > count:
                break
        host.cut_off = True
        self.later(lambda: setattr(host, "cut_off", False))

    def hold(self, host: Host) -> None:
        if self.fleet.key_limits is None or self.dice.random() < 0.3:
            host.bucket.hold(self.dice.randrange(SECOND))
        else:
            host.keyed.hold_key(self.key(), self.dice.randrange(SECOND))

    def join(self, _: Host) -> None:
        self.keep_busy(self.equip(self.fleet.add_host()), 60)

    def step_clock(self, host: Host) -> None:
        """A calendar needs some right clock, so there only the store's is set."""
        clocks = self.dice.choice([host.clocks, self.fleet.store.clocks])
        if self.has_calendar:
            clocks = self.fleet.store.clocks
        size = int(self.dice.choice([-1, 1]) * 10 ** self.dice.uniform(5, 9.7))
        clocks.error = self.dice.choice([0, size, clocks.error + size])

    def take_snapshot(self, _: Host) -> None:
        self.snapshot = self.fleet.store.snapshot()

    def lose_record(self, _: Host) -> None:
        def come_back() -> None:
            if not self.fleet.store.up:
                how = self.dice.choice(["restart", "failover", "eviction"])
                self.fleet.store.come_back(None if how == "eviction" else self.snapshot, how)

        self.fleet.store.up = False
        self.later(come_back)

    def change_network(self, _: Host) -> None:
        lost, late, repeated = (self.dice.choice([0, 0.01, 0.1]) for _ in range(3))
        self.fleet.network = Network(MS, self.dice.choice([0, 1, 10]), lost, late, repeated)

    def two_masters(self, _: Host) -> None:
        """Hosts wander between a master and its promoted replica, and then all follow that."""
        fleet = self.fleet
        fleet.store.replicas = [None] * self.dice.randint(1, 2)
        fleet.run(5)
        masters: list[Store] = [fleet.store, fleet.promote()]
        for _step in range(self.dice.randint(1, 8)):
            host = self.dice.choice(fleet.hosts)
            host.store = self.dice.choice(masters)
            self.dice.choice([self.work, self.work, self.kill, self.cut_off])(host)
            fleet.run(LONGEST / SECOND * self.dice.random() ** 2)
        fleet.store = masters[1]
        for host in fleet.hosts:
            host.store = fleet.store

    def calm_down(self) -> list[int]:
        """Ends all faults, and returns the hosts that then cannot get even one turn."""
        fleet = self.fleet
        fleet.network = Network()
        fleet.run(LONGEST / SECOND)
        fleet.store.clocks.error = 0
        for host in fleet.hosts:
            host.rest()
            host.ask(self.key(), 1)
        patience = fleet.now + 200 * SECOND + 2 * len(fleet.hosts) * SECOND
        while fleet.now < patience and any(any(host.bucket.waiting()) for host in fleet.hosts):
            fleet.run(1)
        return [host.number for host in fleet.hosts if any(host.bucket.waiting())]

    def run(self, seconds: int, faults: Sequence[str] = tuple(FAULTS)) -> Result:
        """Faults that come thick and fast overlap, and rare ones meet a fleet at full speed."""
        gap = self.dice.choice([0.5, 2, 4])
        for host in self.fleet.hosts:
            self.equip(host)
        self.fleet.settle()
        for host in self.fleet.hosts:
            self.work(host)
        end = self.fleet.now + seconds * SECOND
        while self.fleet.now < end:
            fault, = self.dice.choices(faults, [WEIGHTS[name] for name in faults])
            getattr(self, fault)(self.dice.choice(self.fleet.hosts))
            self.fleet.run(self.dice.expovariate(1 / gap))
        stuck = self.calm_down()
        return Result(self.fleet.violations(),
                      sum(len(host.bucket.turns) for host in self.fleet.hosts), stuck)
