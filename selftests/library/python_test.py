#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0
"""The Python binding. It is one program because Python is slow to start in a guest."""

import asyncio
import ctypes
import errno
import functools
import gc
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
import warnings
from collections.abc import Awaitable
from concurrent.futures import ThreadPoolExecutor

import leaky
import leaky.testing
from leaky import _abi
from leaky._library import library

sys.path.append(f"{os.environ['LEAKY_TESTS']}/../../../selftests/scripts")

from python_ktap import (FREE, bucket_with, command, create, expect_eq, expect_within,  # noqa: E402
                         in_loop, load, now, raises, run_tests, take, take_async, until)

# A full collection takes milliseconds, which would make whichever task it hit late.
gc.disable()
fork = multiprocessing.get_context("fork")


def expect_pace(period, moments):
    """No gap is short, and no turn was left unused."""
    moments = sorted(moments)
    for earlier, later in zip(moments, moments[1:]):
        expect_within(period - 0.001, period + 0.001, later - earlier)


async def start(coroutine):
    task = asyncio.create_task(coroutine)
    await asyncio.sleep(0)
    return task


async def cancel(task):
    task.cancel()
    with raises(asyncio.CancelledError, ""):
        await task


def test_opening_says_how_to_load_the_module():
    """It comes first, while no other case has a file open."""
    subprocess.run(["rmmod", "leaky"], check=True)
    try:
        raises(FileNotFoundError, "not loaded.*modprobe leaky", leaky.Bucket, "b")
        raises(FileNotFoundError, "not loaded.*modprobe leaky", leaky.Bucket, "b", rate="1/s")
    finally:
        subprocess.run(["insmod", f"{os.environ['LEAKY_MODULES']}/leaky.ko"], check=True)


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


def spend_in_a_turn(bucket, cost):
    with bucket.turn(10) as turn:
        turn.cost = cost


def test_too_large_a_true_cost_or_charge_takes_effect_and_is_reported():
    for spend in spend_in_a_turn, leaky.Bucket.charge:
        bucket = bucket_with("--quota 1000/week")
        raises(leaky.OutOfRange, "quota was charged all of it", spend, bucket, 1001)
        expect_eq((1001, (0, 0)), (bucket.info().limits[0].used, load(bucket)))
        expect_within(6.99 * 86400, 7.08 * 86400, bucket.info().blocked_for)

        bucket = bucket_with("--rate 10/min --quota 100k/d")
        raises(leaky.OutOfRange, "rate up to max-stall", spend, bucket, 20_000)
        expect_eq((20_000, (0, 0)), (bucket.info().limits[1].used, load(bucket)))
        expect_within(86399, 86400, bucket.info().blocked_for)


def test_too_long_a_hold_lasts_for_max_stall_and_is_reported():
    for delay, key in ("25h", None), (90_000, "a"), ("400d", None):
        bucket = bucket_with("--fair")
        raises(leaky.OutOfRange, "lasts only that long", bucket.hold, delay, key=key)
        expect_within(86399, 86400, (bucket.key_info(key) if key else bucket.info()).blocked_for)


def test_a_revoked_lease_ends_quietly():
    bucket = bucket_with(FREE)
    with bucket.turn() as turn:
        command("reset", bucket.name)
    expect_eq((1, True), (bucket.info().counters["revoked"], turn.revoked))


def test_decorators_take_a_turn_for_each_call():
    bucket = bucket_with("--rate 10/s")

    @bucket.turn()
    def plain(a, *, b):
        """Its own words."""
        return now(), a, b, load(bucket)

    @bucket.turn()
    async def coroutine(a, *, b):
        began = now()
        await asyncio.sleep(0)
        return began, a, b, load(bucket)

    async def twice():
        return [await coroutine(1, b=2), await coroutine(1, b=2)]

    calls = [plain(1, b=2), plain(1, b=2), *asyncio.run(twice())]
    expect_eq([(1, 2, (0, 1))] * 4, [call[1:] for call in calls])
    expect_pace(0.1, [call[0] for call in calls])
    expect_eq(("plain", "Its own words."), (plain.__name__, plain.__doc__))
    assert asyncio.iscoroutinefunction(coroutine)
    with raises(TypeError, "generator"):
        bucket.turn()(lambda: (yield))


