# SPDX-License-Identifier: MIT
"""A bucket in the kernel, as its agent sees it. Each time is rounded to the safe side."""

import contextlib
import ctypes
import errno
import os
import select
import threading
from collections.abc import Callable, Iterator

from leaky import _abi
from leaky._client import Client
from leaky._errors import failure
from leaky._library import library

from .facts import NEVER, Amount, Limit, Own, Report, Use


def round_up(ns: int) -> int:
    return min(-(-ns // 1000), NEVER)


def limit_of(raw: _abi.Limit, refill: _abi.Refill) -> Limit | None:
    """Returns None for a gap, which is not shared, and for an unused entry."""
    kind = _abi.KINDS.get(raw.kind)
    if kind == "quota":
        kind = "calendar" if refill.calendar else "sliding"
    elif kind != "rate":
        return None
    return Limit(kind, "requests" if raw.flags & _abi.LIMIT_REQUESTS else "cost", raw.amount,
                 raw.window_ns, raw.burst, refill.calendar.decode())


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

    def call(self, function: Callable[..., int], raw: ctypes.Structure | None = None) -> None:
        """Calls libleaky with the file, and with the struct and its size if there is one."""
        with self.file() as fd:
            result = function(fd) if raw is None else function(fd, raw, ctypes.sizeof(raw))
        if result:
            raise failure(self.name, result)

    def wait(self, time: int) -> None:
        """Returns when a report is due, when the file is hung up, or after the time."""
        with self.file():
            self.poller.poll(time / 1000)

    def info(self) -> _abi.Info:
        with self.file():
            return self.client.info()

    def report(self) -> Report:
        raw, earlier = _abi.Report(), self.info()
        self.call(library().leaky_report_sized, raw)
        info, limits = self.info(), list(map(limit_of, raw.limits, raw.refills))
        return Report(
            record=raw.shared.decode(), instance=raw.instance, serial=raw.serial,
            closed=bool(raw.flags & _abi.REPORT_CLOSED), need=raw.need,
            waiting=Amount(raw.waiting.cost, raw.waiting.requests),
            used=Amount(raw.used.cost % NEVER, raw.used.requests % NEVER),
            refund=Amount(raw.refund, raw.refund_requests),
            refund_age=round_up(raw.refund_age_ns),
            holds=raw.holds, hold=round_up(raw.hold_ns),
            max_stall=round_up(info.settings.max_stall_ns),
            limits=tuple(filter(None, limits)),
            own={limit.text: Own(min(before, NEVER), min(after, NEVER))
                 for limit, before, after in zip(limits, earlier.used, info.used) if limit},
            resets={refill.calendar.decode(): round_up(moment)
                    for refill, moment in zip(raw.refills, raw.resets_ns) if moment})

    def give(self, serial: int, amount: Amount, life: int, wait: int) -> bool:
        raw = _abi.Credit(serial, _abi.Amount(*amount), life * 1000,
                          min(wait * 1000, _abi.WINDOW_MAX))
        try:
            self.call(library().leaky_give_credit_sized, raw)
        except OSError as error:
            if error.errno != errno.ESTALE:
                raise
            return False
        return True

    def uses(self) -> dict[Limit, list[Use]]:
        room = (_abi.Use * _abi.USES_MAX)()
        raw = _abi.Usage(flags=_abi.USAGE_BUCKET, uses=ctypes.addressof(room), room=len(room))
        self.call(library().leaky_save_sized, raw)

        # Which calendar a quota has makes no difference to what it has on record.
        limits = [limit_of(limit, _abi.Refill()) for limit in raw.limits]
        uses: dict[Limit, list[Use]] = {}
        for index, limit in enumerate(limits):
            if limit:
                uses[limit] = [
                    Use(round_up(use.amount) if limit.kind == "rate" else min(use.amount, NEVER),
                        use.age_ns // 1000) for use in room[:raw.count] if use.limit == index]
        return uses

    def resume(self) -> None:
        self.call(library().leaky_resume)

    def reset(self) -> None:
        self.call(library().leaky_reset)
