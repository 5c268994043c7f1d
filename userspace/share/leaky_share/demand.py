# SPDX-License-Identifier: MIT
"""How much credit to ask for. Too little costs calls, and too much keeps other hosts waiting."""

from .facts import NEVER, SECOND, Amount, Report

# A host keeps some credit for this long after its last use, so that a try can succeed.
LINGER = 5 * SECOND


class Demand:
    """The size of the backlog sets only the first amount, since it may not be waiting for credit.
    After that the amount doubles while all of it is spent, and halves while it is not."""

    def __init__(self) -> None:
        self.estimate = Amount()
        self.last_need = 1
        self.busy_until = 0
        self.used_at_credit: Amount | None = None  # the total when the last credit was given

    def note_credit(self, report: Report) -> None:
        self.used_at_credit = report.used

    def want(self, report: Report, now: int) -> Amount:
        if self.used_at_credit is not None:
            spent = Amount(*((total - before) % NEVER
                             for total, before in zip(report.used, self.used_at_credit)))
            self.estimate = Amount(*(max(2 * part, old // 2)
                                     for part, old in zip(spent, self.estimate)))
            self.used_at_credit = None
            if spent.requests:
                self.busy_until = now + LINGER

        if report.need:
            if now >= self.busy_until:
                self.estimate = report.waiting
            self.last_need, self.busy_until = report.need, now + LINGER
        if now >= self.busy_until:
            return Amount()
        return Amount(max(self.estimate.cost, self.last_need), max(self.estimate.requests, 1))
