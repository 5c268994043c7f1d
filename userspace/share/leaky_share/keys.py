# SPDX-License-Identifier: MIT
"""The agent's work for a bucket's keys: which to tell the store of, and what to ask for them.

A key keeps its news until it is answered, so a lost call loses only a refund.
"""

import itertools
from collections.abc import Iterable, Iterator
from typing import Any

from .clock import Clock
from .demand import LINGER, enough_for
from .facts import SECOND, Amount, Bucket, Choice, KeyReport, Limit, Report
from .fields import tell_quotas, tell_underway

# One call has at most so many keys of each sort, so that it never keeps the store for long.
FEWEST_NEEDY, MOST_NEEDY, MOST_NEWS, MOST_TRIED, PAGE = 8, 128, 512, 64, 256
# A blocked key is put off by at most this long, to let those behind it be asked for.
LONGEST_DELAY = 10 * SECOND


def text_of(name: bytes) -> str:
    """Returns a key as JSON can carry it, with a character for each byte."""
    return name.decode("latin-1")


class Keys:
    def __init__(self, bucket: Bucket, clock: Clock) -> None:
        self.bucket, self.clock = bucket, clock
        self.room = FEWEST_NEEDY  # how many needy keys the next call asks for
        self.tried: dict[bytes, tuple[Amount, int]] = {}  # a refused try's need, and until when
        self.longest: dict[str, Limit] = {}  # of all that keys have had, for each unit
        self.blocked_since: int | None = None  # since then every call was full of blocked keys

    def choose(self, choice: Choice, most: int) -> Iterator[KeyReport]:
        return itertools.islice(iter(lambda: self.bucket.report_key(choice), None), most)

    def collect(self, report: Report, now: int) -> list[KeyReport]:
        """As a bucket does, a key keeps some credit for a while after a try, for the next one."""
        keys = [*self.choose(Choice.NEEDY, self.room if report.need.requests else 0),
                *self.choose(Choice.NEWS, MOST_NEWS)]
        for key in keys:
            if key.tried or (key.name in self.tried and key.used.requests):
                need, _ = self.tried.pop(key.name, (Amount(), 0))
                self.tried[key.name] = max(need, key.need), now + LINGER
        self.tried = {name: each for name, each in list(self.tried.items())[-MOST_TRIED:]
                      if now < each[1]}
        return keys + list(filter(None, map(self.bucket.report_key, self.tried)))

    def have_new_holds(self) -> bool:
        """Looks through the keys' news, which stays since it is not answered."""
        return any(key.hold for key in iter(lambda: self.bucket.report_key(Choice.NEWS), None))

    def entry(self, key: KeyReport, now: int) -> dict[str, Any]:
        entry: dict[str, Any] = {}
        if any(key.used):
            entry |= {"used": key.used, "first": key.first_serial}
        if key.idle is not None:
            entry["idle"] = key.idle
        if any(key.refund) and (place := self.clock.place(now - key.refund_age)):
            entry["refund"] = place | {"amount": key.refund}
        if key.resumed is not None:
            entry["resumed"] = key.resumed
        if key.waited is not None:
            entry["waited"] = key.waited
        if key.waited is not None or key.name in self.tried:
            need = self.tried[key.name][0] if key.waited is None else key.need
            estimate = Amount(*(max(waiting, 2 * used)
                                for waiting, used in zip(key.waiting, key.used)))
            entry |= {"need": need, "want": enough_for(need, estimate)}
        return entry

    def note_limits(self, limits: Iterable[Limit]) -> None:
        for limit in limits:
            if limit.span >= self.longest.get(limit.unit, limit).span:
                self.longest[limit.unit] = limit

    def listing(self, entries: list[tuple[KeyReport, dict[str, Any]]],
                resets: dict[str, int]) -> dict[str, Any]:
        """Names each set of limits only once, and adds the keys' calendars to the resets."""
        sets: dict[tuple[Limit, ...], int] = {}
        for key, entry in entries:
            entry["name"] = text_of(key.name)
            entry["limits"] = sets.setdefault(key.limits, len(sets) + 1)
            entry |= tell_underway(key.underway, key.hold)
            for calendar, moment in key.resets.items():
                resets[calendar] = max(moment, resets.get(calendar, 0))
        self.note_limits(itertools.chain(*sets))
        return {"limits": [[limit.text for limit in limits] for limits in sets],
                "entries": [entry for _, entry in entries]}

    def tell(self, keys: list[KeyReport], resets: dict[str, int], now: int) -> dict[str, Any]:
        return self.listing([(key, self.entry(key, now)) for key in keys], resets)

    def delay(self, blocked: int, now: int) -> int:
        """Returns the least wait for a blocked key. The bucket offers such a key first again after
        its wait, so too many of them would keep all others from being asked for."""
        if 2 * blocked <= MOST_NEEDY:
            self.blocked_since = None
        elif self.blocked_since is None:
            self.blocked_since = now
        return min(2 * (now - (self.blocked_since or now)), LONGEST_DELAY)

    def answer(self, serial: int, keys: list[KeyReport], answers: list[Any], now: int) -> None:
        """The store answers as many keys as the bucket's credit is enough for."""
        delay = self.delay(sum(wait > 0 for _, _, wait in answers), now)
        given = {name: (Amount(*amount), wait and max(wait, delay))
                 for name, amount, wait in answers}
        for key in keys:
            self.bucket.give_key(serial, key.name, *given.get(text_of(key.name), (Amount(), 0)))
        if given:
            self.room = min(max(2 * len(given), FEWEST_NEEDY), MOST_NEEDY)

    def history(self, after: str | None, resets: dict[str, int]) -> dict[str, Any]:
        """Returns a page of what the keys have used, and where the next begins if there is one."""
        name = None if after is None else after.encode("latin-1")
        page: dict[str, Any] = {} if after is None else {"after": after}
        entries = []
        for _ in range(PAGE):
            if not (found := self.bucket.key_after(name)):
                break
            key, uses = found
            name = key.name
            self.note_limits(key.limits)
            owes = {limit.text: each[0].amount - each[0].age for limit, each in uses.items()
                    if limit.kind in ("rate", "cap") and each}
            if any(uses.values()) or key.hold or key.underway.active or key.underway.allowances:
                entries.append((key, {"quotas": tell_quotas(uses), "owes": owes}))
        else:
            page["next"] = text_of(key.name)
        return page | {"keys": self.listing(entries, resets)}
