# SPDX-License-Identifier: MIT
"""One open file of a bucket, and the completions that it delivers."""

import contextlib
import ctypes
import errno
import io
import os
import threading
import weakref
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

from . import _abi
from ._errors import OLDER_MODULE, Error, failure
from ._layout import unpack_completion
from ._library import library, library_with_gil, open_bucket
from ._room import RoomQueues
from ._wakeup import Action, LoopWakeup

BATCH_SIZE = 2 * _abi.COMPLETION_MAX
COMPLETION_SIZE = ctypes.sizeof(_abi.Completion)
# An idle agent reports every 4 s. The command also takes one for missing after this long.
SILENCE_NS = 15 * _abi.SEC

# This lock is held across fork(), so that every file that a child inherits is in clients.
open_lock = threading.RLock()
clients: "weakref.WeakSet[Client]" = weakref.WeakSet()


class Recipient(Protocol):
    """A request that awaits its completion. KernelRequest describes these fields."""

    result: int | None
    id: int
    turn_ns: int
    waited_ns: int
    fresh_ns: int
    status: int
    reply: bytes
    wakeup: LoopWakeup | None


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
    kept_stale_ns = 0  # the moment at which a request last started on a stale turn
    has_logged_reply = False  # it has logged that a server's reply could not be read

    def __init__(self, name: str, options: Sequence[str] = ()) -> None:
        self.name = name
        # Each turn calls these, and looking them up is slow. They have no argtypes.
        self.leaky_do: Callable[..., int] = library().leaky_do_sized
        self.leaky_submit: Callable[..., int] = library_with_gil().leaky_submit_sized
        self.leaky_finish: Callable[..., int] = library_with_gil().leaky_finish_cost
        self.submitted: dict[int, Recipient] = {}  # by serial
        self.loops: dict[int, int] = {}  # id() of the event loop that must end each lease, likewise
        self.watches: dict[object, Watch] = {}  # by loop; only that loop changes its entry
        self.room_queues = RoomQueues()
        with open_lock:
            clients.add(self)
            self.fd, self.warning = open_bucket(name, options)
        self.reader = io.FileIO(self.fd, closefd=False)
        self.info_at_open = self.info()
        # These two are fixed when the bucket is made.
        self.key_by: int = self.info_at_open.extras.key_by
        self.is_gate = bool(self.info_at_open.flags & _abi.INFO_GATE)
        # Module 1.1 neither follows a server nor counts output.
        self.can_follow = bool(self.info_at_open.extras.mask & _abi.EXTRA_FOLLOW)

    def close(self) -> None:
        fd, self.fd = self.fd, -1
        if fd >= 0:
            self.room_queues.closed = True
            os.close(fd)

    __del__ = close

    def info(self) -> _abi.Info:
        raw = _abi.Info()
        if result := library().leaky_info_sized(self.fd, raw, ctypes.sizeof(raw)):
            raise failure(self.name, result)
        return raw

    def agent_is_missing(self) -> bool:
        with contextlib.suppress(Error):
            info = self.info()
            return bool(info.extras.shared and info.report_age_ns > SILENCE_NS)
        return False

    def no_turn(self, result: int, outcome: _abi.Outcome | None = None) -> Error:
        """A refusal whose hint is certain is not for lack of credit, so it costs no snapshot."""
        may_lack_credit = result == -errno.ETIMEDOUT or bool(
            outcome and outcome.flags & _abi.OUTCOME_UNKNOWN)
        return failure(self.name, result, outcome, may_lack_credit and self.agent_is_missing())

    def key_info(self, key: bytes | None) -> _abi.KeyInfo | None:
        raw, name = _abi.KeyInfo(), key or b""
        raw.len = len(name)
        raw.name[:len(name)] = name
        return raw if self.read_key(raw) else None

    def read_key(self, raw: _abi.KeyInfo) -> bool:
        """Fills in the key that raw asks for, or returns False if there is none."""
        result: int = library().leaky_key_info_sized(self.fd, raw, ctypes.sizeof(raw))
        if result not in (0, -errno.ENOENT):
            raise failure(self.name, result)
        return not result

    def require_keys(self, in_request: bool = False) -> None:
        """Says why a key is wrong here, which the module's EINVAL would not."""
        if not self.key_by:
            raise Error(errno.EINVAL, "the bucket has no keys; create it anew with a key's "
                        "limit, such as --key-rate, or with --fair", self.name)
        if in_request and self.key_by != _abi.KEY_BY_REQUEST:
            raise Error(errno.EINVAL, "the bucket has --key-by, so the kernel names each "
                        "request's key; leave the key out", self.name)

    def require_following(self) -> None:
        if not self.can_follow:
            raise Error(errno.ENOTTY, OLDER_MODULE, self.name)

    def collect(self, loop: object) -> bool:
        """Passes each completion that is ready to its request, and says if there was any.

        The caller runs in loop, which is None for a plain thread.
        """
        found = False
        while self.collect_batch(loop):
            found = True
        return found

    def collect_batch(self, loop: object) -> bool:
        """As collect(), but it reads only once."""
        try:
            batch = self.reader.read(BATCH_SIZE) if self.fd >= 0 else None
        except OSError:  # the bucket was removed, and its last records have been read
            return False
        if not batch:
            return False
        start, length = 0, len(batch)
        # The records of module 1.1 end before fresh_ns, so unpacking one may pass the last.
        if not self.can_follow:
            batch += bytes(COMPLETION_SIZE)
        while start < length:
            (size, offset, serial, job, turn_ns, waited_ns, result, status, reply_len,
             fresh_ns) = unpack_completion(batch, start)
            if (request := self.submitted.pop(serial, None)) is not None:
                request.id, request.turn_ns, request.waited_ns = job, turn_ns, waited_ns
                request.fresh_ns = fresh_ns if offset >= COMPLETION_SIZE else 0
                request.status = status
                if reply_len:
                    request.reply = batch[start + offset:start + offset + reply_len]
                request.result = result  # last, as the request's own thread may be looking
                if (wakeup := request.wakeup) is not None:
                    wakeup.wake_from(loop)
            start += size
        return True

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
