# SPDX-License-Identifier: MIT
"""One open file of a bucket, and the completions that it delivers."""

import contextlib
import ctypes
import os
import threading
import weakref
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from . import _abi
from ._library import library, open_bucket
from ._room import RoomQueue
from ._wakeup import Action, Answer, LoopWakeup

BATCH_SIZE = 2 * _abi.COMPLETION_MAX

# This lock is held across fork(), so that every file that a child inherits is in clients.
open_lock = threading.RLock()
clients: "weakref.WeakSet[Client]" = weakref.WeakSet()


@dataclass
class Watch:
    """A loop's watch on the file, and the number of requests that need it."""

    stop: Action
    users: int = 0


class Client:
    """An open file, which all threads and event loops share.

    The Bucket and each request hold a reference to it. The file closes when the
    last one goes, so its descriptor is never reused during a call. A forked child
    closes it at once and sets fd to -1, so it cannot end its parent's requests.
    """

    fd = -1

    def __init__(self, name: str, options: Sequence[str] = ()) -> None:
        self.name = name
        self.submitted: dict[int, LoopWakeup] = {}  # who awaits a completion, by tag
        self.watches: dict[object, Watch] = {}  # by loop; only that loop changes its entry
        self.room_queues: weakref.WeakValueDictionary[object, RoomQueue]  # by loop
        self.room_queues = weakref.WeakValueDictionary()
        with open_lock:
            clients.add(self)
            self.fd, self.warning = open_bucket(name, options)

    def close(self) -> None:
        fd, self.fd = self.fd, -1
        if fd >= 0:
            os.close(fd)

    __del__ = close

    def room_queue(self, loop: object) -> RoomQueue:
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

    def collect(self, loop: object) -> bool:
        """Passes each completion that is ready to its request, and says if there was any.

        The caller runs in loop, which is None for a plain thread.
        """
        found = False
        for tag, answer in self.completions():
            found = True
            if wakeup := self.submitted.pop(tag, None):
                wakeup.answer = answer
                if wakeup.loop is loop:
                    wakeup.wake()
                else:
                    wakeup.wake_from_any_thread()
        return found

    @contextlib.contextmanager
    def watched(self, wakeup: LoopWakeup) -> Iterator[None]:
        """Makes a loop collect completions for as long as any of its callers is in this block."""
        loop = wakeup.loop
        if not (watch := self.watches.get(loop)):
            stop = wakeup.watch(self.fd, lambda: self.collect(loop))
            watch = self.watches[loop] = Watch(stop)
        watch.users += 1
        try:
            yield
        finally:
            watch.users -= 1
            # A forked child shares its parent's epoll set, and must not change it.
            if not watch.users and self.fd >= 0:
                del self.watches[loop]
                watch.stop()


def close_inherited_files() -> None:
    """A child's copy of a file would keep the parent's places and leases after it died."""
    for client in clients:
        client.close()
    open_lock.release()


os.register_at_fork(before=open_lock.acquire, after_in_parent=open_lock.release,
                    after_in_child=close_inherited_files)
