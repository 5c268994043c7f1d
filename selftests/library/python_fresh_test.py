#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0
"""Turns that come while their Python callers cannot run."""

import asyncio
import ctypes
import errno
import gc
import os
import signal
import struct
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import leaky

sys.path.append(f"{os.environ['LEAKY_TESTS']}/../../../selftests/scripts")

from python_ktap import (bucket_with, expect_eq, expect_within, in_loop, load, now,  # noqa: E402
                         raises, run_tests, take, take_async)

# A full collection takes milliseconds, which would make whichever task it hit late.
gc.disable()

LIMITS = "--rate 10/s --quota 1000/h --quota 1000req/d"
KEY_LIMITS = "--key-rate 10/s --key-quota 1000/h --key-quota 1000req/d"


def keep_the_gil(seconds):
    ctypes.PyDLL(None).usleep(round(seconds * 1e6))


def stop_the_process(seconds):
    """A timer continues it, since starting a program to do that would make the stall longer."""
    libc, timer, by_signal = ctypes.CDLL(None), ctypes.c_void_p(), 0
    event = struct.pack("Pii", 0, signal.SIGCONT, by_signal).ljust(64, b"\0")
    expect_eq(0, libc.timer_create(time.CLOCK_BOOTTIME, event, ctypes.byref(timer)))
    expect_eq(0, libc.timer_settime(timer, 0, struct.pack("4l", 0, 0, seconds, 0), None))
    signal.raise_signal(signal.SIGSTOP)


def expect_charged(count, limits):
    expect_eq([count, count], [limit.used for limit in limits if limit.kind == "quota"])


def expect_no_clump(bucket, starts, key=None):
    """starts has the moment at which each caller started, oldest caller first.

    Three started before a stall of 2 s, through which twenty more had their turns.
    """
    info = bucket.info()
    expect_eq((19, (0, 0)), (info.counters["given_back"], load(bucket)))
    expect_charged(len(starts), bucket.key_info(key).limits if key else info.limits)
    moments = sorted(starts)
    for most, span in (2, 0.09), (12, 1):
        expect_within(span, 9, min(b - a for a, b in zip(moments, moments[most:])))
    # The last of those turns is still fresh, so its caller starts at once.
    expect_eq([0, 1, 2, 22, *range(3, 22), *range(23, len(starts))],
              sorted(range(len(starts)), key=starts.__getitem__))
    expect_within(0, len(starts) / 10 + 1.81, moments[-1] - moments[0])


async def check_tasks(bucket, ask, stall, key=None):
    async def work():
        await ask(bucket, key=key)
        return now()

    bucket.hold(0.1)
    asyncio.get_running_loop().call_later(0.35, stall, 2)
    expect_no_clump(bucket, await asyncio.gather(*(work() for _ in range(35))), key)


@in_loop
async def test_tasks_of_a_blocked_loop_do_not_start_together():
    await check_tasks(bucket_with(LIMITS), take_async, time.sleep)


@in_loop
async def test_nor_do_those_of_a_stopped_process_with_a_key_and_a_decorator():
    await check_tasks(bucket_with(KEY_LIMITS), lambda bucket, key: bucket.turn(key=key)(
        asyncio.sleep)(0), stop_the_process, "a")


@in_loop
async def test_nor_do_those_that_want_no_lease():
    await check_tasks(bucket_with(LIMITS), leaky.Bucket.do_async, time.sleep)


def check_blocking_calls(spawn, stall):
    """spawn starts a function, and returns one that waits for its result."""
    bucket = bucket_with(LIMITS)

    def work(ask):
        ask(bucket)
        return now()

    bucket.hold(1)
    stall_at = now() + 1.25
    results = []
    for ask in [take, leaky.Bucket.do] * 15:
        results.append(spawn(work, ask))
        time.sleep(0.005)
    time.sleep(stall_at - now())
    stall(2)
    expect_no_clump(bucket, [result() for result in results])


