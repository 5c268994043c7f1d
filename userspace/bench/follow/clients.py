# SPDX-License-Identifier: MIT
"""The ways of keeping to a server's limit that are compared."""

import asyncio
import contextlib
import functools
import importlib
import random
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path
from typing import Any, NamedTuple

import leaky

from services import MINUTE, Nginx, Service, Windows

PROCESSES = 4
BACKOFF_FIRST, BACKOFF_MAX = 0.5, 60


@dataclass(frozen=True)
class Case:
    """A server, and the work that its callers have for it."""

    server: Service | Nginx
    seconds: int = 3 * MINUTE
    callers: int = 16
    bucket: tuple[str, ...] = ("--follow",)  # the options of "leaky create"
    # A call's output, as its caller estimates it and as it turns out, if the limit counts that.
    estimate: int | None = None
    output: int = 1


class Connections:
    """The least that will do as an HTTP client, since a real one is slow under emulation."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.idle: list[tuple[asyncio.StreamReader, asyncio.StreamWriter]] = []

    async def send(self) -> tuple[int, list[tuple[str, str]]]:
        """Returns the status and the headers of the reply."""
        reader, writer = (self.idle.pop() if self.idle else
                          await asyncio.open_unix_connection(self.path))
        writer.write(b"HEAD / HTTP/1.1\r\nHost: localhost\r\n\r\n")
        first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().rstrip().splitlines()
        self.idle.append((reader, writer))
        return int(first.split()[1]), [line.partition(": ")[::2] for line in lines]


# Each process makes one of these, which its callers await again and again.
Call = Callable[[], Awaitable[None]]


def with_leaky(case: Case, connections: Connections, name: str) -> Call:
    bucket = leaky.Bucket(name)

    async def call() -> None:
        async with bucket.turn(output=case.estimate) as turn:
            refused = turn.follow(*await connections.send())
            if case.estimate:
                turn.output = 0 if refused else case.output

    return call


def with_retries(case: Case, connections: Connections, name: str,
                 before: Call | None = None) -> Call:
    async def call() -> None:
        longest = BACKOFF_FIRST
        while True:
            if before:
                await before()
            if (await connections.send())[0] == HTTPStatus.OK:
                return
            await asyncio.sleep(random.uniform(0, longest))
            longest = min(2 * longest, BACKOFF_MAX)

    return call


def with_sdk(case: Case, connections: Connections, name: str) -> Call:
    openai, httpx = map(importlib.import_module, ("openai", "httpx"))

    async def send(request: object) -> Any:
        status, headers = await connections.send()
        return httpx.Response(status, headers=headers)

    client = openai.AsyncOpenAI(api_key="none", base_url="http://localhost",
                                http_client=httpx.AsyncClient(transport=httpx.MockTransport(send)))

    async def call() -> None:
        # When the SDK gives up, the caller goes on to its next piece of work.
        with contextlib.suppress(openai.RateLimitError):
            await client.post("/", cast_to=httpx.Response)

    return call


def with_aiolimiter(case: Case, connections: Connections, name: str) -> Call:
    """Each process has an equal part of the limit, with as much burst as the server bears."""
    server, make = case.server, importlib.import_module("aiolimiter").AsyncLimiter
    if isinstance(server, Nginx):
        limiter = make(server.rate / PROCESSES, 1)
    elif server.limit is Windows:
        limiter = make(1, MINUTE * PROCESSES / server.size)
    else:
        limiter = make(server.size * case.output / PROCESSES, MINUTE)
    acquire = functools.partial(limiter.acquire, case.estimate or 1)
    return with_retries(case, connections, name, acquire)


class Client(NamedTuple):
    make: Callable[[Case, Connections, str], Call]  # the text names the case's bucket
    package: str  # what it needs


# By their columns in the report.
CLIENTS = {
    "leaky": Client(with_leaky, "leaky"),
    "retries": Client(with_retries, "asyncio"),
    "sdk": Client(with_sdk, "openai"),
    "aiolimiter": Client(with_aiolimiter, "aiolimiter"),
}
