# SPDX-License-Identifier: MIT
"""How the caller of one request sleeps and is woken: a thread, a task or a greenlet.

wake() is called in the caller's own loop, and ends its wait() or else its next
one. wait() may also end for no reason, so its caller checks what it waits for.
"""

import asyncio
import contextlib
import importlib
import queue
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

Action = Callable[[], object]

# asyncio exports this form too. Outside a loop it returns None, and raises no costly exception.
running_loop: Callable[[], asyncio.AbstractEventLoop | None] = asyncio._get_running_loop


class ThreadWakeup:
    """A thread has no loop. It waits here only for room, and in the kernel for its turn."""

    def __init__(self) -> None:
        # Unlike an Event, this has no lock that an interrupt could leave held.
        self.queue: queue.SimpleQueue[None] = queue.SimpleQueue()

    def wake(self) -> None:
        self.queue.put(None)

    def wait(self, timeout: float | None) -> None:
        with contextlib.suppress(queue.Empty):
            self.queue.get(timeout=timeout)


class LoopWakeup(ABC):
    """A caller that must not block its event loop, and so is sent its answer."""

    loop: Any  # the event loop that runs the caller

    def wake_from(self, loop: object) -> None:
        if loop is self.loop:
            self.wake()
        else:
            self.wake_from_any_thread()

    @abstractmethod
    def wake(self) -> None:
        """Wakes the caller from its own loop."""

    @abstractmethod
    def wake_from_any_thread(self) -> None:
        """Wakes the caller from outside its loop."""

    @abstractmethod
    def watch(self, fd: int, readable: Action) -> Action:
        """Makes the loop call readable whenever fd is. Returns a function that stops that."""


class TaskWakeup(LoopWakeup):
    """A task of asyncio."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.loop = loop
        self.event = asyncio.Event()

    def wake(self) -> None:
        if not self.loop.is_closed():
            self.event.set()

    def wake_from_any_thread(self) -> None:
        with contextlib.suppress(RuntimeError):  # the loop has closed
            self.loop.call_soon_threadsafe(self.wake)

    def watch(self, fd: int, readable: Action) -> Action:
        loop = self.loop
        loop.add_reader(fd, readable)
        return lambda: loop.remove_reader(fd)

    async def wait(self, timeout: float | None) -> None:
        timer = None if timeout is None else self.loop.call_later(timeout, self.wake)
        try:
            await self.event.wait()
        finally:
            if timer:
                timer.cancel()
        self.event.clear()


class GreenletWakeup(LoopWakeup):
    """A greenlet of gevent. Its loop is the thread's hub, which owns the native loop."""

    def __init__(self) -> None:
        self.loop = importlib.import_module("gevent").get_hub()
        self.event = importlib.import_module("gevent.event").Event()

    def wake(self) -> None:
        self.event.set()

    def wake_from_any_thread(self) -> None:
        self.loop.loop.run_callback_threadsafe(self.wake)

    def watch(self, fd: int, readable: Action) -> Action:
        watcher = self.loop.loop.io(fd, 1)  # 1 is for reading
        watcher.start(readable)
        return lambda: (watcher.stop(), watcher.close())

    def wait(self, timeout: float | None) -> None:
        self.event.wait(timeout)
        self.event.clear()


def gevent_has_patched() -> bool:
    """Whether gevent has patched this process, so that a blocking call stops every greenlet."""
    monkey = sys.modules.get("gevent.monkey")
    return monkey is not None and bool(monkey.is_anything_patched())
