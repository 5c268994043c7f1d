# SPDX-License-Identifier: MIT
"""A stand-in for leaky.Bucket in unit tests. It needs no module and no library.

    bucket = leaky.testing.Bucket()
    code_under_test(bucket)
    assert [turn.cost for turn in bucket.turns] == [1, 1]

It paces nothing, so leaky never uses it unless a test does.
"""

import threading
import time
from dataclasses import dataclass
from typing import Any

from . import _abi, _bucket
from ._errors import RESULTS, Error, NotFree, Refused, failure
from ._info import Info, describe
from ._values import Delay, Priority, Terms, nanoseconds
from ._wakeup import Answer

__all__ = ["Bucket", "Record"]


@dataclass(kw_only=True)
class Record:
    """One turn that the stand-in gave."""

    cost: int  # as asked for
    true_cost: int | None  # None until the turn has ended
    priority: Priority
    timeout: float | None
    payload: bytes | None  # None for turn()


class _Request:
    def __init__(self, bucket: "Bucket", terms: Terms, payload: bytes | None) -> None:
        timeout = None if terms.timeout_ns == _abi.FOREVER else terms.timeout_ns / _abi.SEC
        self.bucket = bucket
        self.cost = self.true_cost = terms.cost
        self.ended = False
        self.record = Record(cost=terms.cost, true_cost=None, timeout=timeout, payload=payload,
                             priority=_abi.PRIORITIES[terms.priority])

    def run(self) -> Answer:
        self.bucket._give_turn(self.record)
        return _abi.Outcome(turn_ns=time.monotonic_ns()), b""

    async def run_async(self) -> Answer:
        return self.run()

    def end(self) -> None:
        self.ended = True
        self.record.true_cost = self.true_cost


class Bucket(_bucket.Bucket):
    """Gives every turn at once. It takes the arguments of leaky.Bucket, and ignores settings.

    turns has a Record of each turn, holds has what each hold() was given, and
    refusals has each exception that refuse() made it raise.
    """

    def __init__(self, name: str = "default", **arguments: Any) -> None:
        self.turns: list[Record] = []
        self.holds: list[Delay] = []
        self.refusals: list[Error] = []
        self._lock = threading.Lock()
        self._closed = False
        self.refuse(times=0)
        super().__init__(name, **arguments)

    def refuse(self, error: type[Error] = NotFree, *, times: int | None = 1,
               retry_after: float = 0.0) -> None:
        """Make the next requests raise error: that many times, or with None until told again."""
        results = {kind: -code for code, (kind, _) in RESULTS.items()}
        if error not in results:
            raise TypeError(f"error must be a class such as leaky.TimedOut, not {error!r}")
        if times is not None and times < 0:
            raise ValueError(f"times must be None or at least 0, not {times}")
        retry_ns = nanoseconds("retry_after", retry_after) if issubclass(error, Refused) else 0
        with self._lock:
            self._refusal = results[error], _abi.Outcome(retry_ns=retry_ns)
            self._refusals_left = times

    def info(self) -> Info:
        """Describe a gate with no limits. Only the leases, turns and costs are counted."""
        self._check_open()
        turns = list(self.turns)
        raw = _abi.Info(name=self.name.encode(), flags=_abi.INFO_GATE,
                        active=sum(turn.true_cost is None for turn in turns))
        raw.counters.turns = len(turns)
        raw.counters.cost = sum(turn.cost if turn.true_cost is None else turn.true_cost
                                for turn in turns)
        return describe(raw)

    def close(self) -> None:
        self._closed = True

    def __repr__(self) -> str:
        return f"leaky.testing.Bucket({self.name!r})"

    def _check_open(self) -> None:
        if self._closed:
            raise ValueError(f"{self!r} is closed")

    def _give_turn(self, record: Record) -> None:
        with self._lock:
            if self._refusals_left == 0:
                self.turns.append(record)
                return
            if self._refusals_left:
                self._refusals_left -= 1
            error = failure(self.name, *self._refusal)
            self.refusals.append(error)
        raise error

    def _connect(self, options: list[str]) -> None:
        pass

    def _hold(self, delay: Delay, most_ns: int | None) -> None:
        self._check_open()
        self.holds.append(delay)

    def _request(self, terms: Terms, payload: bytes | None = None) -> _Request:
        self._check_open()
        return _Request(self, terms, payload)
