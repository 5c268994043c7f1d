# SPDX-License-Identifier: MIT
"""What a free turn costs from Python. leaky-bench runs this, and passes on what it prints."""

import argparse
import asyncio
import importlib
import statistics
import sys
import time
from collections.abc import Awaitable, Callable
from types import ModuleType

import leaky

# The median leaves out the first batch's loading of code.
BATCHES, TURNS = 5, 100
# No limiter makes a caller wait at this many turns a second.
FREE = 10**9


def report(figure: str, subject: str, moments: list[int]) -> None:
    spans = [end - start for start, end in zip(moments, moments[1:])]
    print(figure, subject, statistics.median(spans) / TURNS, flush=True)


def measure(subject: str, turn: Callable[[], object]) -> None:
    moments = [time.monotonic_ns()]
    for _ in range(BATCHES):
        for _ in range(TURNS):
            turn()
        moments.append(time.monotonic_ns())
    report("python", subject, moments)


async def measure_async(subject: str, turn: Callable[[], Awaitable[object]]) -> None:
    moments = [time.monotonic_ns()]
    for _ in range(BATCHES):
        for _ in range(TURNS):
            await turn()
        moments.append(time.monotonic_ns())
    report("asyncio", subject, moments)


def measure_leaky(bucket: leaky.Bucket) -> None:
    def turn() -> None:
        with bucket.turn():
            pass

    async def async_turn() -> None:
        async with bucket.turn():
            pass

    measure("leaky", turn)
    asyncio.run(measure_async("leaky", async_turn))


def measure_pyrate(pyrate: ModuleType) -> None:
    rates = [pyrate.Rate(FREE, pyrate.Duration.SECOND)]
    buckets = {"pyrate": pyrate.InMemoryBucket, "pyrate+": pyrate.MultiprocessBucket.init}
    for subject, make in buckets.items():
        limiter = pyrate.Limiter(make(rates))
        measure(subject, limiter.try_acquire)
        asyncio.run(measure_async(subject, limiter.try_acquire_async))


def measure_aiolimiter(aiolimiter: ModuleType) -> None:
    limiter = aiolimiter.AsyncLimiter(FREE, 1)

    async def turn() -> None:
        async with limiter:
            pass

    asyncio.run(measure_async("aiolimiter", turn))


ALTERNATIVES = {"pyrate_limiter": measure_pyrate, "aiolimiter": measure_aiolimiter}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="leave out the alternatives")
    parser.add_argument("bucket", help="a gate whose turns are always free")
    args = parser.parse_args()

    measure_leaky(leaky.Bucket(args.bucket))
    for name in [] if args.quick else ALTERNATIVES:
        try:
            module = importlib.import_module(name)
        except ModuleNotFoundError as error:
            print(f"leaky-bench: {name} is not measured: {error}", file=sys.stderr)
        else:
            ALTERNATIVES[name](module)


if __name__ == "__main__":
    main()