def test_nor_do_threads_behind_the_gil():
    with ThreadPoolExecutor(30) as pool:
        check_blocking_calls(lambda *call: pool.submit(*call).result, keep_the_gil)


@in_loop
async def test_a_turn_is_kept_for_as_long_as_its_limits_say():
    for options, stall, given_back in [("--rate 1/min", 5, 0), ("--rate 1/min", 31, 1),
                                       ("--quota 1/h", 35, 0), ("--quota 1/h", 37, 1),
                                       ("--max-active 1", 3600, 0)]:
        bucket = bucket_with(options)
        bucket.hold(0.1)
        asyncio.get_running_loop().call_soon(time.sleep, stall)
        await take_async(bucket)
        counters = bucket.info().counters
        expect_eq((given_back, given_back + 1), (counters["given_back"], counters["turns"]))


@in_loop
async def test_a_request_that_asks_again_keeps_its_deadline():
    bucket = bucket_with(LIMITS)
    for stall, ends in (0.5, 1), (2, 2):
        bucket.hold(0.1)
        began = now()
        asyncio.get_running_loop().call_soon(lambda: (time.sleep(stall), bucket.hold(0.9)))
        with raises(leaky.TimedOut, ""):
            await take_async(bucket, timeout=1)
        expect_within(ends, ends + 0.01, now() - began)
        await asyncio.sleep(1)
    expect_eq(2, bucket.info().counters["given_back"])
    expect_charged(0, bucket.info().limits)


def test_a_try_whose_turn_went_stale_tries_again():
    def try_with_a_stall(options):
        def stall_once(frame, event, _):
            if frame.f_code.co_name == "accept":
                sys.settrace(None)
                time.sleep(0.7)

        sys.settrace(stall_once)
        return take(bucket_with(options), timeout=0)

    expect_within(-0.001, 0, try_with_a_stall("--rate 2/s").granted - now())
    raises(leaky.NotFree, "", try_with_a_stall, "--rate 1/s")


async def beside_slices(seconds, *coroutines):
    """Runs them in a loop that never looks up for less than that long."""
    tasks = asyncio.gather(*coroutines)
    for _ in range(1000):
        await asyncio.sleep(0)
        if tasks.done():
            break
        time.sleep(seconds)
    return tasks.result()


@in_loop
async def test_a_loop_that_is_always_slow_finishes_and_pays_only_for_turns_that_it_used():
    bucket = bucket_with("--rate 100/s --quota 1000/h --quota 1000req/d")
    await beside_slices(0.15, *(take_async(bucket) for _ in range(25)))
    info = bucket.info()
    expect_within(25, 1000, info.counters["given_back"])
    expect_charged(25, info.limits)


@in_loop
async def test_after_three_one_request_at_a_time_keeps_a_stale_turn():
    bucket = bucket_with("--rate 10/s")

    async def work():
        async with bucket.turn():
            return now(), bucket.info().counters["given_back"]

    bucket.hold(0.1)
    loop = asyncio.get_running_loop()
    tasks = asyncio.gather(*(work() for _ in range(3)))

    def block():
        time.sleep(1)
        # Without a hold, the first to ask again would find its turn free, and so fresh.
        bucket.hold(0.1)
        if not tasks.done():
            loop.call_later(0.05, block)

    loop.call_soon(block)
    starts, given_back = zip(*await tasks)
    expect_eq((9, 11, 12), given_back)
    expect_within(1, 9, min(b - a for a, b in zip(starts, starts[1:])))


def test_do_does_not_evade_a_cap_on_leases():
    for options, key in ("--max-active 1", None), ("--gap 1ms", None), ("--key-max-active 1", "a"):
        with raises(leaky.Error, "wrong kind") as caught:
            bucket_with(options).do(key=key)
        expect_eq(errno.EINVAL, caught.exception.errno)


def test_nor_do_greenlets_start_together():
    """It comes last, since patching cannot be undone."""
    import gevent.monkey
    gevent.monkey.patch_time()
    check_blocking_calls(lambda *call: gevent.spawn(*call).get, keep_the_gil)


run_tests(globals())
