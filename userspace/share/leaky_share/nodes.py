# SPDX-License-Identifier: MIT
"""Which server to call for a record. Only Redis Cluster has more than one to choose from.

redis-py's own client for a cluster repeats calls and waits in ways that differ by version.
"""

import functools
import math
import re
import threading
import time
from collections.abc import Callable
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import redis

# A cluster is asked for its nodes this often, in seconds.
SURVEY = 60


class Redirect(NamedTuple):
    url: str
    lasting: bool  # the slot has moved, and is not merely on its way


class Nodes:
    """A node is known by its URL. Any thread may use this."""

    def __init__(self, url: str, connect: Callable[[str], "redis.Redis[bytes]"]) -> None:
        self.named = url
        self.client = functools.cache(connect)
        self.lock = threading.Lock()  # guards the fields below
        self.known = [url]  # the first is called for a record that has no owner
        self.owners: dict[str, str] = {}
        self.survey_at = math.inf if "+sentinel://" in url else 0

    def url_of(self, host: str, port: int, told_by: str) -> str:
        """A node has the login and the options of the one that was named."""
        parts = urlsplit(self.named)
        credentials, at, _ = parts.netloc.rpartition("@")
        host = host or urlsplit(told_by).hostname or "localhost"
        return (f"{'rediss' if parts.scheme == 'rediss' else 'redis'}://{credentials}{at}"
                f"{f'[{host}]' if ':' in host else host}:{port}?{parts.query}")

    def choose(self, record: str) -> str:
        with self.lock:
            return self.owners.get(record, self.known[0])

    def redirect(self, record: str, node: str, result: Any) -> Redirect | None:
        """Returns where the node's result says to go instead, if it does."""
        # Later versions of redis-py turn the error's code into a class.
        found = (isinstance(result, redis.ResponseError)
                 and re.fullmatch(r"(MOVED |ASK )?\d+ (\S*):(\d+)", str(result)))
        if not found:
            return None
        redirect = Redirect(self.url_of(found[2], int(found[3]), node),
                            found[1] == "MOVED " or isinstance(result, redis.exceptions.MovedError))
        if redirect.lasting:
            with self.lock:
                self.owners[record] = redirect.url
        return redirect

    def leave(self, record: str, node: str) -> None:
        """Makes the next call look for the master afresh, since there may have been a failover."""
        self.client(node).connection_pool.disconnect(inuse_connections=False)
        with self.lock:
            self.owners.pop(record, None)
            self.known.sort(key=lambda each: each == node)

    def survey(self, node: str) -> None:
        """Learns of the other nodes now and then, so that the one that was named may fail."""
        with self.lock:
            if time.monotonic() < self.survey_at:
                return
            self.survey_at = time.monotonic() + SURVEY
        try:
            slots = self.client(node).execute_command("CLUSTER", "SLOTS")
        except redis.ResponseError:
            slots = []  # It is no cluster, or this user may not ask.
        except (redis.RedisError, OSError):
            return
        others = {self.url_of((host or b"").decode(), port, node)
                  for each in slots for host, port, *_ in each[2:]}
        with self.lock:
            self.known = list(dict.fromkeys([node, self.named, *others]))
            if not slots:
                self.survey_at = math.inf
