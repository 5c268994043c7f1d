# SPDX-License-Identifier: GPL-2.0
"""http_client.py httpx|requests: fetches each URL of its input through the bucket "crawl"."""

import sys

import leaky

bucket = leaky.Bucket("crawl")
if sys.argv[1] == "httpx":
    import leaky.httpx

    client = leaky.httpx.Client(bucket)
else:
    import requests
    import leaky.requests

    client = requests.Session()
    client.mount("http://", leaky.requests.Adapter(bucket))

for line in sys.stdin:
    response = client.get(line.strip())
    print(response.status_code, response.url, flush=True)
