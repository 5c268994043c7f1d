#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0
"""The Python binding. It is one program because Python is slow to start in a guest."""

import asyncio
import errno
import math
import multiprocessing
import os
import pickle
import signal
import struct
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import leaky

sys.path.append(f"{os.environ['LEAKY_TESTS']}/../../../selftests/lib")

from python_ktap import (command, create, expect_eq, expect_within, raises,  # noqa: E402
                         run_tests, until)

FREE = "--rate 1000000/s --burst 1000000"
fork = multiprocessing.get_context("fork")


def bucket_with(options, **arguments):
    return leaky.Bucket(create(options), **arguments)


def take(bucket, *cost, **terms):
    with bucket.turn(*cost, **terms) as turn:
        return turn


async def take_async(bucket, *cost, **terms):
    async with bucket.turn(*cost, **terms) as turn:
        return turn


def load(bucket):
    info = bucket.info()
    return info.waiting, info.active


def now():
    return time.clock_gettime(time.CLOCK_BOOTTIME)


def expect_pace(period, moments):
    """No gap is short, and no turn was left unused."""
    moments = sorted(moments)
    for earlier, later in zip(moments, moments[1:]):
        expect_within(period - 0.001, period + 0.001, later - earlier)


def in_loop(test):
    return lambda: asyncio.run(test())


async def start(coroutine):
    task = asyncio.create_task(coroutine)
    await asyncio.sleep(0)
    return task


async def cancel(task):
    task.cancel()
    with raises(asyncio.CancelledError, ""):
        await task


def test_true_cost_replaces_the_estimate():
    bucket = bucket_with("--quota 1000/h")
    for estimate, true, used in (100, None, 100), (500, 20, 120), (5, 80, 200), (700, 0, 200):
        with bucket.turn(cost=estimate, timeout=5) as turn:
            expect_eq((estimate, (0, 1)), (turn.cost, load(bucket)))
            if true is not None:
                turn.cost = true
        expect_eq((used, (0, 0)), (bucket.info().limits[0].used, load(bucket)))
    with raises(RuntimeError, "has ended"):
        turn.cost = 1


def test_an_exception_ends_the_lease_and_keeps_its_cost():
    bucket = bucket_with("--quota 1000/h")
    with raises(KeyError, "mine"), bucket.turn(7):
        raise KeyError("mine")
    expect_eq((7, (0, 0)), (bucket.info().limits[0].used, load(bucket)))


def test_too_large_a_true_cost_is_reported_and_ends_the_lease():
    bucket = bucket_with("--rate 10/s --max-stall 1s")
    with raises(leaky.OutOfRange, "max-stall"), bucket.turn(2) as turn:
        turn.cost = 1000
    expect_eq((2, (0, 0)), (bucket.info().counters["cost"], load(bucket)))


def test_a_revoked_lease_ends_quietly():
    bucket = bucket_with(FREE)
    with bucket.turn():
        command("reset", bucket.name)
    expect_eq(1, bucket.info().counters["revoked"])


def test_decorators_take_a_turn_for_each_call():
    bucket = bucket_with("--rate 10/s")

    @bucket.turn()
    def plain(a, *, b):
        """Its own words."""
        return a, b, load(bucket), now()

    @bucket.turn()
    async def coroutine(a, *, b):
        await asyncio.sleep(0)
        return a, b, load(bucket), now()

    async def twice():
        return [await coroutine(1, b=2), await coroutine(1, b=2)]

    calls = [plain(1, b=2), plain(1, b=2), *asyncio.run(twice())]
    expect_eq([(1, 2, (0, 1))] * 4, [call[:3] for call in calls])
    expect_pace(0.1, [call[3] for call in calls])
    expect_eq(("plain", "Its own words."), (plain.__name__, plain.__doc__))
    assert asyncio.iscoroutinefunction(coroutine)
    with raises(TypeError, "generator"):
        bucket.turn()(lambda: (yield))


def test_a_context_serves_once():
    bucket = bucket_with(FREE)
    context = bucket.turn()
    with context:
        with raises(RuntimeError, "anew"), context:
            pass
        expect_eq((0, 1), load(bucket))


