# SPDX-License-Identifier: MIT
"""The agent of one bucket: what to tell the store, and what to do with the answer.

It is passed the time, and never touches the network. Its caller makes one call at a time,
and may drop any of them: no step here depends on an answer having arrived.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from .clock import Clock
from .demand import Demand
from .facts import (NEVER, SECOND, Allowance, Amount, Bucket, Credit, KeyReport, Limit, Report, Use,
                    Uses)
from .fields import tell_allowances, tell_quotas, tell_underway
from .identity import Identity
from .keys import Keys

# After an answer with no credit, the next call waits at least this long. Otherwise each true
# cost would cause a call.
REST = SECOND // 100
# After an answer for keys it waits this long, so that one call serves all that come meanwhile.
KEY_REST = SECOND // 200
# A lease that the fleet counts is revoked once its host has been out of touch for this long.
LONGEST_LEASE = 600 * SECOND


class Pause(NamedTuple):
    """The next call comes after `most`, or as early as `least` if a report is due."""

    least: int
    most: int


class Refund(NamedTuple):
    """What the bucket has refunded since the store last answered a refund."""

    batch: str  # tells the store that it may have counted a part already
    amount: Amount
    turn: int  # the moment of the earliest turn


@dataclass(frozen=True)
class Call:
    request: dict[str, Any]
    report: Report
    keys: list[KeyReport]
    sent: int


class Agent:
    def __init__(self, bucket: Bucket, identity: Identity | None,
                 store_identity: Callable[[Identity], None], new_name: Callable[[], str]) -> None:
        self.bucket = bucket
        self.identity = identity or Identity(record="", name="")
        self.store_identity = store_identity
        self.new_name = new_name
        self.start_afresh()

    def start_afresh(self) -> None:
        self.clock = Clock()
        self.demand = Demand()
        self.keys = Keys(self.bucket, self.clock)
        self.state = ""  # the state in the store's last answer
        self.answered: Report | None = None  # the last report that a record has counted
        self.answered_at = 0
        self.history_for = ""  # the epoch of a record that has yet to get this host's history
        self.history_after: str | None = None  # the last of the keys that it has
        self.refund: Refund | None = None
        # What the last answer said of the whole fleet, in case the record is lost.
        self.held_until = 0
        self.paid_at: dict[str, int] = {}
        self.allowed: list[Allowance] = []
        self.master: dict[str, Any] = {"run": "", "replicas": 0}

    def remember(self, identity: Identity) -> None:
        """Writes a changed identity to disk, before the store or the bucket can learn of it."""
        if identity != self.identity:
            self.store_identity(identity)
            self.identity = identity

    def identify(self, report: Report) -> None:
        identity = self.identity
        if identity.record != report.record or self.state == "superseded":
            # If a copy of this host's disk has taken its name, the known hosts are still valid.
            hosts = identity.hosts if identity.record == report.record else ()
            identity = Identity(record=report.record, name=self.new_name(), hosts=hosts)
            self.start_afresh()
        if identity.instance != report.instance:
            identity = replace(identity, instance=report.instance,
                               generation=identity.generation + 1)
        self.remember(identity)

    def keep_refund(self, report: Report, now: int) -> None:
        """The bucket tells of a refund only once, and the call that carries it may be lost."""
        if any(report.refund):
            old = self.refund or Refund(f"{report.instance:x}/{report.serial}", Amount(), now)
            amount = Amount(*(before + more for before, more in zip(old.amount, report.refund)))
            self.refund = Refund(old.batch, amount, min(old.turn, now - report.refund_age))

    def debt(self, rate: Limit, debts: list[Use], report: Report) -> int:
        """Returns the time that this host owes to a rate, beyond what the fleet was known to."""
        if self.answered and rate.text in self.paid_at:
            spent = getattr(report.used, rate.unit) - getattr(self.answered.used, rate.unit)
            return rate.time_for(spent % NEVER)
        # If the fleet's debt is unknown the record assumes a whole burst, so do not add that again.
        assumed = rate.time_for(rate.burst) if self.identity.hosts else 0
        return max([0, *(debt.amount - debt.age - assumed for debt in debts)])

    def history(self, uses: Uses, report: Report, now: int) -> dict[str, Any]:
        """Returns all that a record needs to know of the time before this host's first call.

        The debts of single hosts do not add up to the fleet's, since each is paid at the whole
        rate. So the fleet's debt is taken from the last answer. It is left out if the record was
        not lost but has only forgotten this host, since the record then still knows it.
        """
        lost = self.history_for != self.identity.epoch
        allowed = [each._replace(ends=each.ends - (now - self.answered_at))
                   for each in self.allowed if lost]
        rates = [limit for limit in uses if limit.kind == "rate"]
        return {
            "epoch": self.history_for,
            "quotas": tell_quotas(uses),
            "owes": {rate.text: self.debt(rate, uses[rate], report) for rate in rates},
            "fleet_owes": {text: moment - now for text, moment in self.paid_at.items() if lost},
            "fleet_unknown": (lost and bool(self.identity.hosts)
                              and any(rate.text not in self.paid_at for rate in rates)),
            "hold": max(report.hold, self.held_until - now if lost else 0),
            "hosts": self.identity.hosts,
            "memory": self.identity.memory,
            "master": self.master,
            "member": lost and self.identity.member,
            "silence": now - self.answered_at if self.answered else NEVER,
        } | tell_allowances([*self.bucket.allowances(), *allowed])

    def memory(self, report: Report, lease_life: int) -> int:
        """Returns for how long a host that is missing may matter, beyond the bucket's quotas."""
        limits = [*(limit for limit in report.limits if limit.counts_leases),
                  *(report.key_limits or ()), *self.keys.longest.values()]
        return max((limit.span + limit.counts_leases * lease_life for limit in limits), default=0)

    def begin(self, now: int, unix: int) -> Call | None:
        """Takes back the credit and returns the next call, if the bucket is open and shared."""
        # In this order, a charge between the two calls is counted twice rather than missed.
        uses = self.bucket.uses() if self.history_for else {}
        report = self.bucket.report()
        if report.closed or not report.record:
            return None

        self.identify(report)
        self.keep_refund(report, now)
        has_keys = report.key_limits is not None
        keys = self.keys.collect(report, now) if has_keys and not self.history_for else []
        identity, need = self.identity, max([report.need, *(key.need for key in keys if key.tried)])
        lease_life = min(report.max_lease or NEVER, LONGEST_LEASE)
        request: dict[str, Any] = {
            "call": "sync", "host": identity.name, "generation": identity.generation,
            "instance": f"{report.instance:x}", "term": f"{report.instance ^ report.term:x}",
            "serial": report.serial,
            "epoch": identity.epoch, "roster": identity.roster,
            "answered": self.answered.serial if self.answered else 0,
            "unix": unix, "max_stall": report.max_stall, "lease_life": lease_life,
            "limits": [limit.text for limit in report.limits],
            "own": [report.own[limit.text].before for limit in report.limits],
            "used": report.used, "holds": report.holds,
            "need": need, "want": self.demand.want(report, need, now),
        } | tell_underway(report.underway, report.hold)
        resets = dict(report.resets)
        if not self.answered or self.answered.instance != report.instance:
            request["own_after"] = [report.own[limit.text].after for limit in report.limits]
        if keys:
            request["keys"] = self.keys.tell(keys, resets, now)
        if expected := self.clock.expect(now):
            request["clock"] = expected
        if self.history_for:
            request["history"] = self.history(uses, report, now)
            if has_keys:
                request["history"] |= self.keys.history(self.history_after, resets)
            self.refund = None  # The history has only the true costs.
        elif self.refund and (place := self.clock.place(self.refund.turn)):
            request["refund"] = place | {"amount": self.refund.amount, "batch": self.refund.batch}
        if resets:
            request["resets"] = resets
        if memory := self.memory(report, lease_life):
            request["memory"] = memory
        return Call(request, report, keys, now)

    def finish(self, call: Call, answer: dict[str, Any], now: int) -> Pause:
        """Acts on the answer to the latest call."""
        self.clock.note(answer, call.sent, now)
        self.state = answer["state"]
        if self.state == "unknown":
            after = answer["after"]
            progress = (self.history_for, self.history_after) != (answer["epoch"], after)
            self.history_for, self.history_after = answer["epoch"], after
            # If this host goes back to its earlier record, that must see that it was elsewhere.
            if self.identity.epoch not in ("", answer["epoch"]):
                self.remember(replace(self.identity, roster=-1))
            # The history has yet to be read, so it will have all that these keys have used.
            # It cannot tell of a resume, so such a key keeps its news.
            if after is None:
                told = [key for key in call.keys if key.resumed is None]
                self.keys.answer(call.report.serial, told, [], now)
            if progress:
                return Pause(0, 0)
        if self.state in ("unknown", "stale", "superseded"):
            return Pause(10 * REST, 10 * REST)

        self.history_for = ""
        if "refund" in call.request:
            self.refund = None
        self.note_fleet(call, answer, now)
        self.keys.answer(call.report.serial, call.keys, answer["keys"], now)
        followed = self.follow_operator(call, answer, now)
        new_roster = self.note_roster(answer)
        if followed:
            return Pause(0, 0)

        credit = self.credit(call.report, answer)
        if self.bucket.give(call.report.serial, credit) and credit.amount.requests:
            self.demand.note_credit(call.report)
            return Pause(KEY_REST if call.keys else 0, answer["again"])
        # A new host gets no credit until the store hears that its name is on disk here.
        again = 0 if new_roster else answer["again"]
        return Pause(min(REST, again), again)

    def credit(self, report: Report, answer: dict[str, Any]) -> Credit:
        lease = answer["lease"]
        # Another master may be waiting for this host's leases to be revoked.
        if self.state == "isolated" and report.lease:
            lease = min(lease, report.lease) or report.lease
        # A server may give any key an allowance, which must count the turns of every host.
        all_keys = report.key_limits is not None and (answer["all_keys"] or report.follows)
        return Credit(Amount(*answer["credit"]), answer["life"], answer["blocked"], lease, all_keys)

    def note_fleet(self, call: Call, answer: dict[str, Any], now: int) -> None:
        self.answered, self.answered_at = call.report, now
        self.master = {name: answer[name] for name in self.master}
        self.held_until = now + answer["hold"] if answer["hold"] else 0
        self.paid_at = {text: now + time for text, time in answer["owed"].items()}
        self.allowed = [Allowance.from_text(*each) for each in answer["allowed"]]

    def note_roster(self, answer: dict[str, Any]) -> bool:
        identity = replace(self.identity, member=answer["member"], memory=answer["memory"])
        if answer["hosts"]:
            identity = replace(identity, epoch=answer["epoch"], roster=answer["roster"],
                               hosts=tuple(sorted(answer["hosts"])))
        if identity.epoch != self.identity.epoch:
            identity = replace(identity, resets=answer["resets"])
        self.remember(identity)
        return bool(answer["hosts"])

    def follow_operator(self, call: Call, answer: dict[str, Any], now: int) -> bool:
        """Repeats on the bucket a resume or a reset of the record. Returns whether one was due."""
        reset = answer["epoch"] == self.identity.epoch and answer["resets"] > self.identity.resets
        # The record's time runs slower, so if its hold has ended first then it was resumed.
        resumed = call.report.hold > now - call.sent and not answer["hold"]
        if not reset and not resumed:
            return False

        # A hold that came after the report must not be lifted before the record hears of it.
        latest = self.bucket.report()
        self.keep_refund(latest, now)
        if latest.holds != call.report.holds or latest.closed:
            return True
        if not reset:
            self.bucket.resume()
        elif latest.key_limits is None or not self.keys.have_new_holds():
            self.bucket.reset()
            self.remember(replace(self.identity, resets=answer["resets"]))
        return True
