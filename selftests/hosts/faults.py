# SPDX-License-Identifier: GPL-2.0
"""In the step "hosts", three guests share a rate and two quotas through one fault after another.

The backlogs never end, so each fault tries every limit that there is by then. The history is
judged once it is whole. It lacks only the turns that a killed guest had yet to report.
"""

import contextlib
import time
from collections.abc import Iterator

from host import ERROR, MS, SECOND, Host, now
from leaky_share import status
from leaky_share.store import Store
from promise import check_quota
from python_ktap import until
from servers import Server
from testbed import (CALLERS, LIMIT, NAMES, NGINX_LIMIT, RATE, Checks, Fleet, boot, count,
                     results_directory)

CREDIT_LIFE = 400 * MS
OUTAGE = 10
QUOTA, WINDOW, COST = 1000, 3600 * SECOND, 10
QUOTAS = ["empty", "old"]
ALL_CALLERS = CALLERS * len(NAMES)


class Trial(Checks):
    def __init__(self, fleet: Fleet, master: Server, replica: Server, sentinel: Server) -> None:
        super().__init__()
        self.fleet, self.master, self.replica, self.sentinel = fleet, master, replica, sentinel
        self.a, self.b, self.c = fleet.hosts
        self.url = f"redis+sentinel://127.0.0.1:{sentinel.port}/limits"
        # The periods in which some hosts must give no turn: why, who, from when and until when.
        self.silences: list[tuple[str, list[Host], int, int]] = []

    @contextlib.contextmanager
    def without_credit(self, why: str, hosts: list[Host], seconds: int) -> Iterator[None]:
        """These hosts can get no more credit, until the block has ended and the time has passed."""
        start = now()
        yield
        time.sleep(max(0, seconds - (now() - start) / SECOND))
        self.silences.append((why, hosts, start + CREDIT_LIFE, now()))

    def used(self, quota: str) -> int:
        return sum(cost for _, cost in self.fleet.turns(quota))

    def use_up_to(self, quota: str, amount: int) -> None:
        self.fleet.start_callers(quota, COST, (amount - self.used(quota)) // COST // ALL_CALLERS)
        until(lambda: self.used(quota) >= amount, f"{amount} of '{quota}' to be used")

    def quota_violations(self, quota: str) -> list[str]:
        return check_quota(self.fleet.turns(quota), QUOTA, WINDOW - 2 * ERROR)

    def is_held(self) -> bool:
        return bool(status.fetch(Store(self.master.url), "api")["hold_ns"])

    def control(self) -> None:
        """Shows that each judge can fail, with the same limits unshared."""
        fleet = self.fleet
        fleet.shell(f"leaky create alone {LIMIT} && leaky create spare --quota {QUOTA}/h")
        fleet.start_callers("alone")
        until(lambda: fleet.nginx.answers("alone")["429"], "a 429 without sharing")
        self.use_up_to("spare", 1080)
        fleet.shell("leaky rm alone && leaky rm spare")

        refused, early = fleet.nginx.answers("alone")["429"], fleet.rate_violations("alone")
        self.expect(f"unshared, nginx refused {refused}, and {len(early)} turns of "
                    f"{len(fleet.turns('alone'))} broke the rate", refused and early)
        over = self.quota_violations("spare")
        self.expect(f"unshared, {len(over)} turns broke the quota", len(over) == 8)

    def no_fault(self) -> None:
        time.sleep(10)

    def agent_killed(self) -> None:
        self.a.signal_agent("KILL")
        with self.without_credit("its agent was dead", [self.a], 2):
            self.fleet.wait_for_turns("api", [self.b, self.c])
        self.a.start_agent(self.url)

    def agent_stopped(self) -> None:
        self.b.signal_agent("STOP")
        with self.without_credit("its agent was stopped", [self.b], OUTAGE):
            self.fleet.wait_for_turns("api", [self.a, self.c])
        self.b.signal_agent("CONT")

    def network_split(self) -> None:
        """The host still reaches nginx."""
        self.c.relay.whole.clear()
        with self.without_credit("it was cut off", [self.c], OUTAGE):
            self.fleet.wait_for_turns("api", [self.a, self.b])
        self.c.relay.whole.set()

    def restart_store(self, quota: str) -> None:
        self.use_up_to(quota, 900)
        self.master.kill()
        with self.without_credit("the store was down", self.fleet.hosts, OUTAGE):
            self.fleet.start_callers(quota, COST)
        self.master.start()
        until(lambda: self.used(quota) >= QUOTA, f"the rest of '{quota}' to be used")

    def store_comes_back_empty(self) -> None:
        self.restart_store("empty")

    def store_comes_back_old(self) -> None:
        self.use_up_to("old", 270)
        self.master.client.save()
        self.restart_store("old")
        self.expect("the store loaded its snapshot",
                    self.master.client.info("persistence")["rdb_last_load_keys_loaded"])

    def hold_for_5_s(self) -> None:
        """How soon the store hears of a hold is up to the load, so that is only reported."""
        start = now()
        end = start + 5 * SECOND
        self.a.shell("leaky hold api 5s")
        given = now()
        until(lambda: self.is_held() or now() > end, "the hold")
        self.silences.append(("one host held for 5 s", self.fleet.hosts, now() + CREDIT_LIFE, end))
        time.sleep(max(0, end - now()) / SECOND)
        last = max(moment for moment, _ in self.fleet.turns("api") if moment < end)
        print(f"# the last turn came {(last - given) / MS:+.0f} ms from the end of 'leaky hold'")

    def hold_until_resumed(self) -> None:
        self.b.shell("leaky hold api 1h")
        until(self.is_held, "the hold")
        with self.without_credit("one host held for an hour", self.fleet.hosts, 3):
            pass
        Store(self.master.url).call("api", {"call": "resume"})

    def wall_clock_stepped(self) -> None:
        """Each step is longer than the quotas' window."""
        for step in "+2 hours", "-4 hours":
            self.b.shell(f"date -s '{step}'")
            self.fleet.wait_for_turns("api")

    def failover(self) -> None:
        self.replica.client.replicaof("127.0.0.1", self.master.port)
        until(lambda: any(each.get("master-link-status") == "ok"
                          for each in self.sentinel.client.sentinel_slaves("limits")),
              "Sentinel to find the replica")
        self.master.kill()
        self.master = self.replica
        until(lambda: self.sentinel.client.sentinel_master("limits")["port"] == self.master.port,
              "the failover")

    def guest_killed(self) -> None:
        self.fleet.catch_up("api")
        self.c.kill()

    def store_restarts_without_that_guest(self) -> None:
        """The others know only their own part of the quotas, which must stay closed."""
        self.master.kill()
        self.master.start()

    def go_through_faults(self) -> None:
        start = now()
        for fault in (self.no_fault, self.agent_killed, self.agent_stopped, self.network_split,
                      self.store_comes_back_empty, self.store_comes_back_old, self.hold_for_5_s,
                      self.hold_until_resumed, self.wall_clock_stepped, self.failover,
                      self.guest_killed, self.store_restarts_without_that_guest):
            begun = now()
            fault()
            self.fleet.wait_for_turns("api")
            self.expect(f"{fault.__name__.replace('_', ' ')}: every live host goes on; "
                        f"{self.use_since(begun)}", not self.fleet.rate_violations("api"))
        print(f"# through all the faults, {self.use_since(start)}")

    def use_since(self, start: int) -> str:
        end = now()
        turns = [count(host.turns("api"), start, end) for host in self.fleet.hosts]
        return (f"{'+'.join(map(str, turns))} turns in {(end - start) / SECOND:.1f} s, "
                f"{sum(turns) * SECOND / (end - start) / RATE:.0%} of the limit")

    def judge(self) -> None:
        fleet = self.fleet
        for bucket in "api", *QUOTAS:
            fleet.catch_up(bucket)

        turns, early = len(fleet.turns("api")), fleet.rate_violations("api")
        self.expect(": ".join([f"{len(early)} of {turns} turns broke the rate", *early[:1]]),
                    not early)
        until(lambda: fleet.nginx.answers("api").total() >= turns - CALLERS, "nginx to log them")
        answers = fleet.nginx.answers("api")
        self.expect(f"nginx served {answers['200']} and refused {answers['429']}",
                    set(answers) == {"200"})
        for quota in QUOTAS:
            self.expect(f"{self.used(quota)} of the quota '{quota}' was used, of {QUOTA}",
                        not self.quota_violations(quota))
        for why, hosts, start, end in self.silences:
            seen = sum(count(host.turns(bucket), start + ERROR, end - ERROR)
                       for host in hosts for bucket in ("api", *QUOTAS))
            self.expect(f"{seen} turns on {', '.join(host.name for host in hosts)} in the "
                        f"{max(0, end - start) / SECOND:.1f} s that {why}", not seen)

    def run(self) -> None:
        self.c.shell("date -s '-1 hour'")
        self.fleet.shell(f"leaky create api {LIMIT} --shared")
        for quota in QUOTAS:
            self.fleet.shell(f"leaky create {quota} --quota {QUOTA}/h --shared")
        self.fleet.start_agents(self.url)
        self.control()
        self.fleet.start_callers("api")
        self.fleet.wait_for_turns("api")
        self.go_through_faults()
        self.judge()


def main() -> None:
    limits = {"api": NGINX_LIMIT, "alone": NGINX_LIMIT} | dict.fromkeys([*QUOTAS, "spare"])
    # The replica joins only for the failover, or else each restart would be one. Sentinel tries
    # in vain at a restart, and does not try again for twice its timeout.
    with (Server() as master, Server() as replica,
          Server(f"sentinel monitor limits 127.0.0.1 {master.port} 1",
                 "sentinel down-after-milliseconds limits 5000",
                 "sentinel failover-timeout limits 10000", sentinel=True) as sentinel,
          boot(results_directory("hosts-faults"), [master.port, replica.port, sentinel.port],
               limits) as fleet):
        trial = Trial(fleet, master, replica, sentinel)
        trial.run()
    trial.exit()


main()