def check_refusals(ask):
    bucket = bucket_with("--rate 1/s --quota 50/h --capacity 1", wait_for_room=False)
    first = take(bucket).granted

    def refused(kind, code, **terms):
        with raises(kind, bucket.name) as caught:
            ask(bucket, **terms)
        error = pickle.loads(pickle.dumps(caught.exception))
        expect_eq((kind, code), (type(error), error.errno))
        return error

    def expect_hint(moment, error):
        expect_within(moment, moment + 0.01, now() + error.retry_after)
        assert not error.retry_unknown

    expect_hint(first + 1, refused(leaky.NotFree, errno.EAGAIN, timeout=0))
    late = refused(leaky.TooLate, errno.ETIME, timeout=0.25, fail_fast=True)
    expect_hint(first + 0.75, late)
    began = now()
    assert isinstance(refused(leaky.TimedOut, errno.ETIMEDOUT, timeout=0.1), TimeoutError)
    expect_within(0.1, 0.11, now() - began)
    refused(leaky.OutOfRange, errno.ERANGE, cost=51)
    with ThreadPoolExecutor() as pool:
        waiter = pool.submit(ask, bucket)
        until(lambda: load(bucket) == (1, 0))
        expect_hint(first + 1, refused(leaky.Full, errno.EBUSY))
        command("rm", bucket.name)
        expect_eq(leaky.Removed, type(waiter.exception()))
    refused(leaky.Removed, errno.ENODEV)


def test_each_result_has_its_exception():
    check_refusals(take)


def test_each_result_has_its_exception_in_a_task():
    check_refusals(lambda bucket, **terms: asyncio.run(take_async(bucket, **terms)))


def test_a_hint_behind_a_lease_is_unknown():
    bucket = bucket_with(f"{FREE} --max-active 1")
    with bucket.turn(), raises(leaky.NotFree, "") as caught:
        take(bucket, timeout=0)
    assert caught.exception.retry_unknown


def test_bad_values_never_reach_the_bucket():
    bucket = bucket_with(FREE)
    for kind, cost in [(ValueError, -1), (ValueError, 2**32), (ValueError, 2**32 + 1),
                       (TypeError, math.nan), (TypeError, 1.5), (TypeError, "1"),
                       (TypeError, None)]:
        raises(kind, "cost must", bucket.turn, cost)
        raises(kind, "cost must", bucket.do, cost=cost)
        with bucket.turn() as turn, raises(kind, "cost must"):
            turn.cost = cost
    for kind, seconds in [(ValueError, -1e-12), (ValueError, math.nan), (ValueError, -math.inf),
                          (ValueError, 2**64 / 1e9), (ValueError, 10**400), (TypeError, "1")]:
        raises(kind, "timeout must", bucket.turn, timeout=seconds)
        raises(kind, "hold must", bucket.hold, seconds)
    raises(ValueError, "hold must", bucket.hold, math.inf)
    raises(ValueError, "cost must", bucket.turn, 0)
    raises(ValueError, "priority must", bucket.turn, priority=1)
    raises(ValueError, "payload must", bucket.do, bytes(4097))
    raises(TypeError, "bytes-like", bucket.do, "text")
    raises(TypeError, "bytes-like", bucket.do, 5)
    info = bucket.info()
    expect_eq((7, 7, None), (info.counters["submitted"], info.counters["cost"], info.blocked_by))


def test_the_largest_values_pass_whole():
    bucket = bucket_with("--quota 100G/h")
    for timeout in math.inf, 2**63 // 10**9, 9e9:
        bucket.hold(0.1)
        expect_within(0.09, 0.11, take(bucket, 2**32 - 1, timeout=timeout).waited)
    expect_eq(3 * (2**32 - 1), bucket.info().counters["cost"])


def test_opening_says_what_is_wrong():
    create(FREE)
    raises(FileNotFoundError, "no such bucket", leaky.Bucket, "typo")
    assert not os.path.exists("/dev/leaky.d/typo")
    for name in "", "../leaky", "default\0x", "d\udcffefault", "é", "x" * 32:
        raises(ValueError, "a bucket's name", leaky.Bucket, name)
    raises(TypeError, "name must", leaky.Bucket, b"default")
    os.seteuid(1000)
    try:
        raises(PermissionError, "mode and group", leaky.Bucket)
    finally:
        os.seteuid(0)


