# SPDX-License-Identifier: MIT
"""A bucket's caps on leases, and the trouble with them that is logged."""

import contextlib

from . import _abi
from ._client import Client
from ._errors import Error, log


def warn_of_revoked_lease(client: Client) -> None:
    """A decorated call has no Turn to look at. Without max-lease, a reset meant to revoke it."""
    with contextlib.suppress(Error):
        info = client.info()
        if most_ns := info.extras.max_lease_ns:
            log.warning("a lease of bucket %r was revoked before its work ended; its max-lease "
                        "is %g s", client.name, most_ns / _abi.SEC)
        elif info.extras.shared and info.expired:
            log.warning("a lease of bucket %r was revoked before its work ended; this host has "
                        "been out of touch with the store", client.name)


def most_leases(settings: _abi.Settings) -> int:
    """Zero means that there is no cap."""
    has_gap = any(_abi.KINDS.get(limit.kind) == "gap" for limit in settings.limits)
    return 1 if has_gap else int(settings.max_active)


def caps_leases(client: Client, key: bytes | None) -> bool:
    """Whether the gate, or this key of it, serves only requests that ask for a lease."""
    info = client.info()
    own = client.key_info(key) if client.key_by == _abi.KEY_BY_REQUEST else None
    return bool(most_leases(info.settings) or info.extras.shared_max_active
                or client.key_by and most_leases(own.settings if own else info.extras.keys))


def leases_are_taken(raw: _abi.Info | _abi.KeyInfo | None) -> bool:
    """Whether one more request would have to wait for the end of a lease."""
    if raw is None:
        return False
    return (_abi.BLOCKERS.get(raw.blocked_by) == "leases"
            or bool(0 < most_leases(raw.settings) <= raw.active + sum(raw.waiting)))


def warn_if_loop_may_hang(client: Client, key: bytes | None) -> None:
    """Call this before blocking an event loop whose tasks hold leases, or wait for them."""
    info = client.info()
    if client.key_by == _abi.KEY_BY_REQUEST:
        key_may_wait = leases_are_taken(client.key_info(key))
    else:  # it has no keys, or only the kernel knows which is the caller's
        key_may_wait = most_leases(info.extras.keys) > 0
    # Other hosts may have the rest of a shared cap, but they do not wait for this loop.
    fills_fleet = 0 < info.extras.shared_max_active <= info.active + sum(info.waiting)
    if key_may_wait or leases_are_taken(info) or fills_fleet:
        log.warning("a blocking call stops this event loop until a lease of bucket %r ends, which "
                    "never happens if the loop's own tasks have them all; use 'async with', or "
                    "decorate an 'async def'", client.name)
