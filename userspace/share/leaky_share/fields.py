# SPDX-License-Identifier: MIT
"""The fields of a request that a bucket and a key have alike. What is empty is left out."""

from collections.abc import Sequence
from typing import Any

from .facts import Allowance, Underway, Uses


def tell_allowances(allowances: Sequence[Allowance]) -> dict[str, Any]:
    told = [{"text": each.text, "left": each.left, "ends": each.ends, "steady": each.steady,
             "age": each.age} for each in allowances]
    return {"allowances": told} if told else {}


def tell_underway(underway: Underway, hold: int) -> dict[str, Any]:
    fields = tell_allowances(underway.allowances)
    if hold:
        fields["hold"] = hold
    if underway.active:
        fields["work"] = (0, 0, underway.reserved, underway.active)
    if any(underway.awaited):
        fields["awaited"] = underway.awaited
    return fields


def tell_quotas(uses: Uses) -> dict[str, Any]:
    return {limit.text: [use._asdict() for use in each]
            for limit, each in uses.items() if limit.kind in ("sliding", "calendar")}
