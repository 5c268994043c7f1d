# SPDX-License-Identifier: MIT
"""Checks of a caller's values, which convert them to fit the kernel's fields."""

import math
from numbers import Integral, Real
from typing import Literal

from . import _abi

Priority = Literal["high", "normal", "low"]
# A number of seconds, or the text of a delay or a moment, as "leaky hold" takes.
Delay = float | str
Key = str | bytes
# What a request asks for, in the kernel's units: cost, output, timeout_ns, priority, flags and
# key. It is a plain tuple because each turn makes one, and a class costs ten times as much.
Terms = tuple[int, int | None, int | None, int, int, bytes | None]

PRIORITY_NUMBERS = {name: number for number, name in enumerate(_abi.PRIORITIES)}
COST_MAX = 2**32 - 1
SECONDS_MAX = 2**63 // _abi.SEC


def check_cost(cost: object, least: int, what: str = "cost", most: int = COST_MAX) -> int:
    # Asking an abstract class is slow, so it is asked only about unusual types.
    if type(cost) is not int:
        if not isinstance(cost, Integral):
            raise TypeError(f"{what} must be an integer, not {cost!r}")
        cost = int(cost)
    if not least <= cost <= most:
        raise ValueError(f"{what} must be from {least} to {most}, not {cost}")
    return cost


def check_output(output: object) -> int | None:
    """Zero is a statement, and None is none."""
    return None if output is None else check_cost(output, 0, "output")


def nanoseconds(what: str, seconds: object) -> int:
    """Rounds up, so that no timeout or hold is short."""
    if not isinstance(seconds, (int, float, Real)):
        raise TypeError(f"{what} must be a number of seconds, not {seconds!r}")
    if seconds < 0 or not seconds <= SECONDS_MAX:
        raise ValueError(f"{what} must be from 0 to {SECONDS_MAX} seconds, not {seconds}")
    return math.ceil(float(seconds) * _abi.SEC)


def check_payload(payload: bytes | bytearray | memoryview) -> bytes:
    data = memoryview(payload).tobytes()
    if len(data) > _abi.DATA_MAX:
        raise ValueError(f"payload must be at most {_abi.DATA_MAX} bytes, not {len(data)}")
    return data


def check_key(key: object) -> bytes | None:
    """Text becomes UTF-8. Surrogates stand for other bytes, as they do in a file's name."""
    if key is None:
        return None
    if not isinstance(key, (str, bytes)):
        raise TypeError(f"key must be a str or bytes, not {key!r}")
    data = key.encode(errors="surrogateescape") if isinstance(key, str) else key
    if not 1 <= len(data) <= _abi.KEY_MAX:
        raise ValueError(f"key must be 1 to {_abi.KEY_MAX} bytes, not {len(data)}")
    return data


def key_as_text(key: bytes | None) -> str | None:
    return key.decode(errors="surrogateescape") if key else None


def check_terms(cost: int, timeout: float | None, priority: Priority, fail_fast: bool,
                key: Key | None, output: int | None) -> Terms:
    try:
        priority_number = PRIORITY_NUMBERS[priority]
    except (KeyError, TypeError):
        raise ValueError(f"priority must be 'high', 'normal' or 'low', not {priority!r}") from None
    # The usual values are passed without a call.
    if not (type(cost) is int and 0 < cost <= COST_MAX):
        cost = check_cost(cost, 1)
    if output is not None:
        output = check_output(output)
    flags = _abi.FAIL_FAST if fail_fast else 0
    timeout_ns = None
    if timeout is not None and timeout != math.inf:
        timeout_ns = nanoseconds("timeout", timeout)
        if not timeout_ns:
            flags |= _abi.TRY
    return cost, output, timeout_ns, priority_number, flags, None if key is None else check_key(key)


def with_key(terms: Terms, key: Key | None) -> Terms:
    cost, output, timeout_ns, priority, flags, _ = terms
    return cost, output, timeout_ns, priority, flags, check_key(key)