def test_closing_lets_a_lease_finish_and_then_frees_the_file():
    name = create(FREE)

    def files():
        return [fd for fd in os.scandir("/proc/self/fd") if os.path.realpath(fd).endswith(name)]

    with leaky.Bucket(name) as bucket, bucket.turn() as turn:
        bucket.close()
        raises(ValueError, "closed", take, bucket)
        expect_eq((1, (0, 1)), (len(files()), load(leaky.Bucket(name))))
    expect_eq(([], 1), (files(), turn.cost))


def test_hold_and_info():
    bucket = bucket_with("--rate 3req/s --burst 2 --quota 90/min --capacity 7 --per-client 6 "
                         "--max-active 5 --max-stall 1h")
    take(bucket, 4)
    bucket.hold(30)
    raises(leaky.OutOfRange, "max-stall", bucket.hold, 3601)
    info = bucket.info()
    expect_eq((bucket.name, True, "", 7, 6, 5, "hold", False),
              (info.name, info.gate, info.handler, info.capacity, info.per_client,
               info.max_active, info.blocked_by, info.expected_unknown))
    expect_eq((leaky.Limit(kind="rate", amount=3, window=1, burst=2, counts_requests=True, used=1),
               leaky.Limit(kind="quota", amount=90, window=60, burst=0, counts_requests=False,
                           used=4)), info.limits)
    expect_eq({"submitted": 1, "served": 1, "turns": 1, "cost": 4},
              {name: count for name, count in info.counters.items() if count})
    expect_within(29.99, 30, info.blocked_for)
    expect_within(29.99, 30, info.expected_wait)
    expect_within(29.99, 30, take(bucket).waited)


@in_loop
async def test_replies_reach_their_callers():
    bucket = leaky.Bucket()
    payloads = [b"", b"a\0b", bytearray(b"odd"), memoryview(bytes(range(256)) * 16)] * 2
    replies = [bucket.do(payload) for payload in payloads]
    replies += await asyncio.gather(*map(bucket.do_async, payloads))
    expect_eq([(payload, 0) for payload in payloads * 2],
              [(reply.data, reply.status) for reply in replies])
    expect_pace(0.1, [reply.granted for reply in replies])
    raises(leaky.Error, "wrong kind of bucket", take, bucket)


def test_a_handlers_status_is_not_a_result():
    subprocess.run(["insmod", f"{os.environ['LEAKY_MODULES']}/leaky_driver.ko"], check=True)
    bucket = leaky.Bucket("driver")
    expect_eq(-errno.ETIMEDOUT, bucket.do(struct.pack("Ii", 0, -errno.ETIMEDOUT)).status)
    raises(leaky.Abandoned, "handler ran", bucket.do, struct.pack("Ii", 900, 0), timeout=0.3)


def test_ctrl_c_gives_back_the_place():
    bucket = bucket_with(FREE)
    bucket.hold(60)
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, 0.5)
    began = now()
    raises(KeyboardInterrupt, "", take, bucket)
    expect_within(0.49, 0.51, now() - began)
    expect_eq((0, 0), load(bucket))


def test_other_signals_keep_the_place_and_the_deadline():
    bucket = bucket_with("--rate 1/s")
    first = take(bucket).granted
    rings = []
    signal.signal(signal.SIGALRM, lambda *_: rings.append(now()))
    signal.setitimer(signal.ITIMER_REAL, 0.07, 0.07)
    try:
        raises(leaky.TimedOut, "", take, bucket, timeout=0.3)
        expect_within(0.3, 0.32, now() - first)
        expect_within(0.68, 0.7, take(bucket).waited)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
    expect_eq(14, len(rings))


def test_threads_beyond_capacity_keep_the_pace():
    bucket = bucket_with("--rate 20/s --capacity 2")
    with ThreadPoolExecutor(12) as pool:
        expect_pace(0.05, pool.map(lambda _: take(bucket).granted, range(36)))
    expect_within(1, 3 * 36, bucket.info().counters["full"])


def granted(bucket):
    return take(bucket).granted


def test_processes_share_the_pace():
    bucket = bucket_with("--rate 5/s --capacity 2")
    with fork.Pool(3) as pool:
        expect_pace(0.2, pool.map(granted, [bucket] * 9, chunksize=1))


def test_a_child_does_not_end_its_parents_lease():
    bucket = bucket_with(FREE)
    with bucket.turn():
        if pid := os.fork():
            expect_eq((pid, 0), os.waitpid(pid, 0))
            expect_eq((0, 1), load(bucket))
    if not pid:
        os._exit(0)
    expect_eq((0, 0), load(bucket))


