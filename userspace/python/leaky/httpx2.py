# SPDX-License-Identifier: MIT
"""Clients and transports of httpx2 that take a turn for each request that they send.

    client = leaky.httpx2.Client(leaky.Bucket("api"))
"""

import httpx2

from ._http import transport as _httpx
from ._http.transport import host

__all__ = ["AsyncClient", "AsyncTransport", "Client", "Transport", "host"]


class Transport(_httpx.Transport[httpx2.Request, httpx2.Response, httpx2.BaseTransport],
                httpx2.BaseTransport):
    """Sends each request in a turn of bucket: through transport, or as a plain client would."""

    _library = httpx2


class AsyncTransport(
        _httpx.AsyncTransport[httpx2.Request, httpx2.Response, httpx2.AsyncBaseTransport],
        httpx2.AsyncBaseTransport):
    """As Transport, for an httpx2.AsyncClient under asyncio."""

    _library = httpx2


class Client(_httpx.Client[httpx2.Request, httpx2.Response], httpx2.Client):
    """An httpx2.Client, whose arguments it also takes, that sends in turns of bucket."""

    _paced_class = Transport


class AsyncClient(_httpx.Client[httpx2.Request, httpx2.Response], httpx2.AsyncClient):
    """As Client, under asyncio."""

    _paced_class = AsyncTransport
