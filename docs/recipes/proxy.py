# SPDX-License-Identifier: MIT
"""An addon for mitmproxy, which makes each request wait for a turn.

    leaky create api --rate 5/s
    mitmdump --listen-host 127.0.0.1 --listen-port 8080 --no-rawtcp --scripts proxy.py
"""

from mitmproxy import http

import leaky

LONGEST_WAIT = 60

api = leaky.Bucket("api")


async def request(flow: http.HTTPFlow) -> None:
    try:
        async with api.turn(timeout=LONGEST_WAIT):
            pass  # mitmproxy sends the request as soon as this returns
    except OSError as error:
        # mitmproxy would only log the exception, and then send the request.
        flow.response = http.Response.make(503, f"no turn: {error}\n")