class Work:
    """An async body, and the callables that lead to it. It records each start."""

    def __init__(self, options="--rate 10/s --max-active 1"):
        self.bucket = bucket_with(options)
        self.starts = []

    async def __call__(self, n):
        self.starts.append(now())
        await asyncio.sleep(0.01)
        expect_eq(1, self.bucket.info().active)
        return n

    def plain(self, n):
        return self(n)

    def annotated(self, n) -> Awaitable[int]:
        return self(n)

    def annotated_in_text(self, n) -> "Awaitable[int]":
        return self(n)

    def wrapper(self):
        return functools.wraps(self.__call__)(lambda n: self(n))

    def task(self, n):
        return asyncio.create_task(self(n))

    def context(self, n):
        return Entered(self(n))

    async def check(self, function, count):
        paced = self.bucket.turn()(function)
        began = now()
        calls = [paced(n) for n in range(count)]
        expect_within(0, 0.005, now() - began)
        expect_eq(list(range(count)), await asyncio.gather(*calls))
        expect_pace(0.1, self.starts[-count:])
        await asyncio.sleep(0)
        expect_eq((len(self.starts), (0, 0)),
                  (self.bucket.info().counters["turns"], load(self.bucket)))


class Entered:
    """It can be awaited or entered, as the result of aiohttp's get() can."""

    def __init__(self, coroutine):
        self.coroutine = coroutine

    def __await__(self):
        return self.coroutine.__await__()

    async def __aenter__(self):
        return await self

    async def __aexit__(self, kind, *_):
        return kind is KeyError


@in_loop
async def test_the_decorator_paces_whatever_returns_an_awaitable():
    """A first call keeps its turn only if it is awaited within a millisecond.

    So the calls are few, and the kernel has time to clean up after "leaky create".
    """
    work = Work()
    for function in (work.plain, work.wrapper(), functools.partial(work.plain), work.task,
                     work.context):
        await asyncio.sleep(0.5)
        await work.check(function, 3)


@in_loop
async def test_a_callable_that_shows_it_is_async_never_blocks_the_loop():
    """No turn is free for its first call."""
    work = Work()
    for function in (work, functools.partial(work), functools.partial(work.__call__),
                     work.annotated, work.annotated_in_text):
        work.bucket.hold(0.5)
        await work.check(function, 2)


@in_loop
async def test_a_paced_result_can_still_be_entered_or_left_to_run():
    work = Work()
    context, task = map(work.bucket.turn(), [work.context, work.task])
    for n in range(2):
        async with context(n) as value:
            expect_eq((n, (0, 1)), (value, load(work.bucket)))
            raise KeyError
    task(0), task(1)
    await asyncio.sleep(0.2)
    expect_pace(0.1, work.starts)
    expect_eq((4, (0, 0)), (len(work.starts), load(work.bucket)))


@in_loop
async def test_an_awaitable_that_is_awaited_late_takes_a_new_turn():
    work = Work()
    paced = work.bucket.turn()(work.plain)
    first, second = paced(0), paced(1)
    expect_eq([1, 0], [await second, await first])

    await asyncio.sleep(0.1)
    paced = work.bucket.turn()(work.plain)
    first = paced(0)
    time.sleep(1)
    await asyncio.gather(first, paced(1))
    expect_pace(0.1, work.starts[:2])
    expect_pace(0.1, work.starts[2:])


