#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0
"""Keys in the Python binding, and how their requests wait for room."""

import asyncio
import errno
import gc
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import leaky
import leaky.testing

sys.path.append(f"{os.environ['LEAKY_TESTS']}/../../../selftests/scripts")

from python_ktap import (FREE, bucket_with, command, expect_eq, expect_within,  # noqa: E402
                         in_loop, load, raises, run_tests, take, take_async, until, used_turns)


def turns_by_key(bucket):
    return {info.key: info.turns for info in bucket.keys() if info.turns}


def refusals(bucket):
    counters = bucket.info().counters
    return counters["full"] + counters["not_free"]


async def start(bucket, keys, **terms):
    tasks = [asyncio.create_task(take_async(bucket, key=key, **terms)) for key in keys]
    await asyncio.sleep(0)
    return tasks


async def cancel(tasks):
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)


@in_loop
async def test_every_kind_of_request_takes_a_key():
    bucket = bucket_with("--key-rate 1/h")
    take(bucket, key="é"), bucket.do(key=b"\0\xff"), take(bucket)
    await take_async(bucket, key="x" * 255), await bucket.do_async(key="É")
    keys = ["é", "\0\udcff", None, "x" * 255, "É"]
    expect_eq(dict.fromkeys(keys, 1), turns_by_key(bucket))
    for key in *keys, "é".encode():
        raises(leaky.NotFree, "", take, bucket, key=key, timeout=0)
        expect_eq("limit", bucket.key_info(key).blocked_by)
    expect_eq(None, bucket.key_info("unknown"))


@in_loop
async def test_the_decorator_takes_a_key_from_each_call():
    for bucket in bucket_with("--fair"), leaky.testing.Bucket():
        paced = bucket.turn(key=lambda self, *, site: site)

        async def coroutine(self, *, site):
            return site

        expect_eq("a", paced(lambda self, *, site: site)(self=0, site="a"))
        expect_eq("b", await paced(coroutine)(0, site="b"))
        unmarked = paced(lambda self, *, site: coroutine(0, site=site))
        late = unmarked(0, site="c")
        expect_eq(["d", None], [await unmarked(0, site="d"), await unmarked(0, site=None)])
        await asyncio.sleep(0.01)
        await late
        bucket.turn(key="a")(int)()
        expect_eq({"a": 2, "b": 1, "c": 2, "d": 1, None: 1}, turns_by_key(bucket))
        raises(ValueError, "key must", unmarked, 0, site="")
        raises(TypeError, "only in a decorator", take, bucket, key=len)


def test_a_bad_key_says_what_is_wrong():
    for bucket in bucket_with("--fair"), leaky.testing.Bucket():
        for kind, key in [(ValueError, ""), (ValueError, b""), (ValueError, "é" * 128),
                          (ValueError, bytes(256)), (TypeError, 5), (TypeError, ["a"])]:
            raises(kind, "key must", bucket.turn, key=key)
            raises(kind, "key must", bucket.do, key=key)
            raises(kind, "key must", bucket.hold, 1, key=key)
            raises(kind, "key must", bucket.charge, 1, key=key)
            raises(kind, "key must", bucket.key_info, key)
        expect_eq({}, turns_by_key(bucket))

    plain, by_user = bucket_with(FREE), bucket_with(f"{FREE} --key-by user")
    for call in (lambda: take(plain, key="a"), lambda: plain.hold(1, key="a"), plain.keys,
                 lambda: plain.charge(1, key="a"), lambda: plain.key_info("a")):
        with raises(leaky.Error, "has no keys.*--fair") as caught:
            call()
        expect_eq(errno.EINVAL, caught.exception.errno)
    raises(leaky.Error, "--key-by", by_user.do, key="a")
    take(by_user)
    by_user.hold(3600, key="0")
    raises(leaky.NotFree, "", take, by_user, timeout=0)
    expect_eq(("user", {"0": 1}), (by_user.info().key_by, turns_by_key(by_user)))


@in_loop
async def test_snapshots_know_keys_and_the_reserve():
    bucket = leaky.Bucket("made", quota="100/h", reserve="20%", key_burst=3, key_rate="1/h",
                          key_max_active=2, key_capacity=1, max_keys=2, wait_for_room=False)
    command(*"set made --key own --key-quota 7/d".split())
    bucket.hold("1h", key="held", at_most=600)
    tasks = await start(bucket, ["held"])
    raises(leaky.Full, "key is full", take, bucket, key="held")
    raises(leaky.Full, "max-keys", take, bucket, key="third")
    raises(leaky.Full, "max-keys", bucket.hold, 1, key="third")
    with bucket.turn(2, key="own"):
        info, own, held = bucket.info(), bucket.key_info("own"), bucket.key_info("held")
    await cancel(tasks)

    expect_eq(("request", 20, 1, 2, 2, 2, 1, 1, "keys", "keys"),
              (info.key_by, info.reserve, info.key_capacity, info.key_max_active, info.max_keys,
               info.keys, info.keys_waiting, info.keys_full, info.blocker, info.blocked_by))
    expect_eq([("rate", 1, 3)], [(each.kind, each.amount, each.burst) for each in info.key_limits])
    expect_eq((True, 1, 2, 0, 1, 1, 2, [(1, 2), (7, 2)]),
              (own.has_own_settings, own.capacity, own.max_active, own.waiting, own.active,
               own.turns, own.cost, [(each.amount, each.used) for each in own.limits]))
    expect_eq((False, 1, "hold"), (held.has_own_settings, held.waiting, held.blocked_by))
    expect_within(500, 600, held.blocked_for)
    expect_eq(None, bucket_with(FREE).info().key_by)


