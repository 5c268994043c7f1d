# SPDX-License-Identifier: MIT
"""An exception for each result, and the package's logger."""

import errno
import logging
import os

from . import _abi

# For what must be told, but is no reason to fail the call.
log = logging.getLogger("leaky")


class Error(OSError):
    """A bucket said no. errno is the kernel's result, and filename the bucket's name."""


class Refused(Error):
    """The request never joined the line.

    It cannot be accepted for retry_after seconds, unless somebody ahead leaves.
    If retry_unknown, that depends on a lease or on credit, and may take much longer.
    """

    retry_after: float = 0.0
    retry_unknown: bool = False


class Full(Refused):
    """EBUSY: the bucket, this client's share of it, the key or the table of keys is full."""


class NotFree(Refused):
    """EAGAIN: the timeout was zero, and the turn is not free."""


class TooLate(Refused):
    """ETIME: with fail_fast, the expected wait is past the timeout."""


class TimedOut(Error, TimeoutError):
    """ETIMEDOUT: the timeout passed before the turn, so a retry is safe."""


class Abandoned(Error):
    """EINPROGRESS: the timeout passed while the handler ran, and its reply is lost."""


class OutOfRange(Error):
    """ERANGE: the cost, the output or the hold is more than the bucket's settings allow.

    A request had no turn. A true cost, a charge or a hold took effect up to the bound.
    """


class Removed(Error):
    """ENODEV: the bucket was removed."""


RESULTS: dict[int, tuple[type[Error], str]] = {
    errno.EBUSY: (Full, "the bucket is full"),
    errno.EAGAIN: (NotFree, "no turn is free"),
    errno.ETIME: (TooLate, "the expected wait is past the timeout"),
    errno.ETIMEDOUT: (TimedOut, "timed out waiting for a turn"),
    errno.EINPROGRESS: (Abandoned, "timed out while the handler ran"),
    errno.ERANGE: (OutOfRange, "more than the bucket's quota or max-stall allows; ask for less, "
                   "or raise that with 'leaky set'"),
    errno.ENODEV: (Removed, "the bucket was removed; create it again, and open a new Bucket"),
    errno.EINVAL: (Error, "wrong kind of bucket; use turn() on a gate and do() on a handler's"),
}

NO_NEW_KEY = "all of its max-keys are in use; raise that with 'leaky set'"
OLDER_MODULE = "the loaded module is older than this package and cannot do that; run 'leaky reload'"
CHARGED_TO_BOUND = ("more than the bucket's quota or max-stall allows; each quota was charged all "
                    "of it, and each rate up to max-stall; 'leaky reset' forgets all usage")
HELD_TO_BOUND = ("longer than the bucket's max-stall, so the hold lasts only that long; raise that "
                 "with 'leaky set', or lift the hold with 'leaky resume'")
NO_AGENT = "the bucket is shared, and no agent is giving it credit; start or check leaky-share"


def failure(name: str, result: int, outcome: _abi.Outcome | None = None,
            no_agent: bool = False) -> Error:
    kind, text = RESULTS.get(-result, (Error, os.strerror(-result)))
    if -result in (errno.E2BIG, errno.ENOTTY):
        text = OLDER_MODULE
    elif outcome and outcome.flags & _abi.OUTCOME_KEY_FULL:
        text = "the key is full, or is new while all of the bucket's max-keys are in use"
    error = kind(-result, f"{text}; {NO_AGENT}" if no_agent else text, name)
    if outcome and isinstance(error, Refused):
        error.retry_after = outcome.retry_ns / _abi.SEC
        error.retry_unknown = bool(outcome.flags & _abi.OUTCOME_UNKNOWN)
    return error
