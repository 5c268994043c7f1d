#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0
"""The Python binding with leases that end or never would, calendars, charges and closed buckets."""

import asyncio
import fcntl
import functools
import os
import sys
import time
import unittest
from collections.abc import Awaitable
from concurrent.futures import ThreadPoolExecutor

import trio

import leaky
import leaky.testing

sys.path.append(f"{os.environ['LEAKY_TESTS']}/../../../selftests/scripts")

from python_ktap import (FREE, command, create, expect_eq, expect_within, load,  # noqa: E402
                         raises, run_tests, take, take_async, until)

LEAKY_IOC_CLOSE = 0xBF13

logs = functools.partial(unittest.TestCase().assertLogs, "leaky")
no_logs = functools.partial(unittest.TestCase().assertNoLogs, "leaky")


def used(bucket):
    return [limit.used for limit in bucket.info().limits]


def outlast_lease(bucket):
    until(lambda: load(bucket) == (0, 0))


def test_a_lease_that_lasts_too_long_is_told_and_charged():
    bucket = leaky.Bucket("brief", quota="100/h", max_active=1, max_lease=0.25, max_stall="1min")
    with logs() as seen, bucket.turn(10) as turn:
        outlast_lease(bucket)
        turn.cost = 30
    assert "max-lease is 0.25 s" in seen.output[0], seen.output
    info = bucket.info()
    expect_eq((True, [30], 0.25, 1), (turn.revoked, used(bucket), info.max_lease, info.expired))

    with logs(), raises(leaky.OutOfRange, "charged"), bucket.turn() as turn:
        outlast_lease(bucket)
        turn.cost = 1000
    expect_eq((True, [1030]), (turn.revoked, used(bucket)))
    command("reset", "brief")

    @bucket.turn()
    async def slow():
        outlast_lease(bucket)
        return "result"

    with logs():
        expect_eq("result", asyncio.run(slow()))
    command(*"set brief --max-lease 1h".split())
    with no_logs():
        expect_eq(False, take(bucket).revoked)


def test_a_reset_or_a_removal_is_told_by_the_turn_alone():
    bucket = leaky.Bucket(create(FREE))
    for words in "reset", "rm":
        with no_logs(), bucket.turn() as turn:
            command(words, bucket.name)
        expect_eq(True, turn.revoked)


def test_charge_records_use_that_took_no_turn():
    bucket = leaky.Bucket(create("--quota 100/h --quota 9req/d --key-quota 50/h --max-stall 1min"))
    bucket.charge(20)
    bucket.charge(30, requests=2, key="a")
    bucket.charge(0, requests=1)
    raises(ValueError, "cost must", bucket.charge, -1)
    raises(ValueError, "requests must", bucket.charge, 1, requests=2**32)
    raises(leaky.NotFree, "", take, bucket, 21, key="a", timeout=0)
    expect_eq(([50, 3], 30), (used(bucket), bucket.key_info("a").limits[0].used))


def test_the_stand_in_revokes_and_records_charges():
    bucket = leaky.testing.Bucket()
    before = take(bucket)
    with bucket.turn() as turn:
        bucket.revoke()
        expect_eq((False, 0), (turn.revoked, bucket.info().active))
    expect_eq([False, True, False], [before.revoked, turn.revoked, take(bucket).revoked])
    expect_eq([False, True, False], [record.revoked for record in bucket.turns])
    bucket.charge(5), bucket.charge(6, requests=1, key=b"a")
    expect_eq([(5, 0, None), (6, 1, "a")], bucket.charges)


def test_a_closed_bucket_says_so():
    bucket = leaky.Bucket(create(FREE))
    with open(f"/dev/leaky.d/{bucket.name}", "wb") as node:
        fcntl.ioctl(node, LEAKY_IOC_CLOSE)
    expect_eq(("closed", "closed"), (bucket.info().blocker, bucket.info().blocked_by))
    raises(leaky.NotFree, "", take, bucket, timeout=0)


