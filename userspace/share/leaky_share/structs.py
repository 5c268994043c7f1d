# SPDX-License-Identifier: MIT
"""Reading the module's structs. Each time is rounded to the safe side."""

from collections.abc import Iterable, Sequence

from leaky import _abi

from .facts import NEVER, Allowance, Amount, KeyReport, Limit, Own, Report, Underway, Use, Uses

UNITS = {0: "cost", _abi.LIMIT_REQUESTS: "requests", _abi.LIMIT_OUTPUT: "output"}


def round_up(ns: int) -> int:
    return min(-(-ns // 1000), NEVER)


def round_down(ns: int) -> int:
    return min(ns // 1000, NEVER)


def amount_of(raw: _abi.Units) -> Amount:
    return Amount(min(raw.cost, NEVER), min(raw.requests, NEVER), min(raw.output, NEVER))


def cap_of(leases: int) -> tuple[Limit, ...]:
    return (Limit("cap", "leases", leases, 0),) if leases else ()


def limit_of(raw: _abi.Limit, calendar: bytes, of_key: bool) -> Limit | None:
    """Returns None for an unused entry, and for the bucket's gap, which is its host's own."""
    kind = _abi.KINDS.get(raw.kind)
    if kind == "gap" and of_key:
        return Limit("cap", "leases", 1, raw.window_ns)
    if kind == "quota":
        kind = "calendar" if calendar else "sliding"
    elif kind != "rate":
        return None
    return Limit(kind, UNITS[raw.flags], raw.amount, raw.window_ns, raw.burst, calendar.decode())


def key_limits_of(settings: _abi.Settings, calendars: Iterable[bytes]) -> tuple[Limit, ...]:
    limits = (limit_of(raw, calendar, True) for raw, calendar in zip(settings.limits, calendars))
    return *filter(None, limits), *cap_of(settings.max_active)


def resets_of(raw: _abi.Report | _abi.KeyReport) -> dict[str, int]:
    return {refill.calendar.decode(): round_up(moment)
            for refill, moment in zip(raw.refills, raw.resets_ns) if moment}


def allowance_of(raw: _abi.Allowance, age: int = NEVER) -> Allowance:
    return Allowance(UNITS[raw.unit], min(raw.of, NEVER), raw.name.decode(), min(raw.left, NEVER),
                     round_up(raw.ends_ns), round_up(raw.steady_ns), age)


def underway_of(raw: _abi.Underway) -> Underway:
    allowances = map(allowance_of, raw.allowances[:raw.count], map(round_up, raw.turn_ages_ns))
    return Underway(raw.active, min(raw.reserved_output, NEVER), amount_of(raw.out),
                    tuple(allowances))


def report_of(raw: _abi.Report, before: _abi.Info, after: _abi.Info) -> Report:
    """The snapshots are from just before the report and just after."""
    limits = [limit_of(limit, refill.calendar, False)
              for limit, refill in zip(raw.limits, raw.refills)]
    own = {limit: Own(min(first, NEVER), min(last, NEVER))
           for limit, first, last in zip(limits, before.used, after.used) if limit}
    own |= dict.fromkeys(cap_of(after.extras.shared_max_active), Own(0, 0))
    key_limits = key_limits_of(after.extras.keys, (text.value for text in after.key_calendars))
    return Report(
        record=raw.shared.decode(), instance=raw.instance, term=raw.term, serial=raw.serial,
        closed=bool(raw.flags & _abi.REPORT_CLOSED),
        need=Amount(raw.need, 1, raw.need_output) if raw.need else Amount(),
        waiting=Amount(raw.waiting.cost, raw.waiting.requests),
        used=Amount(raw.used.cost % NEVER, raw.used.requests % NEVER, raw.used_output % NEVER),
        refund=Amount(raw.refund, raw.refund_requests, raw.refund_output),
        refund_age=round_up(raw.refund_age_ns), holds=raw.holds, hold=round_up(raw.hold_ns),
        max_stall=round_up(after.settings.max_stall_ns),
        max_lease=round_up(after.extras.max_lease_ns), lease=round_up(after.lease_ns),
        follows=bool(after.extras.follow), underway=underway_of(raw.underway),
        key_limits=key_limits if raw.flags & _abi.REPORT_KEYS else None,
        limits=tuple(own), own={limit.text: each for limit, each in own.items()},
        resets=resets_of(raw))


def key_report_of(raw: _abi.KeyReport, question: int) -> KeyReport:
    with_hold = raw.events & _abi.KEY_HELD or question in (_abi.KEY_FIRST, _abi.KEY_NEXT)
    return KeyReport(
        name=bytes(raw.name)[:raw.len],
        limits=key_limits_of(raw.settings, (refill.calendar for refill in raw.refills)),
        resets=resets_of(raw), hold=round_up(raw.hold_ns) if with_hold else 0,
        underway=underway_of(raw.underway),
        need=Amount(raw.need, 1, raw.need_output) if raw.need else Amount(),
        waited=round_down(raw.waited_ns) if question == _abi.KEY_NEEDY else None,
        waiting=Amount(raw.waiting.cost, raw.waiting.requests),
        tried=bool(raw.events & _abi.KEY_TRIED),
        resumed=round_up(raw.resumed_ns) if raw.events & _abi.KEY_RESUMED else None,
        first_serial=raw.first_serial, used=amount_of(raw.used), refund=amount_of(raw.refund),
        refund_age=round_up(raw.refund_age_ns),
        idle=idle if (idle := round_down(raw.idle_ns)) < NEVER else None)


def uses_of(raw: _abi.Usage, room: Sequence[_abi.Use], of_key: bool) -> Uses:
    # Which calendar a quota has makes no difference to what it has on record.
    limits = [limit_of(limit, b"", of_key) for limit in raw.limits]
    return {
        limit: [Use(min(use.amount, NEVER) if limit.kind == "sliding" else round_up(use.amount),
                    round_down(use.age_ns)) for use in room if use.limit == index]
        for index, limit in enumerate(limits) if limit}
