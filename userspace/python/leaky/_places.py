# SPDX-License-Identifier: MIT
"""How many places in the kernel's line a backlog may take, so that others find room."""

from . import _abi
from ._client import Client


def half_of_free(capacity: int, waiting: int, own: int) -> int:
    """Halves the places that others leave free. One place is needed to keep the bucket busy."""
    others = max(waiting - own, 0)
    return max((capacity - others) // 2, 1)


def most_places(client: Client, key: bytes | None, priority: int, ahead: int, own: int) -> int:
    """Returns how many places the requests of one key may have. Zero allows only a free turn.

    The backlog has own places already, of which ahead are this key's.
    """
    if not own:
        return 1
    info = client.info()
    waiting, key_capacity = sum(info.waiting), info.extras.keys.capacity
    reserve = 0 if _abi.PRIORITIES[priority] == "high" else info.extras.reserve
    most = half_of_free(info.settings.capacity * (100 - reserve) // 100, waiting, own)
    if not client.key_by:
        return most
    if client.key_by != _abi.KEY_BY_REQUEST:
        # Only the kernel knows which key is ours, so anybody who waits may be in it.
        return min(most, half_of_free(key_capacity, waiting, own))

    if own >= most:
        return 0
    # Half is kept for the first request of each key, so that blocked keys crowd out no free one.
    if not ahead or 2 * own >= min(most, info.settings.per_client or most, _abi.CLIENT_MAX):
        return 1
    if raw := client.key_info(key):
        return half_of_free(raw.settings.capacity, sum(raw.waiting), ahead)
    return half_of_free(key_capacity, 0, ahead)
