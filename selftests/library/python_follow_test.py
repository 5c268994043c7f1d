#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0
"""The Python binding reports what a server said, and counts output."""

import asyncio
import os
import sys
import time
import unittest

import leaky
import leaky.testing

sys.path.append(f"{os.environ['LEAKY_TESTS']}/../../../selftests/scripts")

from python_ktap import (FREE, bucket_with, command, expect_eq, expect_within,  # noqa: E402
                         in_loop, load, now, raises, run_tests, take, take_async)


def left(count, reset=100):
    return {"X-RateLimit-Limit": "50", "X-RateLimit-Remaining": count, "X-RateLimit-Reset": reset}


def expect_blocked(by, seconds, info):
    expect_eq(by, info.blocked_by)
    expect_within(seconds - 0.05, seconds, info.blocked_for)


def expect_moments(wanted, turns):
    expect_eq(wanted, [round(turn.granted - turns[0].granted, 2) for turn in turns])


def used(bucket):
    return [limit.used for limit in bucket.info().limits]


def test_an_allowance_is_one_more_thing_that_a_turn_needs():
    bucket = bucket_with("--rate 10/s")
    expect_eq(False, bucket.follow(left=3, until=10))
    expect_moments([0, 0.1, 0.2, 10, 10.1], [take(bucket) for _ in range(5)])


def test_steady_room_comes_back_evenly():
    bucket = bucket_with(FREE)
    first = take(bucket)
    bucket.follow(left=0, of=60, until="1min", steady=True)
    expect_moments([0, 1, 2], [first, take(bucket), take(bucket)])


def test_info_shows_each_allowance():
    bucket = bucket_with(FREE)
    expect_eq(leaky.Following(), bucket.info().following)
    bucket.follow(left=5, of=9, until=time.time() + 30, unit="cost", name="core")
    bucket.follow(left=7, of=8, until=f"@{time.time() + 20}", unit="output", steady=True)
    bucket.follow(left=0, until=10)
    info = bucket.info()
    expect_eq([(5, 9, 30, False, "cost", "core"), (7, 8, 20, True, "output", ""),
               (0, None, 10, False, "requests", "")],
              [(each.left, each.of, round(each.ends_in), each.steady, each.unit, each.name)
               for each in info.following.allowances])
    expect_blocked("allowance", 10, info)


def test_headers_may_be_a_mapping_or_pairs():
    for headers in (left(2), iter(left(2).items()),
                    [(name.encode(), str(value).encode()) for name, value in left(2).items()],
                    {**left(2), "Note": "é☃\r\nX-RateLimit-Remaining: 0"}):
        bucket = bucket_with(FREE)
        with bucket.turn() as turn:
            expect_eq(False, turn.follow(200, headers))
        expect_moments([0, 0, 0, 100], [turn, *(take(bucket) for _ in range(3))])


def test_the_word_of_the_later_turn_counts():
    bucket = bucket_with(FREE)
    with bucket.turn() as earlier, bucket.turn() as later:
        later.follow(200, left(40))
        earlier.follow(200, left(5))
    # The server may not have counted the earlier turn when it answered the later.
    expect_eq([39], [each.left for each in bucket.info().following.allowances])


def test_a_refusal_holds_its_key_for_at_most_so_long():
    bucket = bucket_with("--fair --max-stall 1h")
    for key, at_most, seconds in ("a", None, 3600), ("b", 20, 20):
        with bucket.turn(key=key) as turn:
            expect_eq(True, turn.follow(429, {"Retry-After": "9000"}, at_most=at_most))
        expect_blocked("hold", seconds, bucket.key_info(key))
    expect_eq(True, bucket.follow(403, left(0), key="c"))
    expect_blocked("hold", 100, bucket.key_info("c"))
    expect_eq((1, 0), (bucket.key_info("c").following.refusals, bucket.info().following.refusals))
    take(bucket, key="d", timeout=0)
    raises(leaky.Error, "no keys", bucket_with(FREE).follow, refused=True, key="a")


def test_refusals_with_no_hint_pause_for_longer_each_time():
    bucket = bucket_with(FREE)
    expect_eq(True, bucket.follow(refused=True))
    expect_blocked("hold", 0.25, bucket.info())
    with bucket.turn() as turn:
        turn.follow(503)
    learnt = bucket.info().following
    expect_eq((2, 0.75, 1, 600), (learnt.refusals, learnt.held, learnt.slow_start,
                                  round(learnt.spacing_for)))
    expect_within(0.001, 1, learnt.spacing)


def test_an_open_stream_blocks_nobody_once_its_reply_is_reported():
    bucket = leaky.Bucket("follows", follow=True)
    with bucket.turn() as turn:
        info = bucket.info()
        expect_eq((True, "replies", 1, 1),
                  (info.follow, info.blocked_by, info.following.out, info.following.slow_start))
        raises(leaky.NotFree, "", take, bucket, timeout=0)
        turn.follow(200)
        with bucket.turn(timeout=0), bucket.turn(timeout=0):
            raises(leaky.NotFree, "", take, bucket, timeout=0)


def test_what_cannot_be_read_is_logged_once():
    bucket = bucket_with(FREE)
    with unittest.TestCase().assertLogs("leaky") as logs:
        for value in "soon", "later":
            bucket.follow(200, left(0, value))
    expect_eq((1, ()), (len(logs.output), bucket.info().following.allowances))
    assert "soon" in logs.output[0], logs.output


