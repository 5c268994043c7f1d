# SPDX-License-Identifier: GPL-2.0
"""What "make demo-hosts" runs. Every figure that it prints is measured."""

import sys
import time

from host import SECOND, now
from servers import Server
from testbed import LIMIT, NAMES, NGINX_LIMIT, RATE, Fleet, boot, count, results_directory


def watch(fleet: Fleet, bucket: str, seconds: int) -> None:
    """Prints a row for each second, with a letter for each turn."""
    start = now()
    for second in range(seconds):
        end = start + (second + 1) * SECOND
        # Reports of turns take a moment to arrive.
        time.sleep(max(0, end - now()) / SECOND + 0.3)
        marks = "".join(host.name * count(host.turns(bucket), end - SECOND, end)
                        for host in fleet.hosts)
        print(f"  {len(marks):3}/s  {marks}")


def show_answers(fleet: Fleet, bucket: str) -> None:
    answers = fleet.nginx.answers(bucket)
    print(f"\n  nginx served {answers['200']} and refused {answers['429']}.")


def main() -> None:
    print(f"Booting hosts {', '.join(NAMES)} in QEMU, with one Redis and one nginx.\n"
          f"nginx allows {RATE} requests a second. Each letter is a turn of that host.")
    limits = {"alone": NGINX_LIMIT, "api": NGINX_LIMIT}
    with Server() as store, boot(results_directory("hosts-demo"), [store.port], limits) as fleet:
        fleet.start_agents(store.url)

        print(f"\n1. Each host keeps to the limit by itself\n\n  $ leaky create alone {LIMIT}\n")
        fleet.shell(f"leaky create alone {LIMIT}")
        fleet.start_callers("alone")
        watch(fleet, "alone", 3)
        fleet.shell("leaky rm alone")
        show_answers(fleet, "alone")

        print(f"\n2. They share it\n\n  $ leaky create api {LIMIT} --shared\n"
              f"  $ LEAKY_STORE={store.url} leaky-share &\n")
        fleet.shell(f"leaky create api {LIMIT} --shared")
        fleet.start_callers("api")
        fleet.wait_for_turns("api")
        watch(fleet, "api", 5)
        fleet.hosts[-1].kill()
        print(f"         host {fleet.hosts[-1].name} is killed")
        watch(fleet, "api", 5)

        fleet.catch_up("api")
        show_answers(fleet, "api")
        early = fleet.rate_violations("api")
        print(f"  Of {len(fleet.turns('api'))} turns on all hosts, {len(early)} came too early.")
        failed = bool(early or fleet.nginx.answers("api")["429"])
    sys.exit(failed)


main()
