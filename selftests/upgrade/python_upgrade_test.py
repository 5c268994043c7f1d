#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0
"""Today's Python package on the module of release 1.0."""

import asyncio
import os
import sys
from pathlib import Path

import leaky

sys.path.append(f"{os.environ['LEAKY_TESTS']}/../../../selftests/lib")

from python_ktap import expect_eq, raises, run_tests, take, take_async  # noqa: E402


def test_what_asks_for_nothing_new_works():
    bucket = leaky.Bucket("plain", rate="100/s", burst=2, quota="10/h", capacity=1)

    async def several():
        return await asyncio.gather(*(take_async(bucket) for _ in range(5)))

    turns = [take(bucket), *asyncio.run(several())]
    bucket.hold(60)
    info = bucket.info()
    expect_eq(([False] * 6, 6, "hold", None, ()),
              ([turn.revoked for turn in turns], info.limits[1].used, info.blocker, info.key_by,
               info.key_limits))


def test_anything_more_says_that_the_module_is_older():
    bucket = leaky.Bucket("more", rate="100/s")
    for call in (lambda: take(bucket, key="a"), lambda: bucket.hold(1, key="a"), bucket.keys,
                 lambda: bucket.key_info("a"), lambda: bucket.charge(1)):
        raises(leaky.Error, "module is older.*leaky reload", call)
    for settings in (dict(key_rate="1/s"), dict(max_lease=5), dict(resets="00:00 UTC"),
                     dict(shared=True)):
        raises(OSError, "module is older.*leaky reload", leaky.Bucket, "new", quota="5/d",
               **settings)
    assert not Path("/dev/leaky.d/new").exists()


run_tests(globals())
