# SPDX-License-Identifier: MIT
"""What passes between the agent and its bucket. Times are microseconds, as in the script."""

import enum
import functools
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

SECOND = 10**6
# The script's numbers are exact up to here. Totals wrap around at it, and times stop at it.
NEVER = 2**52


class Amount(NamedTuple):
    cost: int = 0
    requests: int = 0
    output: int = 0


@dataclass(frozen=True)
class Limit:
    kind: str  # "rate", "sliding", "calendar", or "cap", whose window is a gap
    unit: str  # "cost", "requests", "output", or for a cap "leases"
    amount: int
    window_ns: int
    burst: int = 0
    calendar: str = ""

    @functools.cached_property
    def text(self) -> str:
        """Names the limit in the record."""
        return (f"{self.kind} {self.unit} {self.amount} {self.window_ns} {self.burst} "
                f"{self.calendar}")

    @property
    def span(self) -> int:
        """For how long it remembers use. No period of a calendar is 5% over its window."""
        return 0 if self.kind == "rate" else int(self.window_ns / 1000 * 1.05)

    @property
    def counts_leases(self) -> bool:
        return self.unit in ("leases", "output")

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


class Allowance(NamedTuple):
    unit: str
    of: int
    name: str
    left: int
    ends: int
    steady: int = 0
    age: int = NEVER  # that of the turn whose reply brought it

    @property
    def text(self) -> str:
        """Names it in the record, in the form of a limit's text."""
        return Limit("allowance", self.unit, self.of, 0, 0, self.name).text

    @classmethod
    def from_text(cls, text: str, left: int, ends: int, steady: int) -> "Allowance":
        limit = Limit.from_text(text)
        return cls(limit.unit, limit.amount, limit.calendar, left, ends, steady)


class Underway(NamedTuple):
    """A struct leaky_underway."""

    active: int = 0
    reserved: int = 0
    awaited: Amount = Amount()
    allowances: tuple[Allowance, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Report:
    """A struct leaky_report, with some of the bucket's settings and its own use."""

    record: str
    instance: int
    term: int
    serial: int
    closed: bool
    need: Amount
    waiting: Amount
    used: Amount
    refund: Amount
    refund_age: int
    holds: int
    hold: int
    max_stall: int
    max_lease: int
    lease: int  # how much longer its leases last without another answer, or zero for no bound
    follows: bool
    underway: Underway
    key_limits: tuple[Limit, ...] | None  # those common to its keys, if they are shared
    limits: tuple[Limit, ...]
    own: dict[str, Own]  # what the bucket has used of each limit, by its text
    resets: dict[str, int]  # the next moment of each calendar, by its text


@dataclass(frozen=True, kw_only=True)
class KeyReport:
    """A struct leaky_key_report."""

    name: bytes
    limits: tuple[Limit, ...]
    resets: dict[str, int] = field(default_factory=dict)
    hold: int = 0  # a hold that has been answered is left out, since it may have been lifted
    underway: Underway = Underway()
    need: Amount = Amount()
    waited: int | None = None  # this is None unless it was chosen as needy
    waiting: Amount = Amount()
    tried: bool = False
    resumed: int | None = None  # the age of a resume that has not been answered
    first_serial: int = 0
    used: Amount = Amount()
    refund: Amount = Amount()
    refund_age: int = 0
    idle: int | None = None


class Choice(enum.Enum):
    """Which key to report next."""

    NEEDY = enum.auto()
    NEWS = enum.auto()


class Credit(NamedTuple):
    """A struct leaky_credit, less its serial."""

    amount: Amount
    life: int
    wait: int
    lease: int
    all_keys: bool


class Use(NamedTuple):
    """For a quota, units that are on record. For a rate or a gap, the time that was owed."""

    amount: int
    age: int


Uses = dict[Limit, list[Use]]


class Bucket(Protocol):
    def report(self) -> Report:
        """Also takes back the credit that is left."""

    def give(self, serial: int, credit: Credit) -> bool:
        """Returns False if the report of that serial is out of date."""

    def uses(self) -> Uses: ...

    def allowances(self) -> tuple[Allowance, ...]: ...

    def report_key(self, which: Choice | bytes) -> KeyReport | None:
        """Returns a key that has not been reported since the bucket was, if there is one."""

    def give_key(self, serial: int, name: bytes, amount: Amount, wait: int) -> None:
        """Answers a key's report, so that its news is not told again."""

    def key_after(self, name: bytes | None) -> tuple[KeyReport, Uses] | None:
        """Lists the keys, and changes nothing."""

    def resume(self) -> None: ...

    def reset(self) -> None: ...
