# SPDX-License-Identifier: MIT
"""What a record says of its fleet, for programs and for people."""

import shlex
from collections.abc import Iterator
from typing import Any

from .facts import SECOND, Amount, Limit
from .store import Store

UNITS = [("d", 86400 * 10**9), ("h", 3600 * 10**9), ("min", 60 * 10**9), ("s", 10**9),
         ("ms", 10**6), ("us", 10**3), ("ns", 1)]
SUFFIXES = {"cost": "", "requests": "req", "output": " output"}


def spell(limit: Limit) -> str:
    """Returns the options that would make the limit."""
    if limit.kind == "cap":
        return f"--shared-max-active {limit.amount}"
    unit, size = next(each for each in UNITS if limit.window_ns % each[1] == 0)
    count = limit.window_ns // size
    text = shlex.quote(f"{limit.amount}{SUFFIXES[limit.unit]}/{count if count > 1 else ''}{unit}")
    if limit.kind == "rate":
        return f"--rate {text}" + (f" --burst {limit.burst}" if limit.burst > 1 else "")
    return f"--quota {text}" + (f" --resets '{limit.calendar}'" if limit.calendar else "")


def describe_host(name: str, host: dict[str, Any]) -> dict[str, Any]:
    return {
        "name": name,
        "member": host["member"],
        "waiting": host["waiting"],
        "silence_ns": round(host["silence"]) * 1000,
        "limits": [spell(Limit.from_text(text)) for text in sorted(host["limits"])],
        "credit": dict(zip(Amount._fields, map(round, host["credit"]))),
        "recent": dict(zip(Amount._fields, map(round, host["recent"]))),
    }


def describe_allowance(limit: Limit, allowance: dict[str, Any]) -> dict[str, Any]:
    return {"name": limit.calendar, "unit": limit.unit, "left": int(allowance["left"]),
            "of": limit.amount or None, "ends_ns": round(allowance["ends"]) * 1000}


def describe(record: str, raw: dict[str, Any] | None) -> dict[str, Any]:
    if raw is None:
        return {"record": record, "state": "absent", "hold_ns": 0, "limits": [],
                "allowances": [], "hosts": [], "missing": []}

    states = {"isolated": raw["isolated"] and raw["missing"], "recovering": raw["missing"],
              "starting": raw["starting"], "held": raw["hold"]}
    return {
        "record": record,
        "state": next((state for state, applies in states.items() if applies), "ok"),
        "hold_ns": round(raw["hold"]) * 1000,
        "limits": [{"limit": spell(Limit.from_text(text)), "used": int(raw["limits"][text])}
                   for text in sorted(raw["limits"])],
        "allowances": [describe_allowance(Limit.from_text(text), raw["allowances"][text])
                       for text in sorted(raw["allowances"])],
        "hosts": [describe_host(name, raw["hosts"][name]) for name in sorted(raw["hosts"])],
        "missing": sorted(raw["missing"]),
    }


def fetch(store: Store, record: str) -> dict[str, Any]:
    return describe(record, store.call(record, {"call": "status"}))


def seconds(ns: int) -> str:
    return f"{ns / 1000 / SECOND:.1f} s"


def lines(status: dict[str, Any]) -> Iterator[str]:
    yield f"{status['record']}: " + {
        "absent": "no record; it is lost, or no agent has called yet",
        "recovering": "lost, and waiting for hosts; 'leaky-share resume' goes on without them",
        "isolated": "a replica and a host are missing, so there may be another master; "
                    "if there is none, run 'leaky-share resume'",
        "starting": "new, and waiting a moment for other hosts",
        "held": f"held for {seconds(status['hold_ns'])}",
        "ok": "granting",
    }[status["state"]]
    for limit in status["limits"]:
        yield f"  limit    {limit['limit']}: {limit['used']} used"
    for each in status["allowances"]:
        of = f" of {each['of']}" if each["of"] else ""
        name = f" ({each['name']})" if each["name"] else ""
        yield f"  allowed  {each['left']}{of} {each['unit']} for {seconds(each['ends_ns'])}{name}"
    for host in status["hosts"]:
        note = "" if host["member"] else ", joining"
        note += ", waiting for credit" if host["waiting"] else ""
        yield f"  host     {host['name']}: called {seconds(host['silence_ns'])} ago{note}"
        yield (f"           {' '.join(host['limits'])}; in about the last minute "
               f"{host['recent']['requests']} turns, costing {host['recent']['cost']}")
    for name in status["missing"]:
        yield f"  missing  {name}"