def test_each_calendar_and_burst_goes_with_its_limit():
    midnight, noon = "00:00 UTC", "12:00 UTC"
    for number, (settings, of_bucket, of_keys) in enumerate([
            (dict(resets=midnight, quota="5/d"), [midnight], []),
            (dict(quota=["5/d", "9/h"], resets=[midnight, None]), [midnight, ""], []),
            (dict(quota="5/d", resets=noon, key_quota="2/d"), [noon], [""]),
            (dict(quota="5/d", key_quota="2/d", resets=noon), [""], [noon]),
            (dict(quota="5/d", key_quota="2/d", resets=noon, key_resets=midnight),
             [noon], [midnight])]):
        leaky.Bucket(f"daily{number}", **settings)
        info = leaky.Bucket(f"daily{number}", **settings).info()
        expect_eq((of_bucket, of_keys), ([limit.resets for limit in info.limits],
                                         [limit.resets for limit in info.key_limits]))
    limits = leaky.Bucket("bursts", burst=[2, 30], rate=["10/s", "100/min"]).info().limits
    expect_eq({10: 2, 100: 30}, {limit.amount: limit.burst for limit in limits})
    for words, settings in [("one value for each", dict(quota=["5/d", "9/h"], resets=midnight)),
                            ("needs a quota", dict(rate="1/s", resets=midnight)),
                            ("Nowhere", dict(quota="5/d", resets="00:00 Nowhere/Land"))]:
        raises(ValueError, words, leaky.Bucket, "bad", **settings)


def test_info_says_when_room_comes_back():
    bucket = leaky.Bucket("refills", rate="1/s", quota=["5/d", "9/h"], resets=["00:00 UTC", None])
    expect_eq(None, bucket.info().limits[2].refill_in)
    take(bucket)
    before, (rate, daily, hourly), after = time.time(), bucket.info().limits, time.time()
    midnight = round((after + daily.refill_in) / 86400) * 86400
    expect_within(midnight - after - 0.01, midnight - before + 0.01, daily.refill_in)
    expect_within(0, 86400, daily.refill_in)
    expect_within(3500, 3700, hourly.refill_in)
    expect_eq(None, rate.refill_in)


def test_a_wrapper_that_returns_a_plain_value_still_does_in_a_loop():
    bucket = leaky.Bucket(create(FREE))

    async def coroutine():
        return load(bucket)

    def annotated() -> Awaitable[int]:
        return coroutine()

    async def main(function):
        @functools.wraps(function)
        def in_thread():
            with ThreadPoolExecutor() as pool:
                return pool.submit(asyncio.run, function()).result()

        for paced in map(bucket.turn(), [in_thread, functools.partial(in_thread)]):
            expect_eq([(0, 1)] * 2, [paced(), paced()])

    asyncio.run(main(coroutine)), asyncio.run(main(annotated))


def test_under_trio_only_blocking_calls_work_and_the_rest_say_why():
    bucket = leaky.Bucket(create(FREE))

    async def main():
        for ask in (lambda: take_async(bucket), bucket.do_async,
                    lambda: bucket.turn()(trio.sleep)(0)):
            with raises(RuntimeError, "supports only asyncio"):
                await ask()
        await trio.to_thread.run_sync(take, bucket)

    async def host():
        loop = asyncio.get_running_loop()
        done = loop.create_future()
        trio.lowlevel.start_guest_run(main, run_sync_soon_threadsafe=loop.call_soon_threadsafe,
                                      done_callback=done.set_result)
        (await done).unwrap()

    trio.run(main)
    asyncio.run(host())
    expect_eq(2, bucket.info().counters["submitted"])


def test_a_call_that_may_hang_its_loop_says_so():
    async def main(bucket, key):
        unmarked = bucket.turn(timeout=0.05, key=key)(lambda: asyncio.sleep(0))
        async with bucket.turn(key=key):
            with logs() as seen:
                raises(leaky.TimedOut, "", unmarked)
            assert "async def" in seen.output[0], seen.output
            with no_logs():
                raises(leaky.NotFree, "", take, bucket, key=key, timeout=0)
                if key:
                    take(bucket, key="another")
        # A task that only waits will be given the lease, and cannot end it either.
        bucket.hold(3600)
        task = asyncio.create_task(take_async(bucket, key=key))
        await asyncio.sleep(0)
        with logs():
            raises(leaky.TimedOut, "", unmarked)
        command("resume", bucket.name)
        await task
        with no_logs(), leaky.Bucket(bucket.name).turn(key=key):
            raises(leaky.TimedOut, "", unmarked)

    for options, key in [("--max-active 1", None), ("--gap 1ms", None), ("--key-max-active 1", "a"),
                         ("--key-max-active 1 --key-by user", None)]:
        asyncio.run(main(leaky.Bucket(create(options)), key))


run_tests(globals())
