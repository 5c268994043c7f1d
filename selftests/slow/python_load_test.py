#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0
"""The Python binding under crowds, and interrupted everywhere."""

import asyncio
import contextlib
import itertools
import multiprocessing
import os
import random
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import leaky

sys.path.append(f"{os.environ['LEAKY_TESTS']}/../../../selftests/scripts")

from python_ktap import (FREE, command, create, expect_eq, expect_within, load,  # noqa: E402
                         raises, run_tests, until, used_turns)

# What a rate may make up.
SLACK = 0.001


def take(bucket):
    with bucket.turn() as turn:
        return turn.granted


async def take_async(bucket):
    async with bucket.turn() as turn:
        await asyncio.sleep(0)
        return turn.granted


def gather(bucket, count, held=False):
    async def crowd():
        tasks = asyncio.gather(*(take_async(bucket) for _ in range(count)))
        await asyncio.sleep(0)
        if held:
            expect_eq((512, 0), load(bucket))
            command("resume", bucket.name)
        return await tasks
    return asyncio.run(crowd())


def expect_served(bucket, period, count, moments):
    moments = sorted(moments)
    expect_eq((count, count, (0, 0)),
              (len(moments), used_turns(bucket), load(bucket)))
    expect_within(period - SLACK, float("inf"), min(b - a for a, b in itertools.pairwise(moments)))


def test_gather_of_ten_thousand():
    bucket = leaky.Bucket(create("--rate 500/s"))
    bucket.hold(3600)
    moments = gather(bucket, 10_000, held=True)
    expect_served(bucket, 1 / 500, 10_000, moments)
    expect_eq(0, bucket.info().counters["full"])


def test_a_backlog_of_three_thousand_leaves_room_for_another_process():
    bucket = leaky.Bucket(create("--rate 10/s"))
    backlog = multiprocessing.get_context("fork").Process(target=gather, args=(bucket, 3000))
    backlog.start()
    try:
        until(lambda: load(bucket)[0] >= 400)
        other = leaky.Bucket(bucket.name, wait_for_room=False)
        for _ in range(19):
            raises(leaky.TimedOut, "", other.do, timeout=0.5)
            expect_within(1, 512, load(bucket)[0])
        other.do(priority="high", timeout=60)
    finally:
        backlog.kill()
        backlog.join()
    expect_eq(0, bucket.info().counters["full"])


def test_more_leases_wanted_than_one_file_may_have():
    bucket = leaky.Bucket(create(FREE))

    async def work(go):
        async with bucket.turn():
            await go.wait()

    async def crowd():
        go = asyncio.Event()
        tasks = asyncio.gather(*(work(go) for _ in range(8300)))
        await asyncio.sleep(0)
        expect_eq((0, 8192), load(bucket))
        raises(leaky.TimedOut, "", bucket.do, timeout=0.2)
        go.set()
        await tasks

    asyncio.run(crowd())
    expect_eq((8300, (0, 0)), (used_turns(bucket), load(bucket)))


def test_requests_that_have_ended_do_not_use_up_the_file():
    """Leases fill half of it, and cancelled tasks, whose completions nobody reads, the rest."""
    bucket = leaky.Bucket(create(f"{FREE} --capacity 4096"), wait_for_room=False)

    async def cancel_a_full_line():
        bucket.hold(3600)
        tasks = [asyncio.create_task(take_async(bucket)) for _ in range(4096)]
        await asyncio.sleep(0)
        expect_eq((4096, 4096), load(bucket))
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
        command("resume", bucket.name)

    with contextlib.ExitStack() as leases:
        for _ in range(4096):
            leases.enter_context(bucket.turn())
        asyncio.run(cancel_a_full_line())
        bucket.do(timeout=0)
        asyncio.run(cancel_a_full_line())
        asyncio.run(bucket.do_async(timeout=0))


def test_threads_never_pass_the_cap_on_leases():
    bucket = leaky.Bucket(create("--rate 200/s --capacity 4 --max-active 3"))
    slots = threading.BoundedSemaphore(3)

    def work(_):
        with bucket.turn() as turn:
            assert slots.acquire(blocking=False)
            time.sleep(0.02)
            slots.release()
        return turn.granted

    with ThreadPoolExecutor(64) as pool:
        expect_served(bucket, 1 / 200, 200, list(pool.map(work, range(200))))


def test_spawned_processes_compete_for_room():
    bucket = leaky.Bucket(create("--rate 100/s --capacity 8"))
    with multiprocessing.get_context("spawn").Pool(3) as pool:
        shares = pool.starmap(gather, [(bucket, 60)] * 3)
    expect_served(bucket, 1 / 100, 180, itertools.chain(*shares))