def test_a_plain_result_is_returned_as_it_is_in_a_loop_or_out():
    work = Work()
    plain = work.bucket.turn()(lambda: load(work.bucket))
    runner = work.bucket.turn()(functools.wraps(work.__call__)(lambda n: asyncio.run(work(n))))
    paced = work.bucket.turn()(work.plain)

    async def main(calls):
        return [await call for call in calls], plain(), plain()

    expect_eq((5, 6), (runner(5), runner(6)))
    expect_eq(([0, 1, 2], (0, 1), (0, 1)), asyncio.run(main([paced(n) for n in range(3)])))
    expect_pace(0.1, work.starts[2:])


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
                          (ValueError, 2**64 / 1e9), (ValueError, 10**400), (TypeError, b"1")]:
        raises(kind, "timeout must", bucket.turn, timeout=seconds)
        raises(kind, "hold must", bucket.hold, seconds)
        raises(kind, "at_most must", bucket.hold, 1, at_most=seconds)
    raises(TypeError, "timeout must", bucket.turn, timeout="1")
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
    raises(FileNotFoundError, "leaky create typo", leaky.Bucket, "typo")
    assert not os.path.exists("/dev/leaky.d/typo")
    for name in "", "../leaky", "default\0x", "d\udcffefault", "é", "x" * 32:
        raises(ValueError, "name", leaky.Bucket, name)
    raises(TypeError, "name must", leaky.Bucket, b"default")
    os.seteuid(1000)
    try:
        raises(PermissionError, "no permission for /dev/leaky", leaky.Bucket)
    finally:
        os.seteuid(0)


def test_settings_create_a_missing_bucket():
    settings = dict(rate="600 per minute", burst=3, quota=["1000 calls/day", "200k tokens/min"],
                    max_active=2, gap=None, slack=1e-05, max_stall="1h", mode=0o660)
    bucket = leaky.Bucket("made", **settings)
    take(bucket)
    info = leaky.Bucket("made", **settings).info()
    expect_eq([("rate", 600, 60, 3, False), ("quota", 1000, 86400, 0, True),
               ("quota", 200000, 60, 0, False)],
              [(limit.kind, limit.amount, limit.window, limit.burst, limit.counts_requests)
               for limit in info.limits])
    expect_eq((2, 1, 0o660), (info.max_active, info.counters["turns"],
                              os.stat("/dev/leaky.d/made").st_mode & 0o777))
    # The command finds the very settings that it would have given.
    command(*"create made --rate 600/min --burst 3 --quota 1000req/d --quota 200k/min "
            "--max-active 2 --slack 10us --max-stall 1h --mode 660".split())
    raises(FileExistsError, "leaky set", leaky.Bucket, "made", rate="1/s")
    expect_eq(info.limits[0].amount,
              leaky.Bucket("made", rate="1/s", if_missing=True).info().limits[0].amount)


def test_a_refusal_names_a_missing_agent():
    def blames_agent(bucket, kind, **terms):
        with raises(kind, "") as plain:
            take(bucket, **terms)
        with raises(kind, "") as awaited:
            asyncio.run(take_async(bucket, **terms))
        expect_eq(str(plain.exception), str(awaited.exception))
        return "leaky-share" in str(plain.exception)

    shared, local = (leaky.Bucket(create(f"--rate 1/h {more}")) for more in ("--shared", ""))
    assert blames_agent(shared, leaky.NotFree, timeout=0)
    assert blames_agent(shared, leaky.TimedOut, timeout=1)
    with open(f"/dev/leaky.d/{shared.name}", "r+b", buffering=0) as agent:
        report = _abi.Report()
        expect_eq(0, library().leaky_report_sized(agent.fileno(), report, ctypes.sizeof(report)))
    assert not blames_agent(shared, leaky.NotFree, timeout=0)
    time.sleep(16)
    assert blames_agent(shared, leaky.NotFree, timeout=0)
    take(local)
    assert not blames_agent(local, leaky.TimedOut, timeout=1)


