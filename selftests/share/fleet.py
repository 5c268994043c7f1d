# SPDX-License-Identifier: GPL-2.0
"""A simulated fleet: the real agent and the real script on a real server, in simulated time.

The script runs unchanged, after a few lines that answer its TIME and its INFO.
"""

import itertools
import random
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import promise
from keyed import KeyedBucket
from leaky_share import serve, store
from leaky_share.agent import Agent, Call, Pause
from leaky_share.facts import SECOND, Limit
from leaky_share.identity import Identity
from model import Bucket, Clocks, Timeline, Turn, units
from servers import Server

MS = SECOND // 1000
PRELUDE = """
local real = redis
local redis = { sha1hex = real.sha1hex, call = function(command, ...)
  if command == 'TIME' then return { ARGV[2], ARGV[3] } end
  if command == 'INFO' then return ARGV[4] end
  return real.call(command, ...)
end }
redis.pcall = redis.call
"""


def rate(amount: int, seconds: float = 1, burst: int = 1, unit: str = "cost") -> Limit:
    return Limit("rate", unit, amount, int(seconds * 10**9), burst)


def quota(amount: int, seconds: float, unit: str = "cost") -> Limit:
    return Limit("sliding", unit, amount, int(seconds * 10**9))


def calendar(amount: int, seconds: int, unit: str = "cost") -> Limit:
    return Limit("calendar", unit, amount, seconds * 10**9, calendar=f"each {seconds} s")


def cap(leases: int, gap: float = 0) -> Limit:
    return Limit("cap", "leases", leases, int(gap * 10**9))


@dataclass
class Network:
    """The chances are those of each message."""

    round_trip: int = MS
    jitter: float = 0  # as a part of the round trip
    lost: float = 0
    late: float = 0
    repeated: float = 0


