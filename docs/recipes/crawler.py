#!/usr/bin/python3
# SPDX-License-Identifier: MIT
"""Several processes that fetch URLs of many sites, within a limit for each and one for all.

    leaky create crawl --rate 20/s --max-active 100 --key-rate 1/s --key-max-active 1
    ./crawler.py <urls
"""

import asyncio
import multiprocessing
import sys
from collections import defaultdict
from urllib.parse import urlsplit

import httpx
import leaky
import leaky.httpx

WORKERS = 4


async def fetch_site(client: httpx.AsyncClient, urls: list[str]) -> None:
    for url in urls:
        try:
            response = await client.get(url)
            print(response.status_code, url, flush=True)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            print(f"{url}: {error!r}", file=sys.stderr)


async def fetch_all(urls: list[str]) -> None:
    """Each site has a task of its own, so one that is slow or held keeps no other waiting."""
    sites = defaultdict(list)
    for url in urls:
        sites[urlsplit(url).hostname].append(url)

    async with leaky.httpx.AsyncClient(leaky.Bucket("crawl"), key=leaky.httpx.host,
                                       follow_redirects=True) as client:
        await asyncio.gather(*(fetch_site(client, each) for each in sites.values()))


def work(urls: list[str]) -> None:
    asyncio.run(fetch_all(urls))


if __name__ == "__main__":
    urls = sys.stdin.read().split()
    # Any worker may have pages of any site. They agree on nothing but the bucket's name.
    workers = [multiprocessing.Process(target=work, args=[urls[n::WORKERS]])
               for n in range(WORKERS)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    if any(worker.exitcode for worker in workers):
        sys.exit("crawler.py: a worker died, so some URLs were not fetched")