def test_a_shared_bucket_shows_its_record_and_its_credit():
    bucket = leaky.Bucket("fleet", quota="100/h", shared=True)
    info = bucket.info()
    expect_eq(("fleet", "credit", "credit", 0, math.inf, True),
              (info.shared, info.blocker, info.blocked_by, info.credit, info.report_age,
               info.expected_unknown))
    raises(leaky.NotFree, "no turn is free", take, bucket, timeout=0)

    fd, report = os.open("/dev/leaky.d/fleet", os.O_WRONLY), _abi.Report()
    expect_eq(0, library().leaky_report_sized(fd, report, ctypes.sizeof(report)))
    credit = _abi.Credit(report.serial, _abi.Amount(10, 4), 60 * _abi.SEC)
    expect_eq(0, library().leaky_give_credit_sized(fd, credit, ctypes.sizeof(credit)))
    os.close(fd)
    take(bucket, 3)
    info = bucket.info()
    expect_eq((None, 7, 3), (info.blocker, info.credit, info.credit_requests))
    expect_within(59.999, 60.001, info.credit_for + info.report_age)

    raises(FileExistsError, "shared record fleet, not no shared record", leaky.Bucket, "fleet",
           quota="100/h", shared=False)
    raises(ValueError, "no --reserve", leaky.Bucket, "bad", rate="1/s", shared=True, reserve="9%")
    with warnings.catch_warnings(record=True) as caught:
        expect_eq("fleet", leaky.Bucket("fast", rate="100/s", shared="fleet").info().shared)
    assert "--burst 20" in str(caught[0].message)
    expect_eq(3, leaky.Bucket("pool", shared=True, shared_max_active=3).info().shared_max_active)
    for info in leaky.Bucket().info(), leaky.testing.Bucket(rate="1/s", shared=True).info():
        expect_eq((None, None, None), (info.shared, info.report_age, info.lease_for))


def test_bad_settings_create_nothing():
    for words, settings in [("1,500", dict(rate="1,500/h")), ("rat", dict(rat="1/s")),
                            ("1/s", dict(rate="1/s\0x")), ("rate", dict(capacity=5)),
                            ("rate", dict(rate=5)), ("mode", dict(rate="1/s", mode=660)),
                            (r"\\x1b", dict(rate="\x1b[2J"))]:
        raises(ValueError, words, leaky.Bucket, "bad", **settings)
    raises(TypeError, "rate must", leaky.Bucket, "bad", rate=b"1/s")
    assert not os.path.exists("/dev/leaky.d/bad")


def test_hold_takes_what_the_command_takes():
    def held_for(*delay, **bound):
        bucket.hold(*delay, **bound)
        return take(bucket).waited

    bucket = bucket_with(f"{FREE} --max-stall 1min")
    for delay, seconds in [("2.0", 2), ("0.30000000000000004", 0.3), (0.1 + 0.2, 0.3),
                           ("1m0s", 60), ("Thu, 01 Jan 2015 00:00:00 GMT", 0)]:
        expect_within(seconds - 0.002, seconds + 0.001, held_for(delay))
    for form in "%Y-%m-%dT%H:%M:%SZ", "%a, %d %b %Y %H:%M:%S GMT":
        expect_within(28.99, 30, held_for(time.strftime(form, time.gmtime(time.time() + 30))))
    expect_within(4.99, 5.001, held_for("1h", at_most=5))
    expect_within(59.99, 60.001, held_for(3600, at_most=600))
    for text in "", "soon", "-1", "1\0", "2030-01-01T00:00:00":
        raises(ValueError, ".", bucket.hold, text)
    expect_eq(None, bucket.info().blocked_by)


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


