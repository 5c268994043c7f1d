# SPDX-License-Identifier: MIT
"""A snapshot of a bucket."""

from dataclasses import dataclass

from . import _abi


@dataclass(frozen=True, kw_only=True)
class Limit:
    """An amount per window, and how much of it is on record or still owed."""

    kind: str  # "rate", "quota" or "gap"
    amount: int
    window: float
    burst: int
    counts_requests: bool
    used: int


@dataclass(frozen=True, kw_only=True)
class Info:
    """A bucket at one moment."""

    name: str
    gate: bool
    handler: str  # empty for a gate, and for a driver's own handler
    limits: tuple[Limit, ...]
    capacity: int
    per_client: int  # zero sets no cap
    max_active: int  # likewise
    waiting: int
    active: int
    blocked_by: str | None  # "limit", "hold", "leases" or "handler"
    blocked_for: float
    expected_wait: float  # a lower bound, for a new normal request of cost 1
    expected_unknown: bool  # it depends on a lease
    counters: dict[str, int]


def describe_limit(raw: _abi.Limit, used: int) -> Limit:
    return Limit(kind=_abi.KINDS.get(raw.kind, "unknown"), amount=raw.amount,
                 window=raw.window_ns / _abi.SEC, burst=raw.burst,
                 counts_requests=bool(raw.flags & _abi.LIMIT_REQUESTS), used=used)


def describe(raw: _abi.Info) -> Info:
    settings = raw.settings
    return Info(
        name=raw.name.decode(),
        gate=bool(raw.flags & _abi.INFO_GATE),
        handler=raw.handler.decode(),
        limits=tuple(describe_limit(limit, used)
                     for limit, used in zip(settings.limits, raw.used) if limit.kind),
        capacity=settings.capacity,
        per_client=settings.per_client,
        max_active=settings.max_active,
        waiting=sum(raw.waiting),
        active=raw.active,
        blocked_by=_abi.BLOCKERS.get(raw.blocked_by),
        blocked_for=raw.blocked_ns / _abi.SEC,
        expected_wait=raw.expected_ns / _abi.SEC,
        expected_unknown=bool(raw.flags & _abi.INFO_UNKNOWN),
        counters={name: getattr(raw.counters, name) for name, *_ in raw.counters._fields_
                  if name != "reserved"})
