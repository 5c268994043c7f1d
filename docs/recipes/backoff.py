#!/usr/bin/python3
# SPDX-License-Identifier: MIT
"""A pool of workers that fetches URLs, and backs off as one on HTTP 429.

    leaky create api --rate 5/s
    ./backoff.py <urls
"""

import sys
from concurrent.futures import ThreadPoolExecutor
from urllib.error import HTTPError
from urllib.request import urlopen

import leaky

WORKERS = 4
ATTEMPTS = 5
DEFAULT_PAUSE = 10
LONGEST_PAUSE = 3600

api = leaky.Bucket("api")


def back_off(retry_after: str) -> None:
    """hold() reads the header, whether it is a number of seconds or a date."""
    try:
        api.hold(retry_after, at_most=LONGEST_PAUSE)
    except ValueError:
        api.hold(DEFAULT_PAUSE)


def fetch(url: str) -> str:
    for _ in range(ATTEMPTS):
        with api.turn():
            try:
                with urlopen(url, timeout=60) as response:
                    return f"{response.status} {url}"
            except HTTPError as error:
                if error.code != 429:
                    return f"{error.code} {url}"
                # Nobody sleeps: the retry waits in line, as does every other process.
                back_off(error.headers.get("Retry-After", ""))
    return f"429 {url}"


with ThreadPoolExecutor(WORKERS) as pool:
    for line in pool.map(fetch, sys.stdin.read().split()):
        print(line)
