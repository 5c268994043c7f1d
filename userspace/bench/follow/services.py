# SPDX-License-Identifier: MIT
"""Servers that enforce a limit, and count the requests that they serve and refuse."""

import asyncio
import contextlib
import math
import random
import time
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from email.utils import formatdate
from http import HTTPStatus
from pathlib import Path

MINUTE = 60
# "return" would answer before limit_req has run, so the answer is an empty_gif.
NGINX_CONFIG = """
daemon off; master_process off; pid nginx.pid; events {}
http {
  client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .;
  uwsgi_temp_path .; scgi_temp_path .;
  log_format brief '$msec $status'; access_log access.log brief;
  limit_req_zone all zone=all:1m rate=%(rate)dr/s; limit_req_status 429;
  limit_req zone=all burst=%(rate)d nodelay; limit_req_log_level info;
  keepalive_requests 1000000000; keepalive_timeout 1h;
  server { listen unix:%(path)s; location / { empty_gif; } }
}
"""


@dataclass
class Run:
    """One measurement. Its moments are Unix times, and only what comes between them counts."""

    start: int
    end: int
    answers: Counter[int] = field(default_factory=Counter)  # to the callers, by status
    taken: int = 0  # by the stranger


class Limit(ABC):
    """Allows so many requests a minute. It is whole at the start."""

    def __init__(self, size: int, start: int) -> None:
        self.size, self.start = size, start
        self.left, self.updated = float(size), float(start)

    def take(self, now: float) -> bool:
        self.left, self.updated = self.left_at(now), now
        if self.left < 1:
            return False
        self.left -= 1
        return True

    @abstractmethod
    def left_at(self, now: float) -> float: ...

    @abstractmethod
    def retry_after(self) -> int: ...

    @abstractmethod
    def headers(self) -> str: ...

    @staticmethod
    @abstractmethod
    def most(size: int, seconds: int) -> float:
        """Returns how many requests it can allow in so long."""


class Windows(Limit):
    """Becomes whole again each minute, and says so as GitHub does."""

    def reset(self) -> int:
        return self.start + MINUTE * (int(self.updated - self.start) // MINUTE + 1)

    def left_at(self, now: float) -> float:
        return self.size if now >= self.reset() else self.left

    def retry_after(self) -> int:
        return math.ceil(self.reset() - self.updated)

    def headers(self) -> str:
        return (f"x-ratelimit-limit: {self.size}\r\n"
                f"x-ratelimit-remaining: {int(self.left)}\r\n"
                f"x-ratelimit-reset: {self.reset()}\r\n")

    @staticmethod
    def most(size: int, seconds: int) -> float:
        return size * math.ceil(seconds / MINUTE)


class Steady(Limit):
    """A token bucket that holds a minute's requests, and says so as OpenAI does."""

    def time_until(self, left: float) -> float:
        return (left - self.left) * MINUTE / self.size

    def left_at(self, now: float) -> float:
        return min(self.left + (now - self.updated) * self.size / MINUTE, self.size)

    def retry_after(self) -> int:
        return math.ceil(self.time_until(1))

    def headers(self) -> str:
        return (f"x-ratelimit-limit-requests: {self.size}\r\n"
                f"x-ratelimit-remaining-requests: {int(self.left)}\r\n"
                f"x-ratelimit-reset-requests: {self.time_until(self.size):.3f}s\r\n")

    @staticmethod
    def most(size: int, seconds: int) -> float:
        return size + size * seconds / MINUTE


@dataclass(frozen=True)
class Service:
    """A mock of an API. It counts a request some time after it comes, and replies later still."""

    limit: type[Limit]
    size: int
    reply_time: float = 0.5  # on average; each takes from half of this to one and a half times
    counts_within: float = 0.05
    says_what_is_left: bool = True
    stranger: float = 0  # the share of the limit that another user of the account asks for

    def most(self, seconds: int) -> float:
        return self.limit.most(self.size, seconds)

    async def answer(self, limit: Limit, run: Run) -> bytes:
        duration = self.reply_time * random.uniform(0.5, 1.5)
        delay = random.uniform(0, min(self.counts_within, duration))
        await asyncio.sleep(delay)
        now = time.time()
        status = HTTPStatus.OK if limit.take(now) else HTTPStatus.TOO_MANY_REQUESTS
        if now < run.end:
            run.answers[status] += 1
        # The headers tell of this moment, so they are out of date when a slow reply brings them.
        headers = limit.headers() if self.says_what_is_left else ""
        if status == HTTPStatus.OK:
            await asyncio.sleep(duration - delay)
        else:
            headers += f"retry-after: {limit.retry_after()}\r\n"
        return (f"HTTP/1.1 {status.value} {status.phrase}\r\ndate: {formatdate(usegmt=True)}\r\n"
                f"{headers}content-length: 0\r\n\r\n").encode()

    def start_stranger(self, limit: Limit, run: Run) -> None:
        """Its requests come at random, and each one that is refused is sent again when told."""
        def send() -> None:
            if (now := time.time()) >= run.end:
                return
            if limit.take(now):
                run.taken += 1
            else:
                loop.call_later(limit.retry_after(), send)

        loop, chance, due = asyncio.get_running_loop(), random.Random(0), float(run.start)
        while self.stranger and due < run.end:
            due += chance.expovariate(self.stranger * self.size / MINUTE)
            loop.call_later(due - time.time(), send)

    @contextlib.asynccontextmanager
    async def serve(self, path: Path, run: Run) -> AsyncIterator[None]:
        limit = self.limit(self.size, run.start)

        async def converse(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            ended = asyncio.IncompleteReadError, asyncio.CancelledError, ConnectionError
            with contextlib.closing(writer), contextlib.suppress(*ended):
                while await reader.readuntil(b"\r\n\r\n"):
                    writer.write(await self.answer(limit, run))

        async with await asyncio.start_unix_server(converse, path, backlog=1024):
            self.start_stranger(limit, run)
            yield


@dataclass(frozen=True)
class Nginx:
    """A real nginx, which allows a burst of a second's requests and refuses with no hint."""

    rate: int

    def most(self, seconds: int) -> float:
        return 1 + self.rate + self.rate * seconds

    @contextlib.asynccontextmanager
    async def serve(self, path: Path, run: Run) -> AsyncIterator[None]:
        path.with_name("nginx.conf").write_text(NGINX_CONFIG % {"rate": self.rate, "path": path})
        nginx = await asyncio.create_subprocess_exec("nginx", "-p", path.parent,
                                                     "-c", "nginx.conf", "-e", "stderr")
        try:
            while not path.exists():
                if nginx.returncode is not None:
                    raise RuntimeError("nginx did not start")
                await asyncio.sleep(0.01)
            yield
        finally:
            if nginx.returncode is None:
                nginx.terminate()
                await nginx.wait()
        log = map(str.split, path.with_name("access.log").read_text().splitlines())
        run.answers.update(int(status) for moment, status in log if float(moment) < run.end)