class Store:
    """One master. Several can use one real server, each with its own key."""

    ids = itertools.count(0, 1000)

    def __init__(self, server: Server, clocks: Clocks, script: str, key: str = "leaky:api") -> None:
        self.redis, self.clocks, self.key = server.client, clocks, key
        self.sha = self.redis.script_load(PRELUDE + script)
        self.up = True
        self.calls = self.run_id = self.replication_id = 0
        self.promoted = False
        self.log: list[tuple[str, int, int]] | None = None  # each request, with its time
        self.replicas: list[int | None] = []  # for each, when it was cut off
        self.come_back(None)

    def info(self) -> str:
        now = self.clocks.timeline.now
        lags = [0 if cut is None else (now - cut) // SECOND for cut in self.replicas]
        return " ".join([f"run_id:{self.run_id:040x}",
                         *(f"slave:state=online,offset=7,lag={lag}" for lag in lags),
                         f"master_replid:{self.replication_id:040x}",
                         f"master_replid2:{self.promoted:040x}"])

    def call(self, request: dict[str, Any]) -> Any:
        self.calls += 1
        unix = self.clocks.unix() + self.clocks.steady() - self.clocks.timeline.now
        arguments = store.encode(request), *divmod(unix, SECOND)
        if self.log is not None:
            self.log.append(arguments)
        return store.decode(self.redis.evalsha(self.sha, 1, self.key, *arguments, self.info()))

    def status(self) -> Any:
        return self.call({"call": "status"})

    def snapshot(self) -> Any:
        return self.redis.dump(self.key)

    def come_back(self, snapshot: bytes | None, as_a: str = "restart") -> None:
        self.redis.delete(self.key)
        if snapshot:
            self.redis.restore(self.key, 0, snapshot)
        self.run_id += as_a == "restart"
        if as_a in ("restart", "failover"):
            self.replication_id = next(self.ids)
        self.promoted = as_a == "failover" or (self.promoted and as_a != "restart")
        self.up = True


class Host:
    """Its agent goes through the loop of serve.run_agent(), one event at a time."""

    def __init__(self, fleet: "Fleet", number: int, limits: tuple[Limit, ...]) -> None:
        self.fleet, self.timeline, self.number = fleet, fleet.timeline, number
        self.clocks = Clocks(fleet.timeline, fleet.some_speed())
        self.bucket = (Bucket(self.clocks, limits, number, self.wake) if fleet.key_limits is None
                       else KeyedBucket(self.clocks, limits, number, self.wake, fleet.key_limits))
        self.store = fleet.store
        self.disk: Identity | None = None
        self.cut_off = self.listening = False
        self.stopped_until = 0
        self.step = 0  # an event of an earlier step is void
        self.start_agent()

    def write_disk(self, identity: Identity) -> None:
        self.disk = identity

    def start_agent(self) -> None:
        self.agent = Agent(self.bucket, self.disk, self.write_disk,
                           lambda: f"host{self.number}/{next(self.fleet.names)}")
        self.retry = serve.RETRY_LEAST
        self.kill_agent()
        self.soon(self.fleet.dice.uniform(0, 10 * MS), self.begin)

    def kill_agent(self) -> None:
        self.step += 1
        self.listening = False

    def stop_agent(self, time: int) -> None:
        self.stopped_until = self.timeline.now + time

    def keep_busy(self, depth: int = 100, cost: Callable[[], int] = lambda: 1) -> None:
        self.bucket.after_turn = lambda turn: self.bucket.queue.append(cost())
        self.bucket.ask(*(cost() for _ in range(depth)))

    @property
    def keyed(self) -> KeyedBucket:
        assert isinstance(self.bucket, KeyedBucket)
        return self.bucket

    def crawl(self, keys: Iterable[bytes], cost: Callable[[], int] = lambda: 1) -> None:
        """Keeps a request waiting for each of the keys."""
        self.bucket.after_turn = lambda turn: self.keyed.add_request(turn.key or b"", cost())
        for key in keys:
            self.keyed.add_request(key, cost())
        self.bucket.advance()

    def ask(self, key: bytes, cost: int) -> None:
        """A bucket without keys takes no notice of the key, here and in try_turn()."""
        if self.fleet.key_limits is None:
            self.bucket.ask(cost)
        else:
            self.keyed.ask_key(key, cost)

    def try_turn(self, key: bytes, cost: int) -> bool:
        if self.fleet.key_limits is None:
            return self.bucket.try_turn(cost)
        return self.keyed.try_key(key, cost)

    def rest(self) -> None:
        self.bucket.after_turn = lambda turn: None
        self.bucket.cancel_all()

    def soon(self, delay: float, action: Callable[[], object]) -> None:
        """Of the events that are planned in one step, the first to happen begins the next."""
        step = self.step

        def happen() -> None:
            if self.timeline.now < self.stopped_until:
                self.timeline.at(self.stopped_until, happen)
            elif step == self.step:
                self.step += 1
                self.listening = False
                action()

        self.timeline.after(delay, happen)

    def wake(self) -> None:
        if self.listening:
            self.listening = False
            self.soon(0, self.begin)

    def begin(self) -> None:
        call = self.agent.begin(self.clocks.steady(), self.clocks.unix())
        assert call
        self.send(call)

    def send(self, call: Call) -> None:
        step = self.step

        def deliver(answer: dict[str, Any]) -> None:
            if step == self.step and not self.cut_off:
                self.soon(0, lambda: self.finish(call, answer))

        if not self.cut_off:
            self.fleet.send(self.store, call.request, deliver)
        self.soon(store.TIMEOUT * SECOND if self.store.up else MS, self.fail)

    def fail(self) -> None:
        self.pause(Pause(self.retry, self.retry))
        self.retry = min(2 * self.retry, serve.RETRY_MOST)

    def finish(self, call: Call, answer: dict[str, Any]) -> None:
        self.retry = serve.RETRY_LEAST
        self.pause(self.agent.finish(call, answer, self.clocks.steady()))

    def pause(self, pause: Pause) -> None:
        def listen() -> None:
            self.listening = True
            self.soon((pause.most - pause.least) / self.clocks.speed, self.begin)
            if self.bucket.report_due:
                self.wake()

        self.soon(pause.least / self.clocks.speed, listen)


class Fleet:
    def __init__(self, server: Server, hosts: int, *limits: Limit, seed: int = 0,
                 script: str = store.SCRIPT, keys: tuple[Limit, ...] | None = None) -> None:
        self.key_limits = keys
        self.dice = random.Random(seed)
        self.timeline = Timeline()
        self.network = Network()
        self.names = itertools.count()
        self.limits, self.server, self.script = limits, server, script
        self.store = Store(server, Clocks(self.timeline, self.some_speed()), script)
        self.hosts: list[Host] = []
        for _ in range(hosts):
            self.add_host()

    @property
    def now(self) -> int:
        return self.timeline.now

    def some_speed(self) -> float:
        """Any two clocks differ by less than the 0.1% that the store allows for."""
        return 1 + self.dice.uniform(-0.0004, 0.0004)

    def add_host(self, *limits: Limit) -> Host:
        self.hosts.append(Host(self, len(self.hosts), limits or self.limits))
        return self.hosts[-1]

    def promote(self) -> Store:
        """Cuts a replica off and makes it a master. No host calls it until it is told to."""
        new = Store(self.server, Clocks(self.timeline, self.some_speed()), self.script,
                    f"{self.store.key}+")
        new.run_id = self.store.run_id + 1000
        new.come_back(self.store.snapshot(), "failover")
        self.store.replicas[0] = self.now
        return new

    def travel(self, arrive: Callable[[], None]) -> None:
        network, dice = self.network, self.dice
        delay = network.round_trip / 2 * (1 + network.jitter * dice.expovariate(1))
        if dice.random() < network.late:
            delay += 3 * SECOND * dice.random() ** 3
        if dice.random() >= network.lost:
            self.timeline.after(delay, arrive)
        if dice.random() < network.repeated:
            self.timeline.after(delay + 10 * SECOND * dice.random() ** 4, arrive)

    def send(self, master: Store, request: dict[str, Any],
             deliver: Callable[[dict[str, Any]], None]) -> None:
        def arrive() -> None:
            if master.up:
                answer = master.call(request)
                self.travel(lambda: deliver(answer))

        self.travel(arrive)

    def run(self, seconds: float) -> list[Turn]:
        """Returns the turns of that time."""
        before = {host: len(host.bucket.turns) for host in self.hosts}
        self.timeline.run_until(self.now + int(seconds * SECOND))
        return [turn for host in self.hosts for turn in host.bucket.turns[before.get(host, 0):]]

    def settle(self) -> "Fleet":
        """Runs until a new fleet's hosts know each other."""
        self.run(10)
        return self

    def check(self, turns: list[Turn], limit: Limit) -> list[str]:
        """Simulated timers are never late, so there is no slack."""
        def lease(turn: Turn) -> tuple[int, int]:
            return turn.time * 1000, (self.now + 1 if turn.ended is None else turn.ended) * 1000

        if limit.kind == "cap":
            return promise.check_cap(map(lease, turns), limit.amount, limit.window_ns)
        if limit.unit == "output":
            return promise.check_output([(*lease(turn), turn.output, turn.true_output)
                                         for turn in turns], limit.amount, limit.window_ns)
        history = [(turn.time * 1000,
                    units(limit, turn.cost if limit.kind == "rate" else turn.true_cost))
                   for turn in turns]
        if limit.kind == "rate":
            return promise.check_rate(history, limit.amount, limit.window_ns, limit.burst, 0)
        if limit.kind == "sliding":
            return promise.check_quota(history, limit.amount, limit.window_ns)
        return promise.check_calendar(history, limit.amount, limit.window_ns)

    def violations(self, *limits: Limit, since: int = 0) -> list[str]:
        """Checks the whole history, and that of every key."""
        turns = [turn for host in self.hosts for turn in host.bucket.turns if turn.time >= since]
        found = [line for limit in limits or self.limits for line in self.check(turns, limit)]
        by_key = defaultdict(list)
        for turn in turns if self.key_limits else []:
            by_key[turn.key].append(turn)
        return found + [f"{key!r}: {line}" for key, each in by_key.items()
                        for limit in self.key_limits or () for line in self.check(each, limit)]
