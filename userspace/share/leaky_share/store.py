# SPDX-License-Identifier: MIT
"""Reaching the store, and saying what is wrong when that fails."""

import hashlib
import json
from importlib import resources
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit

import redis
from redis.backoff import NoBackoff
from redis.connection import parse_url
from redis.retry import Retry
from redis.sentinel import Sentinel

from .nodes import Nodes


def read_script() -> str:
    """Returns the files as one script, in which each but common.lua is a module."""
    files = {file.name.removesuffix(".lua"): file.read_text("ascii")
             for file in resources.files(__package__).joinpath("script").iterdir()
             if file.name.endswith(".lua")}
    return "".join([
        files.pop("common"), "function run_module(module_name)\n",
        *(f"if module_name == '{name}' then\n{files[name]}end\n" for name in sorted(files)),
        "end\nreturn require(request.call == 'sync' and 'sync' or 'operator')()\n"])


SCRIPT = read_script()
# The credit in an answer that takes longer than this has expired anyway.
TIMEOUT = 1.0
REPLICA_TIMEOUT_MS = 300
SENTINEL_PORT = 26379
# A call may go to any node, then to the slot's owner, and then to where the slot is moving.
MOST_NODES = 3
NO_INFO = ("does not let a script read INFO, so a restart or a failover would go unseen; "
           "allow it, or use another store")
FORMS = ("redis://HOST[:PORT][/DB], rediss://HOST..., unix:///PATH or "
         "redis+sentinel://HOST[:PORT],.../MASTER[/DB]")

# The first of these that is in the text of an error explains it. redis-py's versions
# differ in the classes that they raise, and in whether they keep the error's code.
CAUSES = [
    (("NOAUTH", "Authentication required", "HELLO must be called with the client already"),
     "needs a password; put it in LEAKY_STORE"),
    (("WRONGPASS", "invalid username-password", "invalid password",
      "without any password configured"), "refuses the password; correct LEAKY_STORE"),
    (("LEAKYINFO",), NO_INFO),
    (("NOPERM", "no permissions", "can't run this command"),
     "does not allow this user to run the script; see leaky-share(8)"),
    (("used memory >",), "is full; free some of its memory, or raise its maxmemory"),
    (("read only replica",), "is read-only; LEAKY_STORE must name the master, or Sentinel"),
    (("NOREPLICAS",), "takes no writes until more replicas are connected"),
    (("MISCONF",), "takes no writes, since it cannot save to its disk"),
    (("CLUSTERDOWN", "cluster is down", "slot not served"), "is a cluster that is down"),
    (("LEAKYFORMAT",), "has this record in a later format; upgrade leaky-share"),
    (("WRONGTYPE",), "has something else under this record's key; use another name"),
]


class StoreError(Exception):
    """Its text says what is wrong with the store, and is the same for as long as that lasts."""

    def __init__(self, cause: str, detail: str = "") -> None:
        super().__init__(f"the store {cause}" + (f" ({detail})" if detail else ""))
        self.cause = cause


def explain(error: Exception) -> StoreError:
    for signs, cause in CAUSES:
        if any(sign in str(error) for sign in signs):
            return StoreError(cause)
    # An error may go on to quote a command or to describe a connection, with its password.
    if isinstance(error, redis.ResponseError):
        return StoreError("gives an error", str(error).split(", with args")[0])
    return StoreError("cannot be reached", str(error).split(" : ")[0].rstrip("."))


def connect_by_sentinel(url: str, options: dict[str, Any]) -> "redis.Redis[bytes]":
    parts = urlsplit(url)
    credentials, at, hosts = parts.netloc.rpartition("@")
    master, _, db = parts.path.strip("/").partition("/")
    addresses = [urlsplit(f"//{host}") for host in hosts.split(",")]
    if not master or not all(address.hostname for address in addresses):
        raise ValueError("Sentinel needs its hosts and the master's name")

    scheme = parts.scheme.removesuffix("+sentinel")
    options |= parse_url(f"{scheme}://{credentials}{at}/{db}?{parts.query}")
    if options.pop("connection_class", None):
        options["ssl"] = True
    login = {name: options.pop(f"sentinel_{name}", None) for name in ("username", "password")}
    sentinel = Sentinel([(str(each.hostname), each.port or SENTINEL_PORT) for each in addresses],
                        sentinel_kwargs=options | login | {"db": 0})
    return sentinel.master_for(master, **options)


def connect(url: str) -> "redis.Redis[bytes]":
    # The agent tries again by itself, with a new report. redis-py's defaults vary by version.
    options: dict[str, Any] = {"socket_timeout": TIMEOUT, "socket_connect_timeout": TIMEOUT,
                               "retry": Retry(NoBackoff(), 0)}
    scheme = url.partition("://")[0]
    # Before version 6, redis-py takes any certificate from a trusted authority.
    if scheme.startswith("rediss") and "ssl_cert_reqs=none" not in url:
        options["ssl_check_hostname"] = True
    # In redis-py 4 a Unix socket has only the one timeout.
    if scheme == "unix" and redis.__version__.startswith("4."):
        del options["socket_connect_timeout"]
    if scheme in ("redis+sentinel", "rediss+sentinel"):
        return connect_by_sentinel(url, options)
    return redis.Redis.from_url(url, **options)


