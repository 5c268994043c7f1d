# SPDX-License-Identifier: MIT
"""Clients and transports of httpx that take a turn for each request that they send.

    client = leaky.httpx.Client(leaky.Bucket("api"))
"""

import httpx

from ._http import transport as _httpx
from ._http.transport import host

__all__ = ["AsyncClient", "AsyncTransport", "Client", "Transport", "host"]


class Transport(_httpx.Transport[httpx.Request, httpx.Response, httpx.BaseTransport],
                httpx.BaseTransport):
    """Sends each request in a turn of bucket: through transport, or as a plain client would."""

    _library = httpx


class AsyncTransport(
        _httpx.AsyncTransport[httpx.Request, httpx.Response, httpx.AsyncBaseTransport],
        httpx.AsyncBaseTransport):
    """As Transport, for an httpx.AsyncClient under asyncio."""

    _library = httpx


class Client(_httpx.Client[httpx.Request, httpx.Response], httpx.Client):
    """An httpx.Client, whose arguments it also takes, that sends in turns of bucket."""

    _paced_class = Transport


class AsyncClient(_httpx.Client[httpx.Request, httpx.Response], httpx.AsyncClient):
    """As Client, under asyncio."""

    _paced_class = AsyncTransport
