#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0
"""leaky-share with the real module and a real store: two buckets of one machine share a record."""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor

sys.path += [f"{os.environ['LEAKY_TESTS']}/../../../selftests/{name}" for name in ("lib", "share")]

import leaky  # noqa: E402
import promise  # noqa: E402
from python_ktap import command, create, expect_eq, raises, run_tests, take, until  # noqa: E402
from servers import Server  # noqa: E402

AGENT = [sys.executable, "-m", "leaky.share"]


@contextlib.contextmanager
def agent(*names):
    with subprocess.Popen([*AGENT, *names], stderr=log) as process:
        try:
            yield process
        finally:
            process.kill()


def said():
    log.seek(0)
    return log.read()


def turns_until_blocked(name, most, patience):
    bucket, times = leaky.Bucket(name), []
    with contextlib.suppress(leaky.TimedOut):
        while len(times) < most:
            take(bucket, timeout=patience)
            times.append(time.monotonic_ns())
    return times


def together(names, most, patience=8):
    with ThreadPoolExecutor() as pool:
        return list(pool.map(lambda name: turns_until_blocked(name, most, patience), names))


def test_one_agent_serves_buckets_as_they_come_and_go():
    options = "--rate 5/s --shared=pace"
    first = create(options)
    with raises(leaky.TimedOut, ""):
        take(leaky.Bucket(first), timeout=5)
    with agent():
        take(leaky.Bucket(first), timeout=60)
        second = create(options)
        take(leaky.Bucket(second), timeout=60)
        times = together([first, second], 10)
        expect_eq([10, 10], [len(each) for each in times])
        # These are the callers' own times, which may lag by their waking.
        expect_eq([], promise.check_rate([(each, 1) for each in sum(times, [])], 5, 10**9, 1,
                                         20 * 10**6))

        leaky.Bucket(first).hold(30)
        time.sleep(0.5)
        expect_eq([[]], together([second], 1, patience=29))
        take(leaky.Bucket(second), timeout=5)
        command("rm", first)
        command("rm", second)
        until(lambda: f"{second}: the bucket was removed" in said())


def test_an_agent_each_keeps_a_quota_through_a_kill_and_a_restart_of_the_store():
    names = [create("--quota 30/h --quota 900req/d --shared=quota") for _ in range(2)]
    with agent(names[0]) as first, agent(names[1]):
        expect_eq([5, 5], [len(each) for each in together(names, 5, patience=60)])
        server.client.save()
        with leaky.Bucket(names[0]).turn(cost=12) as turn:
            turn.cost = 8
        command("charge", names[1], "2")
        time.sleep(1)
        first.kill()
        server.kill()
        until(lambda: "cannot be reached" in said())
        time.sleep(0.4)  # The last credit expires.
        expect_eq([[], []], together(names, 1))
        expect_eq(1, said().count("cannot be reached"))

        server.start()
        expect_eq([[], []], together(names, 1))
        record, = json.loads(subprocess.check_output([*AGENT, "status", "--json", names[1]]))
        expect_eq(("recovering", 1), (record["state"], len(record["missing"])))
        with agent(names[0]):
            expect_eq(10, len(sum(together(names, 30, patience=20), [])))
            subprocess.run([*AGENT, "reset", names[0]], check=True)
            expect_eq(30, len(sum(together(names, 40), [])))


def test_a_calendar_resets_for_the_fleet():
    names = ["minute0", "minute1"]
    for name in names:
        command("create", name, "--quota", "4/min", "--resets", ":00 UTC", "--shared=minute")
    with agent(*names):
        offset = time.time_ns() - time.monotonic_ns()
        times = sum(together(names, 6, patience=200), [])
    expect_eq(12, len(times))
    expect_eq([], promise.check_calendar([(each + offset, 1) for each in times], 4, 60 * 10**9))


with Server() as server, tempfile.TemporaryDirectory() as state:
    log = open(f"{state}/log", "a+")
    os.environ.update(LEAKY_STORE=f"unix://{server.socket}", STATE_DIRECTORY=state)
    run_tests(globals())
