# SPDX-License-Identifier: MIT
"""A bucket in the kernel, as its agent sees it."""

import contextlib
import ctypes
import errno
import os
import select
import threading
from collections.abc import Callable, Iterator
from typing import Any

from leaky import _abi
from leaky._client import Client
from leaky._errors import failure
from leaky._library import library

from . import structs
from .facts import NEVER, Allowance, Amount, Choice, Credit, KeyReport, Report, Uses

CHOICES = {Choice.NEEDY: _abi.KEY_NEEDY, Choice.NEWS: _abi.KEY_NEWS}


def nanoseconds(time: int) -> int:
    return min(time * 1000, _abi.WINDOW_MAX)


def naming(name: bytes) -> dict[str, Any]:
    """Returns the fields that name a key in a question."""
    return {"len": len(name), "name": tuple(name)}


def snapshot(name: str) -> _abi.Info | None:
    """Returns None if there is no bucket of that name, or if it cannot be opened."""
    with contextlib.suppress(OSError, ValueError), contextlib.closing(Client(name)) as client:
        return client.info_at_open
    return None


class KernelBucket:
    """An open file of a bucket.

    A reload hangs the file up, and waits for it to be closed. The agent's thread may be
    waiting for the store just then, so a second thread closes it.
    """

    def __init__(self, name: str) -> None:
        self.name = name
        self.client = Client(name)
        self.in_use = threading.Lock()
        self.poller = select.poll()
        self.poller.register(self.client.fd, select.POLLPRI)
        self.done, self.tell_done = os.pipe()
        self.closer = threading.Thread(target=self.close_at_hangup, daemon=True)
        self.closer.start()

    def close_at_hangup(self) -> None:
        poller = select.poll()
        poller.register(self.client.fd, select.POLLHUP)
        poller.register(self.done, select.POLLHUP)
        poller.poll()
        with self.in_use:
            self.client.close()

    def close(self) -> None:
        os.close(self.tell_done)
        self.closer.join()
        os.close(self.done)

    @contextlib.contextmanager
    def file(self) -> Iterator[int]:
        """Keeps the file open for the block, or raises Removed if it has been hung up."""
        with self.in_use:
            if self.client.fd < 0:
                raise failure(self.name, -errno.ENODEV)
            yield self.client.fd

    def call(self, function: Callable[..., int], raw: ctypes.Structure | None = None,
             unless: int = 0) -> bool:
        """Calls libleaky with the file, and with the struct and its size if there is one.

        Returns False for the error `unless`, and raises any other.
        """
        with self.file() as fd:
            result = function(fd) if raw is None else function(fd, raw, ctypes.sizeof(raw))
        if result not in (0, -unless):
            raise failure(self.name, result)
        return not result

    def wait(self, time: int) -> None:
        """Returns when a report is due, when the file is hung up, or after the time."""
        with self.file():
            self.poller.poll(time / 1000)

    def info(self) -> _abi.Info:
        with self.file():
            return self.client.info()

    def report(self) -> Report:
        raw, before = _abi.Report(), self.info()
        self.call(library().leaky_report_sized, raw)
        return structs.report_of(raw, before, self.info())

    def give(self, serial: int, credit: Credit) -> bool:
        cost, requests, output = credit.amount
        raw = _abi.Credit(serial, _abi.Amount(cost, requests), nanoseconds(credit.life),
                          nanoseconds(credit.wait), lease_ns=nanoseconds(credit.lease),
                          flags=_abi.CREDIT_ALL_KEYS * credit.all_keys)
        if requests and output < NEVER:
            raw.output, raw.flags = output, raw.flags | _abi.CREDIT_OUTPUT
        return self.call(library().leaky_give_credit_sized, raw, errno.ESTALE)

    def uses(self, key: bytes | None = None) -> Uses:
        room = (_abi.Use * (_abi.USES_MAX if key is None else _abi.KEY_USES_MAX))()
        raw = _abi.Usage(flags=_abi.USAGE_BUCKET if key is None else 0, **naming(key or b""),
                         uses=ctypes.addressof(room), room=len(room))
        if not self.call(library().leaky_save_sized, raw, errno.ENOENT):
            return {}
        return structs.uses_of(raw, room[:raw.count], key is not None)

    def allowances(self) -> tuple[Allowance, ...]:
        following = self.info().following
        return tuple(map(structs.allowance_of, following.allowances[:following.count]))

    def ask_key(self, flags: int, name: bytes = b"") -> KeyReport | None:
        raw = _abi.KeyReport(flags=flags, **naming(name))
        if not self.call(library().leaky_key_report_sized, raw, errno.ENOENT):
            return None
        return structs.key_report_of(raw, flags)

    def report_key(self, which: Choice | bytes) -> KeyReport | None:
        if isinstance(which, Choice):
            return self.ask_key(CHOICES[which])
        return self.ask_key(_abi.KEY_NAMED, which)

    def give_key(self, serial: int, name: bytes, amount: Amount, wait: int) -> None:
        text = ctypes.create_string_buffer(name)
        key = _abi.KeyRef(ctypes.addressof(text) if name else 0, len(name))
        self.call(library().leaky_give_key_credit_sized,
                  _abi.KeyCredit(key, serial, _abi.Units(*amount), nanoseconds(wait)), errno.ESTALE)

    def key_after(self, name: bytes | None) -> tuple[KeyReport, Uses] | None:
        key = self.ask_key(_abi.KEY_FIRST) if name is None else self.ask_key(_abi.KEY_NEXT, name)
        return (key, self.uses(key.name)) if key else None

    def resume(self) -> None:
        self.call(library().leaky_resume)

    def reset(self) -> None:
        self.call(library().leaky_reset)
