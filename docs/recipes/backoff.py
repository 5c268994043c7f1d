#!/usr/bin/python3
# SPDX-License-Identifier: MIT
"""A pool of workers that fetches URLs, and backs off as one on HTTP 429.

    leaky create api --rate 5/s
    ./backoff.py <urls
"""

import sys
import time
from concurrent.futures import ThreadPoolExecutor
from email.utils import mktime_tz, parsedate_tz
from urllib.error import HTTPError
from urllib.request import urlopen

import leaky

WORKERS = 4
ATTEMPTS = 5
DEFAULT_PAUSE = 10

api = leaky.Bucket("api")


def seconds(retry_after: str) -> float:
    """The header is a number of seconds or a date, if it is there at all."""
    if retry_after.strip().isdecimal():
        return int(retry_after)
    date = parsedate_tz(retry_after)
    return max(mktime_tz(date) - time.time(), 0) if date else DEFAULT_PAUSE


def fetch(url: str) -> str:
    for _ in range(ATTEMPTS):
        try:
            with api.turn(), urlopen(url, timeout=60) as response:
                return f"{response.status} {url}"
        except HTTPError as error:
            if error.code != 429:
                return f"{error.code} {url}"
            # Nobody sleeps: the retry waits in line, as does every other process.
            api.hold(seconds(error.headers.get("Retry-After", "")))
    return f"429 {url}"


with ThreadPoolExecutor(WORKERS) as pool:
    for line in pool.map(fetch, sys.stdin.read().split()):
        print(line)
