# SPDX-License-Identifier: GPL-2.0
"""KTAP for Python tests, and the buckets that they use.

Define functions named test_*, then end with run_tests(globals()).
"""

import asyncio
import ctypes
import gc
import itertools
import os
import subprocess
import sys
import time
import traceback
import unittest
from collections.abc import Callable, Coroutine
from typing import Any

import leaky

# The options of a bucket whose turns are always free.
FREE = "--rate 1000000/s --burst 1000000"
# Whatever takes this many seconds has hung. The limit only turns that into a report.
PATIENCE = 300

raises = unittest.TestCase().assertRaisesRegex

names = (f"bucket{n}" for n in itertools.count())


def command(*words: str) -> None:
    subprocess.run(["leaky", *words], check=True)


def create(options: str) -> str:
    """Makes a bucket and returns its name."""
    name = next(names)
    command("create", name, *options.split())
    return name


def bucket_with(options: str, **arguments: Any) -> leaky.Bucket:
    return leaky.Bucket(create(options), **arguments)


def now() -> float:
    return time.clock_gettime(time.CLOCK_BOOTTIME)


def in_loop(test: Callable[[], Coroutine[Any, Any, None]]) -> Callable[[], None]:
    return lambda: asyncio.run(test())


def load(bucket: leaky.Bucket) -> tuple[int, int]:
    info = bucket.info()
    return info.waiting, info.active


def used_turns(bucket: leaky.Bucket) -> int:
    """On the wall clock a busy host can make any turn stale, and so add to those served."""
    counters = bucket.info().counters
    return counters["served"] - counters["given_back"]


def take(bucket: leaky.Bucket, *cost: int, **terms: Any) -> leaky.Turn:
    with bucket.turn(*cost, **terms) as turn:
        return turn


async def take_async(bucket: leaky.Bucket, *cost: int, **terms: Any) -> leaky.Turn:
    async with bucket.turn(*cost, **terms) as turn:
        return turn


def until(condition: Callable[[], object], what: str = "it to happen") -> None:
    limit = time.monotonic() + PATIENCE
    while not condition():
        if time.monotonic() > limit:
            raise TimeoutError(f"waited {PATIENCE} s for {what}")
        time.sleep(0.05)


def expect_eq(wanted: object, seen: object) -> None:
    assert wanted == seen, f"wanted {wanted!r}, saw {seen!r}"


def expect_within(least: float, most: float, seen: float) -> None:
    """Compares to the nanosecond, as a float can miss a bound that the module met exactly."""
    assert round(least, 9) <= round(seen, 9) <= round(most, 9), \
        f"wanted {least} to {most}, saw {seen}"


def passes(test: Callable[[], None]) -> bool:
    """Python only prints an exception in a finalizer. Here it is a failure."""
    reports: list[str] = []
    sys.unraisablehook = lambda lost: reports.extend(traceback.format_exception(lost.exc_value))
    try:
        test()
    except (Exception, KeyboardInterrupt):
        reports.append(traceback.format_exc())
    for line in "".join(reports).splitlines():
        print("#", line)
    return not reports


def avoid_pauses() -> None:
    """Two things would add milliseconds to a timed test at a moment that nobody chose.

    One is a first read of a page of the interpreter from the host. The other is a
    collection that walks every object of the modules that were imported.
    """
    current_pages = 1
    if ctypes.CDLL(None).mlockall(current_pages):
        raise OSError("mlockall() failed")
    gc.freeze()


def run_tests(scope: dict[str, Any]) -> None:
    """Runs the tests named on the command line, or all, and exits."""
    tests = sys.argv[1:] or [name for name in scope if name.startswith("test_")]
    failed = False
    if os.environ.get("LEAKY_CLOCK") == "instructions":
        avoid_pauses()
    print(f"KTAP version 1\n1..{len(tests)}", flush=True)
    for number, name in enumerate(tests, 1):
        ok = passes(scope[name])
        failed |= not ok
        print("ok" if ok else "not ok", number, name.removeprefix("test_"), flush=True)
    sys.exit(failed)
