#!/usr/bin/python3
# SPDX-License-Identifier: MIT
"""A pool of workers that fetches URLs, and backs off as one on HTTP 429.

    leaky create api --rate 5/s
    ./backoff.py <urls
"""

import sys
from concurrent.futures import ThreadPoolExecutor

import leaky
import leaky.httpx

WORKERS = 4
ATTEMPTS = 5
DEFAULT_PAUSE = 10
LONGEST_PAUSE = 3600

api = leaky.Bucket("api")
# The client holds the bucket for as long as a Retry-After says.
client = leaky.httpx.Client(api, max_hold=LONGEST_PAUSE, follow_redirects=True, timeout=60)


def fetch(url: str) -> str:
    # Nobody sleeps: a retry waits in line, as does every other process.
    for _ in range(ATTEMPTS):
        status = client.get(url).status_code
        if status != 429:
            break
        if api.info().blocked_by != "hold":  # the server did not say how long to wait
            api.hold(DEFAULT_PAUSE)
    return f"{status} {url}"


with ThreadPoolExecutor(WORKERS) as pool:
    for line in pool.map(fetch, sys.stdin.read().split()):
        print(line)
