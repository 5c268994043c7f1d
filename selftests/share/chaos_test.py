#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0
"""Random faults never break the promise, and the checker would see it if they did.

LEAKY_SEEDS is how many runs of three hosts there are. A tenth as many have 10 hosts, and
a fiftieth 100. LEAKY_FIRST_SEED repeats a run or chooses others.
"""

import os
import random

import promise
from chaos import Chaos
from fleet import Fleet, quota, rate
from leaky_share.store import SCRIPT
from python_ktap import expect_eq, run_tests
from servers import Server

SEEDS = int(os.environ.get("LEAKY_SEEDS", 9))
FIRST = int(os.environ.get("LEAKY_FIRST_SEED", 0))


def check_runs(count, hosts, seconds):
    turns = 0
    for seed in range(FIRST, FIRST + max(count, 1)):
        result = Chaos(server, seed, hosts).run(seconds)
        assert not result.violations, f"seed {seed}: {result.violations[:3]}"
        assert not result.stuck, f"seed {seed}: hosts {result.stuck} never recovered"
        turns += result.turns
    print(f"# {max(count, 1)} runs of {hosts} hosts, {turns} turns")
    assert turns > 100


def test_three_hosts():
    check_runs(SEEDS, 3, 120)


def test_ten_hosts():
    check_runs(SEEDS // 10, 10, 120)


def test_a_hundred_hosts():
    check_runs(SEEDS // 50, 100, 40)


def test_two_masters():
    for seed in range(FIRST, FIRST + SEEDS):
        result = Chaos(server, seed, 3).run(60, ["work", "two_masters", "change_network", "reboot"])
        expect_eq((seed, [], []), (seed, result.violations[:3], result.stuck))


def expect_caught(right, wrong, limit, *faults):
    expect_eq(1, SCRIPT.count(right))
    broken = SCRIPT.replace(right, wrong)
    assert any(Chaos(server, seed, 3, [limit], broken).run(60, ["work", *faults]).violations
               for seed in range(40))


def test_credit_that_outlives_its_grant_is_caught():
    expect_caught("life = LIFE,", "life = 50 * LIFE,", rate(20, burst=5), "stop", "kill")


def test_expired_credit_that_is_forgotten_is_caught():
    expect_caught("at.now then\n      charge(record.meters, at, host.credit)", "at.now then",
                  quota(60, 5), "cut_off")


def test_a_recovery_that_waits_for_nobody_is_caught():
    expect_caught("record.missing[other] = true", "", quota(60, 20), "lose_record", "kill")


def test_a_recovery_that_trusts_an_old_snapshot_is_caught():
    """An agent that keeps running sees an old copy by itself, so here each one restarts."""
    broken = SCRIPT.replace("(writer == server.id or renamed) and", "")
    for script in SCRIPT, broken:
        fleet = Fleet(server, 3, quota(60, 3600), script=script).settle()
        snapshot = fleet.store.snapshot()
        fleet.hosts[0].keep_busy()
        fleet.run(5)
        fleet.store.come_back(snapshot)
        fleet.hosts[0].kill_agent()
        fleet.hosts[1].start_agent()
        fleet.hosts[2].start_agent()
        fleet.hosts[1].keep_busy()
        fleet.run(10)
        expect_eq(script is broken, bool(fleet.violations()))


def test_a_master_that_misses_no_host_is_caught():
    expect_caught("names[name] = true", "", rate(20, burst=5), "two_masters")


def test_a_record_that_trusts_the_stores_clock_is_caught():
    expect_caught("math.max(0, confirmed - record.unix)", "math.max(0, unix - record.unix)",
                  quota(60, 20), "step_clock")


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