def test_info_shows_the_watcher_and_its_margin():
    def seen(bucket):
        info = bucket.info()
        return info.unsaved, info.margin, info.margin_requests, info.blocked_by

    bucket = bucket_with("--quota 100/d")
    expect_eq((True, None, None, None), seen(bucket))
    for other in bucket_with(FREE), leaky.testing.Bucket():
        expect_eq((False, None, None, None), seen(other))
    with open("/dev/leaky", "r+b", buffering=0) as watcher:
        expect_eq(0, library().leaky_watch_sized(watcher.fileno(), (ctypes.c_uint32 * 2)(), 8))
        expect_eq((False, 0, None, "margin"), seen(bucket))
        # This watcher never answers, so a try waits until it is late.
        expect_within(1.9, 2.01, asyncio.run(take_async(bucket, timeout=0)).waited)
        assert bucket.info().unsaved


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
    expect_eq(0, bucket.info().counters["full"])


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
    bucket = bucket_with("--quota 100/h --quota 9req/d --max-active 1 --capacity 1")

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
    expect_eq((2, [10, 1], (0, 0)),
              (info.counters["turns"], [limit.used for limit in info.limits], load(bucket)))


@in_loop
async def test_gather_waits_for_room_in_order():
    bucket = bucket_with("--rate 50/s --capacity 4")
    turns = await asyncio.gather(*(take_async(bucket) for _ in range(60)))
    moments = [turn.granted for turn in turns]
    expect_eq(sorted(moments), moments)
    expect_pace(0.02, moments)
    expect_eq(0, bucket.info().counters["full"])


@in_loop
async def test_a_backlog_takes_half_of_the_free_places():
    for options, key, shares in [("--capacity 16", None, [8, 4, 2, 1, 1]),
                                 ("--capacity 20 --reserve 60%", None, [4, 2]),
                                 ("--key-capacity 12", "a", [6, 3]),
                                 ("--key-capacity 12 --key-by user", None, [6, 3])]:
        name = create(f"{FREE} {options}")
        leaky.Bucket(name).hold(60)
        tasks = []
        for count, bucket in enumerate([leaky.Bucket(name) for _ in shares], 1):
            tasks += [await start(take_async(bucket, key=key)) for _ in range(9)]
            expect_eq((sum(shares[:count]), 0), (load(bucket)[0], bucket.info().counters["full"]))
        for task in reversed(tasks):
            await cancel(task)


@in_loop
async def test_a_backlog_keeps_a_tiny_bucket_busy():
    for options, keys in ("--capacity 1", [None]), ("--capacity 3 --fair", "abc"):
        bucket = bucket_with(f"--rate 50/s {options}")
        turns = await asyncio.gather(*(take_async(bucket, key=key) for key in [*keys] * 5))
        expect_pace(0.02, [turn.granted for turn in turns])


@in_loop
async def test_blocked_keys_leave_places_for_a_free_one():
    bucket = bucket_with("--rate 50/s --fair --capacity 16")
    for key in "abc":
        bucket.hold(1, key=key)
    blocked = asyncio.gather(*(take_async(bucket, key=key) for key in sorted("abc" * 6)))
    await asyncio.sleep(0)
    expect_eq((6, 0), load(bucket))
    turns = await asyncio.gather(*(take_async(bucket, key="free") for _ in range(5)))
    expect_pace(0.02, [turn.granted for turn in turns])
    expect_eq(0, bucket.info().counters["not_free"])
    await blocked


@in_loop
async def test_a_full_key_keeps_its_pace_and_delays_no_other():
    bucket = bucket_with("--key-rate 10/s --key-capacity 2")
    crowd = asyncio.gather(*(take_async(bucket, key="A") for _ in range(8)))
    await asyncio.sleep(0.01)
    began = now()
    expect_within(0, 0.001, (await take_async(bucket, key="B")).granted - began)
    expect_pace(0.1, [turn.granted for turn in await crowd])


