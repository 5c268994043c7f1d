# SPDX-License-Identifier: MIT
"""The agent's work for a bucket's keys: which to tell the store of, and what to ask for them.

A key keeps its news until it is answered, so nothing here has to outlast a lost call.
"""

import itertools
from collections.abc import Iterator
from typing import Any

from .clock import Clock
from .demand import LINGER, enough_for
from .facts import Amount, Bucket, Choice, KeyReport, Limit, Report
from .fields import tell_quotas, tell_underway

# One call has at most so many keys of each sort, so that it never keeps the store for long.
FEWEST_NEEDY, MOST_NEEDY, MOST_NEWS, MOST_TRIED, PAGE = 8, 128, 512, 64, 256


def text_of(name: bytes) -> str:
    """Returns a key as JSON can carry it, with a character for each byte."""
    return name.decode("latin-1")


class Keys:
    def __init__(self, bucket: Bucket, clock: Clock) -> None:
        self.bucket, self.clock = bucket, clock
        self.room = FEWEST_NEEDY  # how many needy keys the next call asks for
        self.tried: dict[bytes, tuple[Amount, int]] = {}  # a refused try's need, and until when
        self.limits: set[Limit] = set()  # every limit that some key has had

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
        if any(key.used) or key.resumed:
            entry |= {"used": key.used, "first": key.first_serial}
        if key.idle is not None:
            entry["idle"] = key.idle
        if any(key.refund) and (place := self.clock.place(now - key.refund_age)):
            entry["refund"] = place | {"amount": key.refund}
        if key.resumed:
            entry["resumed"] = True
        if key.waited is not None:
            entry["waited"] = key.waited
        if key.waited is not None or key.name in self.tried:
            need = self.tried[key.name][0] if key.waited is None else key.need
            estimate = Amount(*(max(waiting, 2 * used)
                                for waiting, used in zip(key.waiting, key.used)))
            entry |= {"need": need, "want": enough_for(need, estimate)}
        return entry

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
        self.limits.update(*sets)
        return {"limits": [[limit.text for limit in limits] for limits in sets],
                "entries": [entry for _, entry in entries]}

    def tell(self, keys: list[KeyReport], resets: dict[str, int], now: int) -> dict[str, Any]:
        return self.listing([(key, self.entry(key, now)) for key in keys], resets)

    def answer(self, serial: int, keys: list[KeyReport], answers: list[list[Any]]) -> None:
        """The store answers as many keys as the bucket's credit is enough for."""
        given = {name: (Amount(*amount), wait) for name, amount, wait in answers}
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
            self.limits.update(key.limits)
            owes = {limit.text: each[0].amount - each[0].age for limit, each in uses.items()
                    if limit.kind in ("rate", "cap") and each}
            if any(uses.values()) or key.hold or key.underway.active or key.underway.allowances:
                entries.append((key, {"quotas": tell_quotas(uses), "owes": owes}))
        else:
            page["next"] = text_of(key.name)
        return page | {"keys": self.listing(entries, resets)}
