# SPDX-License-Identifier: GPL-2.0
"""In the step "hosts", three guests crawl nginx's virtual hosts through one shared bucket.

Each guest has one caller for each site, and the site's name is its key.
"""

import time
from collections import Counter

from host import ERROR, SECOND, now
from promise import check_rate
from python_ktap import until
from servers import Server
from testbed import NAMES, SLACK, Checks, Fleet, boot, count, results_directory

# For each site, its rate a second and its burst. Most have the limit that is common to the keys.
# With no burst, each turn comes late by a call to the store, which is slow in an emulated guest.
COMMON = 1, 2
SITES = {f"site{n}": COMMON for n in range(5)} | {"strict": (1, 1), "brisk": (2, 4), "fast": (4, 8)}
# This site has the common limit too, but is crawled through buckets that are not shared.
ALONE = "alone"
STEADY_SECONDS = 30


def options(rate: int, burst: int) -> str:
    return f"--key-rate {rate}/s --key-burst {burst}"


class Crawl(Checks):
    def __init__(self, fleet: Fleet, store: Server) -> None:
        super().__init__()
        self.fleet, self.store = fleet, store

    def start_callers(self, bucket: str, site: str) -> None:
        for host in self.fleet.live:
            host.order("start_caller", bucket, 1, None, site)

    def violations(self, site: str) -> list[str]:
        rate, burst = SITES.get(site, COMMON)
        return check_rate(self.fleet.turns(site), rate, SECOND, burst, SLACK + 2 * ERROR)

    def control(self) -> None:
        """Shows that both judges can fail."""
        self.fleet.shell(f"leaky create unshared {options(*COMMON)}")
        self.start_callers("unshared", ALONE)
        until(lambda: self.fleet.nginx.answers(ALONE)["429"], "a 429 without sharing")
        self.fleet.shell("leaky rm unshared")
        early = self.violations(ALONE)
        self.expect(f"unshared, nginx refused {self.fleet.nginx.answers(ALONE)['429']}, and "
                    f"{len(early)} turns broke the site's rate", early)

    def wait_for_every_site(self) -> None:
        start = now()
        for host in self.fleet.live:
            for site in SITES:
                until(lambda: count(host.turns(site), start + ERROR, now()) > 1,
                      f"turns of {site} on host {host.name}")

    def no_fault(self) -> None:
        time.sleep(STEADY_SECONDS)

    def store_restarts(self) -> None:
        self.store.kill()
        time.sleep(2)
        self.store.start()

    def guest_killed(self) -> None:
        self.fleet.hosts[-1].kill()

    def store_restarts_without_that_guest(self) -> None:
        self.store_restarts()

    def use_since(self, start: int) -> str:
        """How much is used is up to this machine's load, so that is only reported."""
        end = now()
        turns = [sum(count(host.turns(site), start, end) for site in SITES)
                 for host in self.fleet.hosts]
        seconds = (end - start) / SECOND
        allowed = sum(rate for rate, _ in SITES.values()) * seconds
        strict = count(self.fleet.turns("strict"), start, end) / seconds
        return (f"{'+'.join(map(str, turns))} turns in {seconds:.1f} s, {sum(turns) / allowed:.0%} "
                f"of the sites' limits, and {strict:.0%} of the one with no burst")

    def judge(self) -> None:
        for host in self.fleet.live:
            counted = host.stat("crawl")["counters"]["turns"]
            until(lambda: sum(len(host.turns(site)) for site in SITES) >= counted,
                  f"host {host.name} to report {counted} turns")
        turns = sum(len(self.fleet.turns(site)) for site in SITES)
        early = [f"{site}: {line}" for site in SITES for line in self.violations(site)]
        self.expect(": ".join([f"{len(early)} of {turns} turns broke a site's rate", *early[:1]]),
                    not early)

        def answers() -> Counter[str]:
            return sum(map(self.fleet.nginx.answers, SITES), Counter())

        # The guest that was killed may have had a turn for each site, and sent nothing.
        until(lambda: answers().total() >= turns - len(SITES), "nginx to log them")
        self.expect(f"nginx served {answers()['200']} and refused {answers()['429']}",
                    set(answers()) == {"200"})

    def run(self) -> None:
        self.fleet.shell(f"leaky create crawl {options(*COMMON)} --shared")
        for site, limit in SITES.items():
            if limit != COMMON:
                self.fleet.shell(f"leaky set crawl --key {site} {options(*limit)}")
        self.fleet.start_agents(self.store.url)
        self.control()
        for site in SITES:
            self.start_callers("crawl", site)
        self.wait_for_every_site()
        for fault in (self.no_fault, self.store_restarts, self.guest_killed,
                      self.store_restarts_without_that_guest):
            begun = now()
            fault()
            self.wait_for_every_site()
            self.expect(f"{fault.__name__.replace('_', ' ')}: every live host reaches every site; "
                        f"{self.use_since(begun)}", not any(map(self.violations, SITES)))
        self.judge()


def main() -> None:
    # As in testbed.py, nginx allows for one request of each caller that is on its way.
    limits = {site: (rate, burst + len(NAMES))
              for site, (rate, burst) in (SITES | {ALONE: COMMON}).items()}
    with Server() as store, boot(results_directory("hosts-crawl"), [store.port], limits) as fleet:
        crawl = Crawl(fleet, store)
        crawl.run()
    crawl.exit()


main()