@in_loop
async def test_twenty_blocked_keys_with_backlogs_do_not_slow_a_free_one():
    bucket = bucket_with("--rate 200/s --key-rate 10/s")
    keys = [str(n) for n in range(20)]
    for key in keys[:10]:
        bucket.hold(3600, key=key)
    for key in keys[10:]:
        bucket.charge(36000, key=key)
    blocked = [asyncio.create_task(take_async(bucket, key=key)) for key in keys * 70]
    turns = await asyncio.gather(*(take_async(bucket, key="free") for _ in range(10)))
    expect_pace(0.1, [turn.granted for turn in turns])
    expect_eq((20 * 32, 0), (load(bucket)[0], bucket.info().counters["full"]))
    for task in reversed(blocked):
        task.cancel()


@in_loop
async def test_high_priority_does_not_wait_behind_its_own_backlog():
    bucket = bucket_with("--rate 10/s --capacity 2")
    crowd = asyncio.gather(*(take_async(bucket, priority="low") for _ in range(10)))
    await asyncio.sleep(0.05)
    urgent = await take_async(bucket, priority="high")
    expect_eq(1, sum(turn.granted < urgent.granted for turn in await crowd))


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


@in_loop
async def test_a_file_with_all_its_leases_out_times_out_without_spinning():
    bucket = bucket_with(FREE)
    # Through the library, as turn() would take a minute. slow/python_load_test does that.
    acquire, lease = ctypes.CDLL("libleaky.so.1").leaky_acquire, ctypes.c_uint64()
    arguments = bucket._open().fd, 1, ctypes.c_uint64(0), ctypes.byref(lease)
    with bucket.turn():
        assert not any(acquire(*arguments) for _ in range(8191))
        began = now()
        raises(leaky.TimedOut, "", take, bucket, timeout=0.2)
        expect_within(0.2, 0.205, now() - began)
        # The pauses between its tries double from 1 ms to 100 ms.
        counters = bucket.info().counters
        expect_within(8, 10, counters["full"])
        expect_eq(8192 + counters["full"] + counters["timed_out"], counters["submitted"])
        with raises(leaky.TimedOut, ""):
            await take_async(bucket, timeout=0.2)
        expect_within(0.4, 0.41, now() - began)
        raises(leaky.Full, "", take, bucket, timeout=0)
        waiter = await start(take_async(bucket))
        await asyncio.sleep(1)
        expect_within(30, 40, bucket.info().counters["full"])
    ended = now()
    expect_within(0, 0.105, (await waiter).granted - ended)


@in_loop
async def test_the_stand_in_records_and_refuses():
    bucket = leaky.testing.Bucket("api", rate="1/h")
    with bucket.turn(5, timeout=2, priority="low") as turn:
        expect_eq((None, 1), (bucket.turns[0].true_cost, bucket.info().active))
        turn.cost = 3
    expect_eq("x", await bucket.turn(2)(lambda: asyncio.sleep(0, "x"))())
    await bucket.do_async(b"ping")
    expect_eq([(5, 3, "low", 2, None), (2, 2, "normal", None, None),
               (1, 1, "normal", None, b"ping")],
              [(turn.cost, turn.true_cost, turn.priority, turn.timeout, turn.payload)
               for turn in bucket.turns])
    bucket.hold(3600)
    raises(ValueError, "hold must", bucket.hold, -1)
    raises(ValueError, "cost must", bucket.turn, 0)

    bucket.refuse(leaky.Full, times=2, retry_after=1.5)
    raises(leaky.Full, "api", take, bucket)
    raises(leaky.Full, "api", bucket.do)
    take(bucket)
    bucket.refuse(leaky.TimedOut, times=None)
    for _ in range(3):
        raises(leaky.TimedOut, "", take, bucket)
    bucket.refuse(times=0)
    take(bucket)
    expect_eq((5, 8, [3600], 5, 1.5),
              (len(bucket.turns), bucket.info().counters["cost"], bucket.holds,
               len(bucket.refusals), bucket.refusals[0].retry_after))
    raises(TypeError, "error must", bucket.refuse, KeyError)
    bucket.close()
    raises(ValueError, "closed", take, bucket)
    assert not os.path.exists("/dev/leaky.d/api")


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