def test_a_child_does_not_keep_its_dead_parents_place_or_lease():
    bucket = bucket_with(f"{FREE} --max-active 1")
    ours, theirs = fork.Pipe()

    async def parent():
        async with bucket.turn():
            await start(take_async(bucket))
            if os.fork():
                signal.pause()
            theirs.send("forked")
            theirs.send(take(bucket, timeout=theirs.recv()).cost)
            os._exit(0)

    process = fork.Process(target=lambda: asyncio.run(parent()))
    process.start()
    theirs.close()
    expect_eq(("forked", (1, 1)), (ours.recv(), load(bucket)))
    process.kill()
    process.join()
    expect_eq((0, 0), load(bucket))
    ours.send(1)
    expect_eq(1, ours.recv())


@in_loop
async def test_cancelling_gives_back_the_place_or_the_lease():
    bucket = bucket_with("--quota 100/h --max-active 1 --capacity 1")

    async def work():
        async with bucket.turn(10):
            await asyncio.Event().wait()

    active, waiting, outside, last = [await start(work()) for _ in range(4)]
    await cancel(outside)
    expect_eq((1, 1), load(bucket))
    await cancel(waiting)
    await asyncio.sleep(0.001)
    expect_eq((1, (1, 1)), (bucket.info().counters["cancelled"], load(bucket)))
    # The end of the first lease grants the last, whose task never gets to use it.
    active.cancel()
    await cancel(last)
    info = bucket.info()
    expect_eq((2, 10, (0, 0)), (info.counters["turns"], info.limits[0].used, load(bucket)))


@in_loop
async def test_gather_waits_for_room_in_order():
    bucket = bucket_with("--rate 50/s --capacity 4")
    turns = await asyncio.gather(*(take_async(bucket) for _ in range(60)))
    moments = [turn.granted for turn in turns]
    expect_eq(sorted(moments), moments)
    expect_pace(0.02, moments)
    expect_within(1, 3 * 60, bucket.info().counters["full"])


@in_loop
async def test_high_priority_gets_the_next_room():
    bucket = bucket_with("--rate 10/s --capacity 2")
    crowd = asyncio.gather(*(take_async(bucket, priority="low") for _ in range(10)))
    await asyncio.sleep(0.05)
    urgent = await take_async(bucket, priority="high")
    expect_eq(2, sum(turn.granted < urgent.granted for turn in await crowd))


@in_loop
async def test_a_crowd_finds_room_that_another_client_makes_without_spinning():
    other = bucket_with(f"{FREE} --max-active 1 --capacity 1")
    bucket = leaky.Bucket(other.name)
    with other.turn():
        ahead = await start(take_async(other))
        crowd = asyncio.gather(*(take_async(bucket) for _ in range(20)))
        await asyncio.sleep(3)
        expect_within(1, 40, bucket.info().counters["full"])
    expect_within(0, 0.11, (await crowd)[0].granted - (await ahead).granted)


@in_loop
async def test_waiting_for_room_ends_with_the_timeout_or_the_bucket():
    bucket = bucket_with(f"{FREE} --capacity 1")
    bucket.hold(60)
    crowd = asyncio.gather(*(take_async(bucket) for _ in range(6)), return_exceptions=True)
    await asyncio.sleep(0)
    began = now()
    with raises(leaky.TimedOut, ""):
        await take_async(bucket, timeout=0.2)
    raises(leaky.TimedOut, "", take, bucket, timeout=0.2)
    expect_within(0.4, 0.42, now() - began)
    raises(leaky.Full, "", take, bucket, timeout=100, fail_fast=True)
    command("rm", bucket.name)
    expect_eq([leaky.Removed] * 6, [type(error) for error in await crowd])


def test_event_loops_in_threads_share_a_bucket():
    bucket = bucket_with("--rate 20/s --capacity 6")
    together = threading.Barrier(3)

    async def several():
        together.wait()
        return await asyncio.gather(*(take_async(bucket) for _ in range(6)))

    with ThreadPoolExecutor(3) as pool:
        runs = [pool.submit(asyncio.run, several()) for _ in range(3)]
        expect_pace(0.05, [turn.granted for run in runs for turn in run.result()])


run_tests(globals())