def check_url(url: str) -> None:
    """Refuses a URL that redis-py would silently take for localhost or for database 0."""
    awkward = ValueError("in a password, write all but letters and digits as %XX")
    try:
        parts = urlsplit(url)
    except ValueError:
        raise awkward from None
    credentials, at, hosts = parts.netloc.rpartition("@")
    if at and ":" not in credentials:
        raise ValueError("a password goes after a colon, as in redis://:PASSWORD@HOST")
    if parts.scheme == "unix":
        if hosts or not parts.path:
            raise ValueError("a socket needs its whole path, as in unix:///run/redis.sock")
        return

    if "@" in parts.path + parts.query or parts.fragment:
        raise awkward
    if not hosts or hosts.startswith(":"):
        raise ValueError(f"it names no host; it must be {FORMS}")
    db = parts.path.strip("/")
    db = db.partition("/")[2] if parts.scheme.endswith("+sentinel") else db
    if db and not db.isdecimal():
        raise ValueError("the database must be a number")


def encode(request: dict[str, Any]) -> str:
    return json.dumps(request, separators=(",", ":"))


def decode(answer: bytes | None) -> Any:
    """The script answers in JSON, or with nothing if there is no record."""
    return json.loads(answer.decode(errors="replace")) if answer else None


class Store:
    """Any thread may use it. No error repeats the URL, which can contain a password."""

    def __init__(self, url: str, script: str = SCRIPT) -> None:
        self.script, self.sha = script, hashlib.sha1(script.encode()).hexdigest()
        base, _, query = url.strip().partition("?")
        options = dict(parse_qsl(query, keep_blank_values=True))
        replicas = options.pop("replicas", None)
        check_url(url.strip())
        if replicas is not None and not replicas.isdecimal():
            raise ValueError("replicas must be a number")
        self.replicas = int(replicas or 0)
        self.terms = {} if replicas is None else {"replicas": self.replicas}
        self.nodes = Nodes(f"{base}?{urlencode(options)}", connect)
        try:
            # This connects to nothing, but an unknown option fails here.
            self.nodes.client(self.nodes.named).connection_pool.make_connection()
        except (ValueError, TypeError, redis.RedisError):
            raise ValueError(f"it must be {FORMS}, with options that redis-py knows") from None

    def run(self, node: str, asking: bool, record: str, request: dict[str, Any]) -> list[Any]:
        """Runs the script on one node, and gives it to the node first if need be."""
        client = self.nodes.client(node)

        def send(*command: str) -> list[Any]:
            """ASKING and WAIT cover only their own connection, so they go with the script."""
            pipeline: Any = client.pipeline(transaction=False)
            if asking:
                pipeline.execute_command("ASKING")
            pipeline.execute_command(*command, 1, f"leaky:{record}", encode(request))
            if self.replicas and request["call"] != "status":
                pipeline.wait(self.replicas, REPLICA_TIMEOUT_MS)
            return list(pipeline.execute(raise_on_error=False)[asking:])

        results = send("EVALSHA", self.sha)
        if isinstance(results[0], redis.exceptions.NoScriptError):
            results = send("EVAL", self.script)
            # Either of the two commands that load a script will do.
            if isinstance(results[0], redis.exceptions.NoPermissionError):
                client.script_load(self.script)  # type: ignore
                results = send("EVALSHA", self.sha)
        return results

    def call(self, record: str, request: dict[str, Any]) -> Any:
        node, asking = self.nodes.choose(record), False
        try:
            for _ in range(MOST_NODES):
                results = self.run(node, asking, record, request)
                if not (redirect := self.nodes.redirect(record, node, results[0])):
                    break
                node, asking = redirect.url, not redirect.lasting
            for result in results:
                if isinstance(result, Exception):
                    raise result
        except (redis.RedisError, OSError, ValueError) as error:
            self.nodes.leave(record, node)
            raise explain(error) from None
        self.nodes.survey(node)
        if len(results) > 1 and results[1] < self.replicas:
            raise StoreError(f"has fewer than {self.replicas} replicas that keep up")
        return decode(results[0])

    def check(self) -> None:
        """Raises StoreError if the store is of a kind that cannot serve. Other faults may pass."""
        try:
            self.call("", {"call": "status"})
        except StoreError as error:
            if error.cause == NO_INFO:
                raise

    def sync(self, record: str, request: dict[str, Any]) -> dict[str, Any]:
        answer: dict[str, Any] = self.call(record, request | self.terms)
        if answer["state"] == "isolated":
            self.nodes.leave(record, self.nodes.choose(record))
        return answer
