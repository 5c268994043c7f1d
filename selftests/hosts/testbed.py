# SPDX-License-Identifier: GPL-2.0
"""Three guests that call one nginx. The step "hosts" and "make demo-hosts" both use this."""

import contextlib
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from host import ERROR, MS, SECOND, TOP, Failure, Host, now
from nginx import Limits, Nginx
from promise import check_rate
from python_ktap import until

NAMES = "abc"
RATE, BURST = 20, 8
LIMIT = f"--rate {RATE}/s --burst {BURST}"
# This is the default for that rate.
SLACK = 1 * MS
# For each bucket of each host.
CALLERS = 3
# A request reaches nginx some time after its turn, and nothing bounds that time. But a caller
# has only one turn whose request has yet to arrive. So the requests of any period are at most
# its turns, and one for each caller. nginx passes one more than it is told, which covers the
# slack and its clock's whole milliseconds.
NGINX_LIMIT = RATE, BURST + CALLERS * len(NAMES)


class Fleet:
    def __init__(self, hosts: list[Host], nginx: Nginx) -> None:
        self.hosts = hosts
        self.nginx = nginx

    @property
    def live(self) -> list[Host]:
        return [host for host in self.hosts if not host.killed]

    def shell(self, command: str) -> None:
        for host in self.live:
            host.shell(command)

    def start_agents(self, store: str) -> None:
        for host in self.live:
            host.start_agent(store)

    def start_callers(self, bucket: str, cost: int = 1, turns: int | None = None) -> None:
        """Without a number of turns for each caller, the backlog never ends."""
        for host in self.live:
            for _ in range(CALLERS):
                host.order("start_caller", bucket, cost, turns)

    def turns(self, bucket: str) -> list[tuple[int, int]]:
        return sorted(turn for host in self.hosts for turn in host.turns(bucket))

    def wait_for_turns(self, bucket: str, hosts: list[Host] | None = None) -> None:
        """Until each has had more turns from now on than old credit could pay for."""
        start = now()
        for host in hosts or self.live:
            until(lambda: count(host.turns(bucket), start + ERROR, now()) > BURST,
                  f"turns of '{bucket}' on host {host.name}")

    def catch_up(self, bucket: str) -> None:
        """Waits until the history has as many turns as each kernel has counted by now."""
        for host in self.live:
            counted = host.stat(bucket)["counters"]["turns"]
            until(lambda: len(host.turns(bucket)) >= counted,
                  f"host {host.name} to report {counted} turns of '{bucket}'")

    def rate_violations(self, bucket: str) -> list[str]:
        """Two turns may have been further apart than they seem, by the error of each."""
        return check_rate(self.turns(bucket), RATE, SECOND, BURST, SLACK + 2 * ERROR)


class Checks:
    def __init__(self) -> None:
        self.results: list[bool] = []

    def expect(self, what: str, ok: object) -> None:
        self.results.append(bool(ok))
        print(f"{'ok' if ok else 'not ok'} {len(self.results)} {what}")

    def exit(self) -> None:
        print(f"{sum(self.results)} passed, {self.results.count(False)} failed")
        sys.exit(not all(self.results))


def count(turns: list[tuple[int, int]], start: int, end: int) -> int:
    return sum(start <= moment < end for moment, _ in turns)


def results_directory(name: str) -> Path:
    out = TOP / "build/results" / name
    shutil.rmtree(out, ignore_errors=True)
    out.mkdir(parents=True)
    return out


@contextlib.contextmanager
def boot(out: Path, store_ports: list[int], limits: Limits) -> Iterator[Fleet]:
    with contextlib.ExitStack() as stack:
        nginx = stack.enter_context(contextlib.closing(Nginx(out, limits)))
        fleet = Fleet([stack.enter_context(contextlib.closing(
            Host(name, out, nginx.port, store_ports))) for name in NAMES], nginx)
        try:
            for host in fleet.hosts:
                until(host.compare_clocks, f"a close reading of host {host.name}'s clock")
                host.shell(f"echo {host.name} >/proc/sys/kernel/hostname")
            yield fleet
            for host in fleet.live:
                host.compare_clocks()
                host.shut_down()
        except (Failure, TimeoutError) as failure:
            sys.exit(f"leaky: {failure}\nLogs are in {out}.")
