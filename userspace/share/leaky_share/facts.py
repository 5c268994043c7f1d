# SPDX-License-Identifier: MIT
"""What passes between the agent and its bucket. Times are microseconds, as in the script."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

SECOND = 10**6
# The script's numbers are exact up to here. Totals wrap around at it, and times stop at it.
NEVER = 2**52


class Amount(NamedTuple):
    cost: int = 0
    requests: int = 0


@dataclass(frozen=True)
class Limit:
    kind: str  # "rate", "sliding" or "calendar"
    unit: str  # "cost" or "requests"
    amount: int
    window_ns: int
    burst: int = 0
    calendar: str = ""

    @property
    def text(self) -> str:
        """Names the limit in the record."""
        return (f"{self.kind} {self.unit} {self.amount} {self.window_ns} {self.burst} "
                f"{self.calendar}")

    def time_for(self, units: int) -> int:
        """Returns how long a rate takes to pay for the units."""
        return -(-units * self.window_ns // (self.amount * 1000))

    @classmethod
    def from_text(cls, text: str) -> "Limit":
        kind, unit, amount, window_ns, burst, calendar = text.split(" ", 5)
        return cls(kind, unit, int(amount), int(window_ns), int(burst), calendar)


class Own(NamedTuple):
    """A limit's use just before a report and just after, since a charge may come between."""

    before: int
    after: int


@dataclass(frozen=True, kw_only=True)
class Report:
    """A struct leaky_report, with the bucket's max_stall and its own use."""

    record: str
    instance: int
    serial: int
    closed: bool
    need: int
    waiting: Amount
    used: Amount
    refund: Amount
    refund_age: int
    holds: int
    hold: int
    max_stall: int
    limits: tuple[Limit, ...]
    own: dict[str, Own]  # what the bucket has used of each limit, by its text
    resets: dict[str, int]  # the next moment of each calendar, by its text


class Use(NamedTuple):
    """For a quota, units that are on record. For a rate, the time that was owed."""

    amount: int
    age: int


class Bucket(Protocol):
    def report(self) -> Report:
        """Also takes back the credit that is left."""

    def give(self, serial: int, amount: Amount, life: int, wait: int) -> bool:
        """Returns False if the report of that serial is out of date."""

    def uses(self) -> dict[Limit, list[Use]]: ...

    def resume(self) -> None: ...

    def reset(self) -> None: ...