@in_loop
async def test_five_thousand_calls_of_one_key_do_not_delay_another():
    bucket = bucket_with("--key-rate 10/s")
    tasks = await start(bucket, ["A"] * 5000)
    # A call that has to wait for anything at all would yield to the loop.
    with raises(StopIteration, "") as caught:
        take_async(bucket, key="B").send(None)
    expect_eq(0, caught.exception.value.waited)
    await cancel(tasks)
    expect_eq((0, 0), load(bucket))


def test_a_full_key_holds_up_no_other_thread():
    bucket = bucket_with("--fair --key-capacity 2")
    bucket.hold(3600, key="A")
    with ThreadPoolExecutor(10) as pool:
        # An older request may always join the line, so the oldest must be there first.
        waiters = [pool.submit(take, bucket, key="A")]
        until(lambda: load(bucket) == (1, 0))
        waiters += [pool.submit(take, bucket, key="A") for _ in range(9)]
        until(lambda: load(bucket) == (1, 0) and all(each.running() for each in waiters))
        take(bucket, key="B", timeout=60), take(bucket, timeout=60)
        expect_eq({"B": 1, None: 1}, turns_by_key(bucket))
        command("reset", bucket.name)
    expect_eq([None] * 10, [waiter.exception() for waiter in waiters])


@in_loop
async def test_keys_share_the_places_of_a_full_bucket():
    bucket = bucket_with("--fair --max-active 1 --capacity 1")
    order = []

    async def work(key):
        async with bucket.turn(key=key):
            order.append(key)
            await asyncio.sleep(0.002)

    await asyncio.gather(*map(work, "A" * 100 + "BC" * 10))
    expect_eq(sorted("BC" * 10), sorted(key for key in order[:45] if key != "A"))


@in_loop
async def test_a_bucket_full_of_held_keys_gives_others_their_free_turns():
    bucket = bucket_with("--key-rate 5/s --capacity 2")
    bucket.hold(3600, key="A")
    tasks = await start(bucket, "A" * 10)
    await asyncio.gather(*await start(bucket, "BC" * 4, timeout=60))
    expect_eq({"B": 4, "C": 4}, turns_by_key(bucket))
    await cancel(tasks)


def expect_no_spinning(bucket, count, began):
    """Each tries once. Then the first tries 10 times a second, and the rest 100 times together."""
    expect_within(count, 2 * count + 20 + 110 * (time.monotonic() - began), refusals(bucket))


@in_loop
async def test_tasks_wait_for_the_table_of_keys_without_spinning():
    """Behind a lease the kernel's hint is too short to be of use."""
    bucket = bucket_with("--fair --max-keys 1")
    began = time.monotonic()
    with bucket.turn(key="known"):
        tasks = await start(bucket, map(str, range(500)))
        await asyncio.sleep(3)
        await take_async(bucket, key="known", timeout=60)
        expect_no_spinning(bucket, 500, began)
    await asyncio.gather(*tasks)
    expect_eq(502, used_turns(bucket))


def test_threads_wait_for_the_table_of_keys_without_spinning():
    bucket = bucket_with("--fair --max-keys 1")
    began = time.monotonic()
    with ThreadPoolExecutor(60) as pool, bucket.turn(key="known"):
        waiters = [pool.submit(take, bucket, key=str(n)) for n in range(60)]
        time.sleep(4)
        take(bucket, key="known", timeout=60)
        expect_no_spinning(bucket, 60, began)
    expect_eq([None] * 60, [waiter.exception() for waiter in waiters])


@in_loop
async def test_many_keys_that_lack_a_place_do_not_spin():
    bucket = bucket_with("--fair --capacity 8 --max-active 1")
    began = time.monotonic()
    with bucket.turn():
        tasks = await start(bucket, [str(n) for n in range(204)] * 2)
        await asyncio.sleep(3)
        expect_eq((4, 1), load(bucket))
        expect_no_spinning(bucket, 200, began)
    await asyncio.gather(*tasks)


@in_loop
async def test_blocked_keys_do_not_use_up_the_file():
    """With 32 places each, they would have all of its 8,192."""
    bucket = bucket_with("--rate 1000/s --key-rate 100/s")
    keys = [str(n) for n in range(260)]
    for key in keys:
        bucket.hold(3600, key=key)
    tasks = await start(bucket, sorted(keys * 32))
    expect_eq((4096 + 260 - 128, 0), load(bucket))
    await asyncio.gather(*await start(bucket, ["free"] * 10, timeout=60))
    await cancel(tasks)


@in_loop
async def test_memory_does_not_grow_with_the_keys_seen():
    bucket = bucket_with("--key-rate 1000/s --key-capacity 1 --max-keys 20")

    async def blocks_after(first):
        bucket.hold(3600)
        tasks = asyncio.gather(*await start(bucket, [str(first + n // 3) for n in range(600)]))
        command("resume", bucket.name)
        await tasks
        del tasks
        await asyncio.sleep(0)
        gc.collect()
        return sys.getallocatedblocks()

    before = await blocks_after(0)
    expect_within(-before, 100, await blocks_after(1000) - before)
    assert bucket.info().keys_full


def test_the_stand_in_records_keys():
    bucket = leaky.testing.Bucket()
    take(bucket, 3, key="a"), bucket.do(key=b"a"), take(bucket)
    bucket.hold(5), bucket.hold("6s", key="a")
    expect_eq((["a", "a", None], [5], [("a", "6s")]),
              ([turn.key for turn in bucket.turns], bucket.holds, bucket.key_holds))
    expect_eq((2, 4, None), (bucket.key_info("a").turns, bucket.key_info(b"a").cost,
                             bucket.key_info("b")))


run_tests(globals())
