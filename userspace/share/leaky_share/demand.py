# SPDX-License-Identifier: MIT
"""How much credit to ask for. Too little costs calls, and too much keeps other hosts waiting."""

from .facts import NEVER, SECOND, Amount, Report

# A host keeps some credit for this long after its last use, so that a try can succeed.
LINGER = 5 * SECOND


def enough_for(need: Amount, estimate: Amount) -> Amount:
    """Returns an amount that covers both. Each request is taken to have the output of the first."""
    requests = max(estimate.requests, 1)
    return Amount(max(estimate.cost, need.cost), requests, min(requests * need.output, NEVER))


class Demand:
    """The size of the backlog sets only the first amount, since it may not be waiting for credit.
    After that the amount doubles while all of it is spent, and halves while it is not."""

    def __init__(self) -> None:
        self.estimate = Amount()
        self.last_need = Amount(1, 1)
        self.busy_until = 0
        self.used_at_credit: Amount | None = None  # the total when the last credit was given

    def note_credit(self, report: Report) -> None:
        self.used_at_credit = report.used

    def want(self, report: Report, need: Amount, now: int) -> Amount:
        if self.used_at_credit is not None:
            spent = Amount(*((total - before) % NEVER
                             for total, before in zip(report.used, self.used_at_credit)))
            self.estimate = Amount(*(max(2 * part, old // 2)
                                     for part, old in zip(spent, self.estimate)))
            self.used_at_credit = None
            if spent.requests:
                self.busy_until = now + LINGER

        if need.requests:
            if now >= self.busy_until:
                self.estimate = report.waiting
            self.last_need, self.busy_until = need, now + LINGER
        if now >= self.busy_until:
            return Amount()
        return enough_for(self.last_need, self.estimate)
