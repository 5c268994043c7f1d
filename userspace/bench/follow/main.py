# SPDX-License-Identifier: MIT
"""How often a server refuses its callers, and how much of its limit they use.

It prints its results as leaky-bench does. Only the subject "leaky" needs the module.
"""

import argparse
import asyncio
import contextlib
import gc
import importlib
import math
import multiprocessing
import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Coroutine
from http import HTTPStatus
from pathlib import Path

from clients import CLIENTS, PROCESSES, Case, Connections
from services import MINUTE, Nginx, Run, Service, Steady, Windows

CASES = {
    "windows": Case(Service(Windows, 500)),
    "steady": Case(Service(Steady, 500)),
    "slow-windows": Case(Service(Windows, 500, reply_time=10), callers=200),
    "slow-steady": Case(Service(Steady, 500, reply_time=10), callers=200),
    "stranger-windows": Case(Service(Windows, 500, stranger=0.3)),
    "stranger-steady": Case(Service(Steady, 500, stranger=0.3)),
    "nginx": Case(Nginx(10), seconds=MINUTE),
    # Every reply has 100 tokens, so 8,000 tokens a minute are 80 requests.
    "output": Case(Service(Steady, 80, reply_time=2, counts_within=math.inf,
                           says_what_is_left=False),
                   bucket=("--rate", "8k output tokens/min", "--burst", "8k"),
                   estimate=1000, output=100),
}
# These are short, and have both successes and refusals.
REHEARSALS = [Case(Nginx(10), seconds=2), Case(Service(Steady, 4, stranger=0.3), seconds=2)]
# The processes and the servers have this many seconds to get ready, and again to end.
LEAD = 20


class Trial:
    """One client at one server. What it makes lasts until the stack is closed."""

    def __init__(self, stack: contextlib.ExitStack, subject: str, name: str, case: Case,
                 start: int) -> None:
        self.subject, self.name, self.case = subject, name, case
        self.run = Run(start, start + case.seconds)
        self.path = Path(stack.enter_context(tempfile.TemporaryDirectory()), "socket")
        self.bucket = f"bench-{name}"
        if subject == "leaky":
            subprocess.check_call(["leaky", "create", self.bucket, *case.bucket])
            stack.callback(subprocess.check_call, ["leaky", "rm", self.bucket])

    async def work(self) -> None:
        """Runs the callers of one process."""
        call = CLIENTS[self.subject].make(self.case, Connections(self.path), self.bucket)

        async def repeat() -> None:
            while True:
                await call()

        if time.time() > self.run.start:
            raise RuntimeError("the callers were not ready in time")
        await asyncio.sleep(self.run.start - time.time())
        callers = asyncio.gather(*(repeat() for _ in range(self.case.callers // PROCESSES)))
        with contextlib.suppress(asyncio.TimeoutError):
            await asyncio.wait_for(callers, self.run.end - time.time())

    async def serve(self) -> None:
        async with self.case.server.serve(self.path, self.run):
            await asyncio.sleep(self.run.end + LEAD - time.time())
        self.report()

    def report(self) -> None:
        answers, taken = self.run.answers, self.run.taken
        refused = answers[HTTPStatus.TOO_MANY_REQUESTS]
        most = self.case.server.most(self.case.seconds)
        figures = {"refusals": refused, "refused": 100 * refused / answers.total(),
                   "used": 100 * (answers[HTTPStatus.OK] + taken) / most,
                   "taken": 100 * taken / most}
        # Every server reports at once, and print() may write a line and its end apart.
        sys.stdout.write("".join(f"{figure}-{self.name} {self.subject} {value:.4f}\n"
                                 for figure, value in figures.items()))
        sys.stdout.flush()


async def rehearse(subject: str, case: Case) -> None:
    """Brings all the code into memory, since a guest's clock can jump while it reads a file."""
    with contextlib.ExitStack() as stack:
        trial = Trial(stack, subject, "rehearsal", case, math.ceil(time.time()) + LEAD)
        async with case.server.serve(trial.path, trial.run):
            await trial.work()


def be_process(job: Callable[[], Coroutine[None, None, None]], seed: int) -> None:
    random.seed(seed)
    asyncio.run(job())


def measure(subjects: list[str], cases: dict[str, Case]) -> None:
    """The trials mostly sleep, so they all run at once, each at a server of its own."""
    fork, start = multiprocessing.get_context("fork"), math.ceil(time.time()) + LEAD
    with contextlib.ExitStack() as stack:
        trials = [Trial(stack, subject, name, case, start)
                  for subject in subjects for name, case in cases.items()]
        jobs = [trial.serve for trial in trials] + [trial.work for trial in trials] * PROCESSES
        processes = [fork.Process(target=be_process, args=(job, seed), daemon=True)
                     for seed, job in enumerate(jobs)]
        for process in processes:
            process.start()
        for process in processes:
            process.join()
    if any(process.exitcode for process in processes):
        sys.exit("leaky-bench: a server or its callers failed")


def load(package: str) -> bool:
    try:
        importlib.import_module(package)
    except ModuleNotFoundError as error:
        print(f"leaky-bench: {package} is not measured: {error}", file=sys.stderr)
        return False
    return True


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("subjects", nargs="+", choices=CLIENTS)
    subjects = [name for name in parser.parse_args().subjects if load(CLIENTS[name].package)]
    if not shutil.which("nginx"):
        sys.exit("leaky-bench: the part follow needs nginx on PATH")

    if "leaky" in subjects:
        for case in REHEARSALS:
            asyncio.run(rehearse("leaky", case))
    # Otherwise each process would search all that has been imported for garbage.
    gc.freeze()
    if subjects:
        measure(subjects, CASES)


if __name__ == "__main__":
    main()
