# SPDX-License-Identifier: MIT
"""A stand-in for leaky.Bucket in unit tests. It needs no module and no library.

    bucket = leaky.testing.Bucket()
    code_under_test(bucket)
    assert [turn.cost for turn in bucket.turns] == [1, 1]

It paces nothing, so leaky never uses it unless a test does.
"""

import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from http import HTTPStatus
from typing import Any

from . import _abi, _bucket
from ._errors import RESULTS, Error, NotFree, Refused, failure
from ._follow import Report, Verdict
from ._info import Info, KeyInfo, describe
from ._values import Delay, Key, Priority, Terms, check_key, key_as_text, nanoseconds

__all__ = ["Bucket", "Record", "Report"]


@dataclass(kw_only=True)
class Record:
    """One turn that the stand-in gave."""

    cost: int  # as asked for
    true_cost: int | None  # None until the turn has ended
    priority: Priority
    timeout: float | None
    payload: bytes | None  # None for turn()
    key: str | None = None  # as text, even if it was given as bytes
    revoked: bool = False
    output: int | None = None  # as asked for
    true_output: int | None = None  # None until the turn has ended, or if it had none


def _active(turns: list[Record]) -> int:
    return sum(turn.true_cost is None and not turn.revoked for turn in turns)


def _cost(turns: list[Record]) -> int:
    return sum(turn.cost if turn.true_cost is None else turn.true_cost for turn in turns)


class _Request:
    turn_ns = waited_ns = status = 0
    reply = b""

    def __init__(self, bucket: "Bucket", terms: Terms, payload: bytes | None) -> None:
        self.cost, self.true_output, timeout_ns, priority, _, self.key = terms
        timeout = None if timeout_ns is None else timeout_ns / _abi.SEC
        self.bucket = bucket
        self.true_cost = self.cost
        self.ended = self.revoked = False
        self.record = Record(cost=self.cost, true_cost=None, timeout=timeout, payload=payload,
                             priority=_abi.PRIORITIES[priority], key=key_as_text(self.key),
                             output=self.true_output)

    def run(self) -> None:
        self.bucket._give_turn(self.record)
        self.turn_ns = time.monotonic_ns()

    run_async = run

    def set_output(self, output: int) -> None:
        self.true_output = output

    def follow(self, report: Report) -> Verdict:
        return self.bucket._note_report(replace(report, key=self.record.key), self.key)

    def end(self) -> None:
        self.ended, self.revoked = True, self.record.revoked
        self.record.true_cost, self.record.true_output = self.true_cost, self.true_output


class Bucket(_bucket.Bucket):
    """Gives every turn at once. It takes the arguments of leaky.Bucket, and ignores settings.

    turns has a Record of each turn, and refusals has each exception that refuse()
    made it raise. reports has a Report of each follow(), which the HTTP adapters
    call for each reply. holds has the time of each hold without a key, and key_holds
    has the key and the time of the others. charges has the cost, the requests and
    the key of each charge(), and charged_outputs has its output.
    """

    def __init__(self, name: str = "default", **arguments: Any) -> None:
        self.turns: list[Record] = []
        self.holds: list[Delay] = []
        self.key_holds: list[tuple[str, Delay]] = []
        self.charges: list[tuple[int, int, str | None]] = []
        self.charged_outputs: list[int | None] = []
        self.reports: list[Report] = []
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

    def revoke(self) -> None:
        """Revoke every lease that is out, as max-lease or a reset would."""
        with self._lock:
            for turn in self.turns:
                turn.revoked |= turn.true_cost is None and turn.payload is None

    def info(self) -> Info:
        """Describe a gate with no limits. Only the leases, turns and costs are counted."""
        self._check_open()
        turns = list(self.turns)
        raw = _abi.Info(name=self.name.encode(), flags=_abi.INFO_GATE, active=_active(turns))
        raw.counters.turns = len(turns)
        raw.counters.served = sum(turn.true_cost is not None and not turn.revoked for turn in turns)
        raw.counters.cost = _cost(turns)
        return describe(raw)

    def keys(self) -> Iterator[KeyInfo]:
        """Describe each key that has had a turn, as info() does the whole."""
        self._check_open()
        by_key: dict[str | None, list[Record]] = {}
        for turn in list(self.turns):
            by_key.setdefault(turn.key, []).append(turn)
        return (KeyInfo(key=key, limits=(), capacity=0, max_active=0, has_own_settings=False,
                        waiting=0, active=_active(turns), blocked_by=None, blocked_for=0.0,
                        turns=len(turns), cost=_cost(turns)) for key, turns in by_key.items())

    def key_info(self, key: Key | None) -> KeyInfo | None:
        text = key_as_text(check_key(key))
        return next((info for info in self.keys() if info.key == text), None)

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

    def _hold(self, delay: Delay, most_ns: int | None, key: bytes | None) -> None:
        self._check_open()
        self._note_hold(delay, key)

    def _note_hold(self, delay: Delay, key: bytes | None) -> None:
        if text := key_as_text(key):
            self.key_holds.append((text, delay))
        else:
            self.holds.append(delay)

    def _charge(self, cost: int, requests: int, key: bytes | None, output: int | None) -> None:
        self._check_open()
        with self._lock:
            self.charges.append((cost, requests, key_as_text(key)))
            self.charged_outputs.append(output)

    def _follow(self, report: Report, key: bytes | None) -> Verdict:
        self._check_open()
        return self._note_report(report, key)

    def _note_report(self, report: Report, key: bytes | None) -> Verdict:
        """Without the library's parser it knows only the plainest refusals, and their holds."""
        self.reports.append(report)
        if report.status not in (HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.SERVICE_UNAVAILABLE):
            return Verdict(refused=report.refused)
        if delay := dict(report.headers).get("retry-after"):
            self._note_hold(delay, key)
        return Verdict(refused=True, held=bool(delay))

    def _request(self, terms: Terms, payload: bytes | None = None) -> _Request:
        self._check_open()
        return _Request(self, terms, payload)
