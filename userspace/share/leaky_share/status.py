# SPDX-License-Identifier: MIT
"""What a record says of its fleet, for programs and for people."""

import json
from collections.abc import Iterator
from typing import Any

from .facts import SECOND, Limit
from .store import Store

UNITS = [("d", 86400 * 10**9), ("h", 3600 * 10**9), ("min", 60 * 10**9), ("s", 10**9),
         ("ms", 10**6), ("us", 10**3), ("ns", 1)]


def spell(limit: Limit) -> str:
    """Returns the options that would make the limit."""
    unit, size = next(each for each in UNITS if limit.window_ns % each[1] == 0)
    count = limit.window_ns // size
    text = (f"{limit.amount}{'req' if limit.unit == 'requests' else ''}/"
            f"{count if count > 1 else ''}{unit}")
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
        "credit": {unit: round(value) for unit, value in sorted(host["credit"].items())},
        "recent": {unit: round(value) for unit, value in sorted(host["recent"].items())},
    }


def fetch(store: Store, record: str) -> dict[str, Any]:
    text = store.call(record, {"call": "status"})
    if text is None:
        return {"record": record, "state": "absent", "hold_ns": 0, "limits": [], "hosts": [],
                "missing": []}

    raw = json.loads(text)
    states = {"isolated": raw["isolated"] and raw["missing"], "recovering": raw["missing"],
              "starting": raw["starting"], "held": raw["hold"]}
    return {
        "record": record,
        "state": next((state for state, applies in states.items() if applies), "ok"),
        "hold_ns": round(raw["hold"]) * 1000,
        "limits": [{"limit": spell(Limit.from_text(text)), "used": int(raw["limits"][text])}
                   for text in sorted(raw["limits"])],
        "hosts": [describe_host(name, raw["hosts"][name]) for name in sorted(raw["hosts"])],
        "missing": sorted(raw["missing"]),
    }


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
    for host in status["hosts"]:
        note = "" if host["member"] else ", joining"
        note += ", waiting for credit" if host["waiting"] else ""
        yield f"  host     {host['name']}: called {seconds(host['silence_ns'])} ago{note}"
        yield (f"           {' '.join(host['limits'])}; in about the last minute "
               f"{host['recent']['requests']} turns, costing {host['recent']['cost']}")
    for name in status["missing"]:
        yield f"  missing  {name}"