def test_a_reply_outlives_its_lease_but_not_its_block():
    bucket = bucket_with(FREE)
    with bucket.turn() as turn:
        command("reset", bucket.name)
        turn.follow(429, {"Retry-After": "30"})
        expect_blocked("hold", 30, bucket.info())
        command("rm", bucket.name)
        expect_eq(True, turn.follow(429))
    raises(RuntimeError, "inside the block", turn.follow, 200)
    raises(RuntimeError, "inside the block", setattr, turn, "output", 1)
    raises(leaky.Removed, "", bucket.follow, 429)


def test_bad_values_never_reach_the_bucket():
    bucket = bucket_with(FREE)
    valid = {"left": 1, "until": 5}
    for error, message, arguments in [
            (TypeError, "status must", {"status": "429"}),
            (ValueError, "status must", {"status": 2**32 + 429}),
            (TypeError, "not text", {"status": 429, "headers": "Retry-After: 5"}),
            (ValueError, "need the status", {"headers": left(0)}),
            (ValueError, "needs left", {"until": 5}),
            (ValueError, "needs until", {"left": 5}),
            (ValueError, "needs of", {**valid, "steady": True}),
            (ValueError, "left must", {**valid, "left": -1}),
            (ValueError, "until must", {**valid, "until": -1}),
            (ValueError, "until cannot be 'soon'", {**valid, "until": "soon"}),
            (ValueError, "unit must", {**valid, "unit": "tokens"}),
            (ValueError, "name must", {**valid, "name": "n" * 20}),
            (ValueError, "at_most must", {"refused": True, "at_most": -1})]:
        raises(error, message, bucket.follow, **arguments)
    raises(ValueError, "output must", bucket.turn, output=2**32)
    raises(TypeError, "output must", bucket.charge, output=0.5)
    expect_eq(leaky.Following(), bucket.info().following)


def with_output(name):
    """Its windows are longer than its max-stall, which bounds a true figure."""
    return leaky.Bucket(name, quota=["1000/week", "1000 output tokens/week"])


def test_output_is_reserved_and_then_charged():
    bucket = with_output("reserved")
    expect_eq([False, True], [limit.counts_output for limit in bucket.info().limits])
    with bucket.turn(5, output=900) as turn:
        expect_eq(900, turn.output)
        raises(leaky.NotFree, "", take, bucket, output=101, timeout=0)
        turn.output = 30
    expect_eq([5, 30], used(bucket))
    raises(leaky.OutOfRange, "", take, bucket, output=1001)


def test_each_way_to_state_an_output_or_none():
    bucket = with_output("stated")
    for act, wanted in [(lambda: take(bucket, 5, output=20), [5, 20]),
                        (lambda: take(bucket, 5, output=0), [10, 20]),
                        (lambda: take(bucket, 5), [15, 25]),
                        (lambda: bucket.do(output=10), [16, 35]),
                        (lambda: asyncio.run(bucket.do_async(output=10)), [17, 45]),
                        (lambda: bucket.charge(output=5), [17, 50]),
                        (lambda: bucket.charge(3), [20, 53]),
                        (bucket.turn(output=7)(lambda: None), [21, 60])]:
        act()
        expect_eq(wanted, used(bucket))
    with bucket.turn() as turn:
        expect_eq(None, turn.output)
        turn.output = 40
    expect_eq([22, 100], used(bucket))


def test_a_true_output_past_the_bound_is_charged_once_and_raises():
    bucket = with_output("excess")
    with raises(leaky.OutOfRange, "charged all"), bucket.turn(5, output=10) as turn:
        turn.output = 5000
    expect_eq(([5, 5000], (0, 0)), (used(bucket), load(bucket)))


@in_loop
async def test_a_stale_turn_gives_its_output_back():
    bucket = leaky.Bucket("stale", rate="10req/s", quota="1000 output tokens/h")
    bucket.hold(0.1)
    asyncio.get_running_loop().call_later(0.05, time.sleep, 2)
    await asyncio.gather(*(take_async(bucket, output=100) for _ in range(10)))
    expect_eq((10, 1000), (bucket.info().counters["given_back"], used(bucket)[1]))


@in_loop
async def test_a_backlog_that_waits_for_output_leaves_room():
    async def work():
        async with bucket.turn(output=100) as turn:
            await asyncio.sleep(1)
            turn.output = 0

    bucket, began = leaky.Bucket("room", quota="200 output tokens/h", capacity=8), now()
    tasks = asyncio.gather(*(work() for _ in range(20)))
    await asyncio.sleep(0.5)
    expect_eq((4, 2), load(bucket))
    await tasks
    expect_within(10, 10.1, now() - began)


def test_the_stand_in_records_reports_and_output():
    bucket = leaky.testing.Bucket(follow=True)
    with bucket.turn(output=100, key="a") as turn:
        expect_eq(True, turn.follow(429, {"Retry-After": 5}))
        turn.output = 7
    expect_eq(False, bucket.follow(left=3, until=9))
    bucket.charge(1, output=2)
    expect_eq([leaky.testing.Report(status=429, headers=(("retry-after", "5"),), key="a"),
               leaky.testing.Report(left=3, until=9)], bucket.reports)
    expect_eq((100, 7, [("a", "5")], [2]), (bucket.turns[0].output, bucket.turns[0].true_output,
                                            bucket.key_holds, bucket.charged_outputs))


run_tests(globals())
