#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0
"""The Python binding under gevent's monkey-patching, which cannot be undone in a process."""

import asyncio
import itertools
import os
import sys
import time

import gevent
from gevent import monkey

# It must work even if it was imported before the patching.
import leaky

monkey.patch_all()
sys.path.append(f"{os.environ['LEAKY_TESTS']}/../../../selftests/scripts")

from python_ktap import (FREE, command, create, expect_eq, expect_within, load,  # noqa: E402
                         raises, run_tests, take, take_async, until, used_turns)

# What a rate may make up.
SLACK = 0.001


def results(greenlets):
    return [greenlet.get() for greenlet in greenlets]


def expect_spaced(period, turns):
    for earlier, later in itertools.pairwise(turns):
        expect_within(period - SLACK, float("inf"), later.granted - earlier.granted)


def test_greenlets_take_turns_while_another_ticks():
    bucket = leaky.Bucket(create(f"{FREE} --max-active 1"))
    ticks = []

    def tick():
        while True:
            ticks.append(load(bucket))
            time.sleep(0.01)

    @bucket.turn()
    def work():
        seen = len(ticks)
        until(lambda: len(ticks) >= seen + 3)

    workers = [gevent.spawn(work) for _ in range(5)]
    ticker = gevent.spawn(tick)
    results(workers)
    ticker.kill()
    expect_eq({(waiting, 1) for waiting in range(5)}, {tick for tick in ticks if tick[1]})
    expect_eq((5, (0, 0)), (used_turns(bucket), load(bucket)))


def test_greenlets_wait_for_room_in_order():
    bucket = leaky.Bucket(create("--rate 50/s --capacity 2"))
    # Without a hold, greenlets that start slowly would never fill the line.
    bucket.hold(3600)
    waiters = [gevent.spawn(take, bucket) for _ in range(40)]
    gevent.idle()
    expect_eq((1, 0), load(bucket))
    command("resume", bucket.name)
    expect_spaced(0.02, results(waiters))
    expect_eq(0, bucket.info().counters["full"])


def test_a_full_key_or_table_holds_up_no_other_greenlet():
    bucket = leaky.Bucket(create("--fair --key-capacity 2 --max-keys 2"))
    bucket.hold(3600, key="A")
    began = time.monotonic()
    with bucket.turn(key="B"):
        waiters = [gevent.spawn(take, bucket, key=key) for key in [*"A" * 20, *map(str, range(99))]]
        time.sleep(3)
        take(bucket, key="B", timeout=60)
        expect_within(99, 220 + 110 * (time.monotonic() - began), bucket.info().keys_full)
    results(waiters[20:])
    expect_eq((1, 0), load(bucket))
    command("reset", bucket.name)
    results(waiters)


def test_a_killed_greenlet_gives_back_its_place_or_lease():
    bucket = leaky.Bucket(create(f"{FREE} --max-active 1 --capacity 1"))
    active, waiting, outside = [gevent.spawn(bucket.turn()(time.sleep), 3600) for _ in range(3)]
    until(lambda: load(bucket) == (1, 1))
    gevent.killall([outside, waiting])
    expect_eq((0, 1), load(bucket))
    with raises(gevent.Timeout, ""), gevent.Timeout(0.1):
        take(bucket)
    expect_eq((0, 1), load(bucket))
    active.kill()
    expect_eq((0, 0), load(bucket))


def test_refusals_and_replies():
    bucket = leaky.Bucket(create("--rate 1/h"))
    take(bucket)
    with raises(leaky.NotFree, "") as caught:
        take(bucket, timeout=0)
    expect_within(3000, 3600, caught.exception.retry_after)
    raises(leaky.TimedOut, "", take, bucket, timeout=0.1)
    remover = gevent.spawn_later(0.1, command, "rm", bucket.name)
    raises(leaky.Removed, "", take, bucket)
    remover.get()

    echo, payloads = leaky.Bucket(), [b"one", b"two", b"three"]
    replies = results([gevent.spawn(echo.do, payload) for payload in payloads])
    expect_eq(payloads, [reply.data for reply in replies])


def test_greenlets_share_a_bucket_with_native_threads_and_tasks():
    bucket = leaky.Bucket(create("--rate 50/s --capacity 6"))

    def several():
        return [take(bucket) for _ in range(10)]

    async def tasks():
        return await asyncio.gather(*(take_async(bucket) for _ in range(10)))

    threads = gevent.get_hub().threadpool
    runs = [threads.spawn(several), threads.spawn(several), gevent.spawn(several),
            gevent.spawn(asyncio.run, tasks())]
    turns = sorted(itertools.chain(*results(runs)), key=lambda turn: turn.granted)
    expect_eq(40, len(turns))
    expect_spaced(0.02, turns)


run_tests(globals())
