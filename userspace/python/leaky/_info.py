# SPDX-License-Identifier: MIT
"""Snapshots of a bucket and of a key.

A program may build a Limit or an Info, and compare it. So a field that is added
needs a default, and one that is added to Limit is left out of comparisons.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field

from . import _abi
from ._follow import UNITS
from ._values import key_as_text


@dataclass(frozen=True, kw_only=True)
class Limit:
    """An amount per window, and how much of it is on record or still owed."""

    kind: str  # "rate", "quota" or "gap"
    amount: int
    window: float
    burst: int
    counts_requests: bool
    used: int
    resets: str = field(default="", compare=False)  # a quota's calendar
    # The time until a quota gets room back: inf past its calendar's last moment, and None if it
    # has neither a calendar nor any use. It is also None for a rate or a gap.
    refill_in: float | None = field(default=None, compare=False)
    counts_output: bool = field(default=False, compare=False)


@dataclass(frozen=True, kw_only=True)
class Allowance:
    """A server's word that only so much more may be used, as it stands now."""

    left: int
    of: int | None
    ends_in: float  # zero once it has ended
    steady: bool
    unit: str  # "requests", "cost" or "output"
    name: str


@dataclass(frozen=True, kw_only=True)
class Following:
    """What a bucket or a key has learnt from its server."""

    allowances: tuple[Allowance, ...] = ()
    spacing: float = 0.0  # the least time between turns that refusals have taught,
    spacing_for: float = 0.0  # and how much longer that lasts
    out: int = 0  # the turns whose reply has not been reported,
    slow_start: int | None = None  # and how many of them there may be
    refusals: int = 0
    held: float = 0.0  # the time by which refusals have held it, in all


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
    waiting: int  # requests in the kernel's line
    active: int  # leases out, or 1 during a handler call
    # What the head of the line waits for: None, "limit", "hold", "leases", "handler", "closed",
    # "credit", "margin", "allowance", "spacing", "replies", or "keys" if each key blocks itself.
    blocked_by: str | None
    blocked_for: float  # how much longer that lasts, or zero if time alone will not end it
    expected_wait: float  # a lower bound, for a new normal request of cost 1
    expected_unknown: bool  # it depends on a lease or on credit
    counters: dict[str, int]  # the fields of struct leaky_counters in <linux/leaky.h>
    blocker: str | None = None  # the same as blocked_by
    reserve: int = 0  # a percentage
    max_lease: float = 0.0  # zero sets no limit
    expired: int = 0  # those of counters["revoked"] that lasted max_lease or lease_for
    key_by: str | None = None  # "request", "user" or "cgroup"; None if it has no keys
    key_limits: tuple[Limit, ...] = ()  # those that keys have in common; nothing is used of them
    key_capacity: int = 0
    key_max_active: int = 0
    max_keys: int = 0
    keys: int = 0  # how many it remembers
    keys_waiting: int = 0
    keys_full: int = 0  # those of counters["full"] that found max_keys in use
    shared: str | None = None  # the record that it is shared through
    shared_max_active: int = 0  # the leases of all its hosts; zero sets no cap
    lease_for: float | None = None  # its leases are revoked then, unless the store answers
    credit: int = 0  # the cost that it may still spend,
    credit_requests: int = 0  # in at most this many turns,
    credit_for: float = 0.0  # for this long
    report_age: float | None = None  # since a shared bucket's agent reported; inf if none has
    unsaved: bool = False  # a limit remembers for over a minute, and no watcher saves its use
    margin: int | None = None  # the cost that it may use before the watcher's next write,
    margin_requests: int | None = None  # and the turns; None sets no bound
    margin_output: int | None = None
    follow: bool = False  # it starts slowly wherever nothing is known of the server
    following: Following = Following()


@dataclass(frozen=True, kw_only=True)
class KeyInfo:
    """A key at one moment."""

    key: str | None  # None for the one that requests without a key share
    limits: tuple[Limit, ...]
    capacity: int
    max_active: int
    has_own_settings: bool
    waiting: int
    active: int
    blocked_by: str | None  # by its own limits, hold, leases or credit alone
    blocked_for: float
    turns: int  # since the bucket last came to know it
    cost: int
    following: Following = Following()


def seconds(ns: int) -> float:
    return math.inf if ns == _abi.FOREVER else ns / _abi.SEC


def margin(raw: _abi.Info, amount: int) -> int | None:
    return amount if raw.margin_serial and amount != _abi.FOREVER else None


