#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0
"""Random faults never break the promise, and the checker would see it if they did.

LEAKY_SEEDS is how many seeds there are for three hosts. A tenth as many have 10 hosts,
and a fiftieth 100. LEAKY_FIRST_SEED repeats a run or chooses others.
"""

import os
import random

import promise
from chaos import LIMITS, MIXED, Chaos
from python_ktap import expect_eq, run_tests
from servers import Server

SEEDS = int(os.environ.get("LEAKY_SEEDS", 10))
FIRST = int(os.environ.get("LEAKY_FIRST_SEED", 0))


def check_runs(count, hosts, seconds, *faults):
    """Each seed has a run with plain limits, and one with keys, leases or output."""
    turns = 0
    for seed in range(FIRST, FIRST + max(count, 1)):
        choice = seed + hosts
        for limits in (LIMITS[choice % len(LIMITS)], None), MIXED[choice % len(MIXED)]:
            result = Chaos(server, seed, hosts, *limits).run(seconds, *faults)
            assert not result.violations, f"seed {seed}, {limits}: {result.violations[:3]}"
            assert not result.stuck, f"seed {seed}, {limits}: hosts {result.stuck} never recovered"
            turns += result.turns
    print(f"# {2 * max(count, 1)} runs of {hosts} hosts, {turns} turns")
    assert turns > 100


def test_three_hosts():
    check_runs(SEEDS, 3, 120)


def test_ten_hosts():
    check_runs(SEEDS // 10, 10, 120)


def test_a_hundred_hosts():
    check_runs(SEEDS // 50, 100, 40)


def test_two_masters():
    check_runs(SEEDS, 3, 60, ["work", "two_masters", "change_network", "reboot"])


def test_the_checker_agrees_with_trying_every_pair():
    dice = random.Random(1)
    seen = set()
    for _ in range(500):
        turns = sorted((dice.randrange(200), dice.randint(1, 6)) for _ in range(8))
        amount, window, burst, slack = 3, 10, dice.randint(1, 12), dice.randint(0, 3)
        early = sum(any(
            (sum(cost for _, cost in turns[i:j]) + min(turns[j][1], burst) - burst) * window
            > (turns[j][0] - turns[i][0] + slack) * amount for i in range(j + 1))
            for j in range(len(turns)))
        over = sum(sum(cost for time, cost in turns[:j + 1] if time > turns[j][0] - 30) > 12
                   for j in range(len(turns)))
        expect_eq(early, len(promise.check_rate(turns, amount, window, burst, slack)))
        expect_eq(over, len(promise.check_quota(turns, 12, 30)))
        seen.add((bool(early), bool(over)))
    expect_eq(4, len(seen))


with Server() as server:
    run_tests(globals())
