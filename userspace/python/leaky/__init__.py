# SPDX-License-Identifier: MIT
"""Take turns at the kernel's leaky buckets.

    bucket = leaky.Bucket("api", quota="200k/min")

    with bucket.turn(cost=estimate, timeout=5) as turn:
        turn.cost = call_the_api().tokens

Times are seconds. The leaky command changes and removes buckets. leaky.httpx and
leaky.requests pace those HTTP clients, leaky.llm paces the SDKs of language models, and
leaky.testing is for unit tests.
"""

from ._bucket import Bucket, Reply
from ._errors import (Abandoned, Error, Full, NotFree, OutOfRange, Refused, Removed, TimedOut,
                      TooLate)
from ._info import Allowance, Following, Info, KeyInfo, Limit
from ._turn import Turn, TurnContext
from ._values import Priority

__all__ = [
    "Allowance", "Bucket", "Following", "Info", "KeyInfo", "Limit", "Priority", "Reply", "Turn",
    "TurnContext",
    "Abandoned", "Error", "Full", "NotFree", "OutOfRange", "Refused", "Removed", "TimedOut",
    "TooLate",
]