def describe_limit(raw: _abi.Limit, used: int, refill: _abi.Refill) -> Limit:
    return Limit(kind=_abi.KINDS.get(raw.kind, "unknown"), amount=raw.amount,
                 window=raw.window_ns / _abi.SEC, burst=raw.burst,
                 counts_requests=bool(raw.flags & _abi.LIMIT_REQUESTS), used=used,
                 resets=refill.calendar.decode(), refill_in=seconds(refill.in_ns) or None,
                 counts_output=bool(raw.flags & _abi.LIMIT_OUTPUT))


def describe_allowance(raw: _abi.Allowance) -> Allowance:
    unit = next((name for name, flags in UNITS.items() if flags == raw.unit), "unknown")
    return Allowance(left=raw.left, of=raw.of or None, ends_in=seconds(raw.ends_ns),
                     steady=bool(raw.steady_ns), unit=unit, name=raw.name.decode())


def describe_following(raw: _abi.Following) -> Following:
    return Following(allowances=tuple(map(describe_allowance, raw.allowances[:raw.count])),
                     spacing=seconds(raw.spacing_ns), spacing_for=seconds(raw.spacing_ends_ns),
                     out=raw.out, slow_start=raw.slow_start or None, refusals=raw.refusals,
                     held=seconds(raw.held_ns))


def describe_limits(settings: _abi.Settings, used: Iterable[int],
                    refills: Iterable[_abi.Refill]) -> tuple[Limit, ...]:
    return tuple(describe_limit(*each) for each in zip(settings.limits, used, refills)
                 if each[0].kind)


def describe(raw: _abi.Info) -> Info:
    settings, extras = raw.settings, raw.extras
    key_refills = (_abi.Refill(calendar=text.value) for text in raw.key_calendars)
    blocker = _abi.BLOCKERS.get(raw.blocker)
    return Info(
        name=raw.name.decode(),
        gate=bool(raw.flags & _abi.INFO_GATE),
        handler=raw.handler.decode(),
        limits=describe_limits(settings, raw.used, raw.refills),
        capacity=settings.capacity,
        per_client=settings.per_client,
        max_active=settings.max_active,
        waiting=sum(raw.waiting),
        active=raw.active,
        blocked_by=blocker,
        blocked_for=raw.blocked_ns / _abi.SEC,
        expected_wait=raw.expected_ns / _abi.SEC,
        expected_unknown=bool(raw.flags & _abi.INFO_UNKNOWN),
        counters={name: getattr(raw.counters, name) for name, *_ in raw.counters._fields_
                  if name != "reserved"},
        blocker=blocker,
        reserve=extras.reserve,
        max_lease=extras.max_lease_ns / _abi.SEC,
        expired=raw.expired,
        key_by=_abi.KEY_SOURCES.get(extras.key_by),
        key_limits=describe_limits(extras.keys, [0] * _abi.LIMITS_MAX, key_refills),
        key_capacity=extras.keys.capacity,
        key_max_active=extras.keys.max_active,
        max_keys=extras.max_keys,
        keys=raw.keys,
        keys_waiting=raw.keys_waiting,
        keys_full=raw.keys_full,
        shared=extras.shared.decode() or None,
        shared_max_active=extras.shared_max_active,
        lease_for=seconds(raw.lease_ns) or None,
        credit=raw.credit.cost,
        credit_requests=raw.credit.requests,
        credit_for=raw.credit_ns / _abi.SEC,
        report_age=seconds(raw.report_age_ns) if extras.shared else None,
        unsaved=bool(raw.flags & _abi.INFO_UNSAVED),
        margin=margin(raw, raw.margin.cost),
        margin_requests=margin(raw, raw.margin.requests),
        margin_output=margin(raw, raw.margin.output),
        follow=bool(extras.follow),
        following=describe_following(raw.following))


def describe_key(raw: _abi.KeyInfo) -> KeyInfo:
    return KeyInfo(
        key=key_as_text(bytes(raw.name)[:raw.len]),
        limits=describe_limits(raw.settings, raw.used, raw.refills),
        capacity=raw.settings.capacity,
        max_active=raw.settings.max_active,
        has_own_settings=bool(raw.own),
        waiting=sum(raw.waiting),
        active=raw.active,
        blocked_by=_abi.BLOCKERS.get(raw.blocked_by),
        blocked_for=raw.blocked_ns / _abi.SEC,
        turns=raw.turns,
        cost=raw.cost,
        following=describe_following(raw.following))