def test_forking_among_busy_threads():
    bucket = leaky.Bucket(create("--rate 200/s --capacity 2"))
    with ThreadPoolExecutor(8) as pool:
        turns = [pool.submit(take, bucket) for _ in range(200)]
        for _ in range(10):
            child = multiprocessing.get_context("fork").Process(target=take, args=(bucket,))
            child.start()
            child.join()
            expect_eq(0, child.exitcode)
    expect_eq([None] * 200, [turn.exception() for turn in turns])
    expect_eq((210, (0, 0)), (used_turns(bucket), load(bucket)))


def test_tasks_cancelled_at_random():
    bucket = leaky.Bucket(create("--rate 300/s --capacity 8 --max-active 2"))
    chance = random.Random(1)

    async def crowd():
        tasks = [asyncio.create_task(take_async(bucket)) for _ in range(200)]
        for first in range(0, 200, 10):
            await tasks[first]
            tasks[first + chance.randrange(1, 10)].cancel()
            await asyncio.sleep(chance.random() / 200)
            tasks[first + chance.randrange(1, 10)].cancel()
        await asyncio.wait(tasks)
        return [task.result() for task in tasks if not task.cancelled()]

    expect_within(160, 199, len(asyncio.run(crowd())))
    expect_eq((0, 0), load(bucket))


def ignore_interrupts_in_finalizers():
    """Python drops them, as it would in any other finalizer."""
    report = sys.unraisablehook
    sys.unraisablehook = lambda lost: lost.exc_type is KeyboardInterrupt or report(lost)


def interrupt_everywhere(action, check):
    """Raises KeyboardInterrupt before the first instruction of action, then the second..."""
    def trace(frame, event, _):
        frame.f_trace_opcodes = True
        if event == "opcode" and next(steps) == target:
            raise KeyboardInterrupt
        return trace

    ignore_interrupts_in_finalizers()
    for target in itertools.count():
        steps = itertools.count()
        sys.settrace(trace)
        try:
            action()
        except KeyboardInterrupt:
            pass
        sys.settrace(None)
        check()
        if next(steps) <= target:
            print(f"# interrupted at {target} points")
            return expect_within(100, float("inf"), target)


def one_place_bucket():
    """A backlog has one place in it, so a place that is lost holds up the next request."""
    return leaky.Bucket(create(f"{FREE} --capacity 2"))


def test_an_interrupt_at_any_instruction_loses_no_lease():
    bucket = one_place_bucket()
    kept = []

    def action():
        with bucket.turn() as turn:
            kept.append(turn)

    interrupt_everywhere(action, lambda: expect_eq((0, 0), load(bucket)))


def test_an_interrupt_at_any_instruction_of_do_loses_no_lease():
    bucket = one_place_bucket()
    interrupt_everywhere(bucket.do, lambda: expect_eq((0, 0), load(bucket)))


def test_an_interrupt_at_any_instruction_of_a_task_loses_no_lease():
    bucket = one_place_bucket()

    async def work():
        async with bucket.turn():
            pass

    async def main():
        # A free turn never suspends, so the loop's own code stays out of it.
        interrupt_everywhere(lambda: list(work().__await__()),
                             lambda: expect_eq((0, 0), load(bucket)))

    asyncio.run(main())


def test_signals_while_waiting_for_room_hold_nobody_up():
    bucket = leaky.Bucket(create("--rate 200/s --capacity 1 --max-active 1"))
    chance = random.Random(1)
    stop = threading.Event()
    interrupts = 0

    def rival():
        while not stop.is_set():
            take(bucket)

    ignore_interrupts_in_finalizers()
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    with ThreadPoolExecutor(3) as pool:
        rivals = [pool.submit(rival) for _ in range(3)]
        while interrupts < 150:
            try:
                signal.setitimer(signal.ITIMER_REAL, 1e-6 + chance.random() / 30)
                while signal.getitimer(signal.ITIMER_REAL)[0]:
                    take(bucket)
                signal.setitimer(signal.ITIMER_REAL, 0)
            except KeyboardInterrupt:
                interrupts += 1
        signal.signal(signal.SIGALRM, signal.SIG_IGN)
        stop.set()
        until(lambda: all(each.done() for each in rivals))
    expect_eq(([None] * 3, (0, 0)), ([each.exception() for each in rivals], load(bucket)))


if __name__ == "__main__":
    run_tests(globals())
