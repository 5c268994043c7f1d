# SPDX-License-Identifier: MIT
"""What a server said, on its way from the caller to the module."""

import ctypes
import errno
import time
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Protocol

from . import _abi
from ._client import Client
from ._errors import log
from ._library import from_c, library, parse_delay
from ._values import Delay, check_cost, nanoseconds

Unit = Literal["requests", "cost", "output"]
UNITS = {"requests": _abi.LIMIT_REQUESTS, "cost": 0, "output": _abi.LIMIT_OUTPUT}
# A line break in a value would begin another header.
ONE_LINE = str.maketrans("\r\n", "  ")


class _HasItems(Protocol):
    def items(self) -> Iterable[tuple[Any, Any]]: ...


Headers = _HasItems | Iterable[tuple[Any, Any]]


@dataclass(frozen=True, kw_only=True)
class Report:
    """The arguments of one follow(), which have been checked."""

    status: int | None = None
    headers: tuple[tuple[str, str], ...] = ()  # their names are in lower case
    refused: bool = False
    left: int | None = None
    of: int | None = None
    until: Delay | None = None
    steady: bool = False
    unit: Unit = "requests"
    name: str = ""
    at_most: float | None = None
    key: str | None = None

    def __post_init__(self) -> None:
        if self.status is not None:
            check_cost(self.status, 0, "status", 999)
        elif self.headers:
            raise ValueError("headers need the status of their reply")
        if self.at_most is not None:
            nanoseconds("at_most", self.at_most)
        if self.left is not None:
            self._check_allowance()
        elif (self.of, self.until, self.steady, self.name) != (None, None, False, ""):
            raise ValueError("of, until, steady and name describe an allowance, which needs left")

    def _check_allowance(self) -> None:
        check_cost(self.left, 0, "left", _abi.AMOUNT_MAX)
        if self.of is not None:
            check_cost(self.of, 0, "of", _abi.AMOUNT_MAX)
        elif self.steady:
            raise ValueError("steady needs of, up to which room comes back")
        if self.until is None:
            raise ValueError("left needs until, the moment at which the allowance ends")
        if not isinstance(self.until, str):
            nanoseconds("until", self.until)
        if self.unit not in UNITS:
            raise ValueError(f"unit must be 'requests', 'cost' or 'output', not {self.unit!r}")
        if not (isinstance(self.name, str) and self.name.isascii() and self.name.isprintable()
                and len(self.name) < _abi.ALLOWANCE_NAME_SIZE):
            raise ValueError(f"name must be at most {_abi.ALLOWANCE_NAME_SIZE - 1} printable "
                             f"ASCII characters, not {self.name!r}")


class Verdict(NamedTuple):
    """What a report came to."""

    refused: bool = False
    held: bool = False  # the refusal said how long to wait


def as_text(value: object) -> str:
    return (value.decode("latin-1") if isinstance(value, bytes) else str(value)).translate(ONE_LINE)


def as_pairs(headers: Headers) -> tuple[tuple[str, str], ...]:
    if isinstance(headers, (str, bytes)):
        raise TypeError("headers must be a mapping, or pairs of a name and a value, not text")
    pairs = headers.items() if hasattr(headers, "items") else headers
    return tuple((as_text(name).lower(), as_text(value)) for name, value in pairs)


def parse_reply(client: Client, report: Report, raw: _abi.Follow) -> None:
    lines = "".join(f"{name}: {value}\r\n" for name, value in report.headers)
    data = lines.encode("latin-1", "replace")
    message = ctypes.create_string_buffer(_abi.MESSAGE_SIZE)
    library().leaky_parse_reply_sized(raw, ctypes.sizeof(raw), report.status, data, len(data),
                                      time.time_ns(), message)
    # A server that is wrong once is usually wrong in every reply.
    if message.value and not client.has_logged_reply:
        client.has_logged_reply = True
        log.warning("bucket %r ignores part of a server's reply, and will not say so again: %s",
                    client.name, from_c(message.value))


def allowance_of(report: Report) -> _abi.Allowance:
    # The library tells a Unix time from a number of seconds, as it does for the command.
    until = report.until if isinstance(report.until, str) else f"{report.until:f}"
    ends_ns = parse_delay(until, "until cannot be")
    return _abi.Allowance(left=report.left, of=report.of or 0, ends_ns=ends_ns,
                          steady_ns=ends_ns if report.steady else 0, unit=UNITS[report.unit],
                          name=report.name.encode())


def translate(client: Client, report: Report) -> _abi.Follow:
    raw = _abi.Follow()
    if report.status is not None:
        parse_reply(client, report, raw)
    if report.refused or report.left is not None:
        client.require_following()
    if report.refused:
        raw.flags |= _abi.FOLLOW_REFUSED
    if report.left is not None:
        raw.count = min(raw.count + 1, _abi.ALLOWANCES_MAX)
        raw.allowances[raw.count - 1] = allowance_of(report)
    if report.at_most is not None:
        raw.longest_ns = max(nanoseconds("at_most", report.at_most), 1)  # zero sets no bound
    return raw


def hold_instead(client: Client, raw: _abi.Follow, key: bytes | None) -> int:
    """Module 1.1 can only hold. It refuses a hold that is too long, and does not cut it short."""
    if not raw.retry_ns:
        return 0
    ns = min(raw.retry_ns, raw.longest_ns or _abi.FOREVER, client.info().settings.max_stall_ns)
    return int(library().leaky_hold_key(client.fd, key, len(key or b""), ns))


def send(client: Client, raw: _abi.Follow, lease: int, key: bytes | None) -> int:
    if not client.can_follow:
        return hold_instead(client, raw, key)
    raw.id = lease
    if key and not lease:
        buffer = ctypes.create_string_buffer(key)
        raw.key = _abi.KeyRef(name=ctypes.addressof(buffer), len=len(key))
    result: int = library().leaky_follow_sized(client.fd, raw, ctypes.sizeof(raw))
    # A reset has revoked the lease, but what the server said still holds.
    return send(client, raw, 0, key) if lease and result == -errno.ECANCELED else result


def follow(client: Client, report: Report, lease: int, key: bytes | None) -> tuple[int, Verdict]:
    """Returns the module's result too. lease is zero for none."""
    raw = translate(client, report)
    return send(client, raw, lease, key), Verdict(bool(raw.flags & _abi.FOLLOW_REFUSED),
                                                  bool(raw.retry_ns))
