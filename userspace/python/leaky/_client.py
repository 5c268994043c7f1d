# SPDX-License-Identifier: MIT
"""One open file of a bucket, and the completions that it delivers."""

import asyncio
import contextlib
import ctypes
import os
import threading
import weakref
from collections import Counter
from collections.abc import Iterator

from . import _abi
from ._errors import open_failure
from ._library import library
from ._room import RoomQueue

Loop = asyncio.AbstractEventLoop
Answer = tuple[_abi.Outcome, bytes]

BATCH_SIZE = 2 * _abi.COMPLETION_MAX

# This lock is held across fork(), so that every file that a child inherits is in clients.
open_lock = threading.RLock()
clients: "weakref.WeakSet[Client]" = weakref.WeakSet()


class Client:
    """An open file, which all threads and event loops share.

    The Bucket and each request hold a reference to it. The file closes when the
    last one goes, so its descriptor is never reused during a call. A forked child
    closes it at once and sets fd to -1, so it cannot end its parent's requests.
    """

    fd = -1

    def __init__(self, name: str) -> None:
        self.name = name
        self.futures: dict[int, asyncio.Future[Answer]] = {}  # by tag
        self.watchers: Counter[Loop] = Counter()  # only a loop's own thread changes its count
        self.room_queues: weakref.WeakValueDictionary[Loop | None, RoomQueue]
        self.room_queues = weakref.WeakValueDictionary()
        # A NUL would cut the name short, perhaps to another bucket's.
        encoded = name.encode(errors="replace").replace(b"\0", b"?")
        with open_lock:
            clients.add(self)
            self.fd = library().leaky_open(encoded, os.O_RDWR | os.O_NONBLOCK)
        if self.fd < 0:
            raise open_failure(name, self.fd)

    def close(self) -> None:
        fd, self.fd = self.fd, -1
        if fd >= 0:
            os.close(fd)

    __del__ = close

    def room_queue(self, loop: Loop | None) -> RoomQueue:
        """Each loop has its own, or a blocking call could wait behind tasks that it blocks."""
        return self.room_queues.get(loop) or self.room_queues.setdefault(loop, RoomQueue())

    def completions(self) -> Iterator[tuple[int, Answer]]:
        batch = ctypes.create_string_buffer(BATCH_SIZE)
        while (length := library().leaky_read(self.fd, batch, BATCH_SIZE)) > 0:
            records = memoryview(batch)[:length]
            while records:
                done = _abi.Completion.from_buffer_copy(records)
                reply = records[done.reply_offset:][:done.outcome.reply_len]
                yield done.tag, (done.outcome, bytes(reply))
                records = records[done.size:]

    def collect(self, loop: Loop) -> None:
        """Passes each completion that is ready to its request. The caller is in loop's thread."""
        for tag, answer in self.completions():
            future = self.futures.pop(tag, None)
            if future and future.get_loop() is loop:
                deliver(future, answer)
            elif future:
                with contextlib.suppress(RuntimeError):  # its loop has closed
                    future.get_loop().call_soon_threadsafe(deliver, future, answer)

    @contextlib.contextmanager
    def watched(self, loop: Loop) -> Iterator[None]:
        """Makes loop collect completions for as long as any of its tasks is in this block."""
        if not self.watchers[loop]:
            loop.add_reader(self.fd, self.collect, loop)
        self.watchers[loop] += 1
        try:
            yield
        finally:
            self.watchers[loop] -= 1
            # A forked child shares its parent's epoll set, and must not change it.
            if not self.watchers[loop] and self.fd >= 0:
                del self.watchers[loop]
                loop.remove_reader(self.fd)


def deliver(future: "asyncio.Future[Answer]", answer: Answer) -> None:
    if not future.done():
        future.set_result(answer)


def close_inherited_files() -> None:
    """A child's copy of a file would keep the parent's places and leases after it died."""
    for client in clients:
        client.close()
    open_lock.release()


os.register_at_fork(before=open_lock.acquire, after_in_parent=open_lock.release,
                    after_in_child=close_inherited_files)
