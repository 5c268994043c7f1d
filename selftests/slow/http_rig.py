# SPDX-License-Identifier: GPL-2.0
"""A server on the loopback, and each kind of paced client behind one set of methods.

"httpx" and "paced" are httpx and leaky.httpx, or with LEAKY_HTTPX=httpx2 those of that library.
"""

import asyncio
import contextlib
import functools
import gzip
import importlib
import os
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

import requests

import leaky.requests

if "LEAKY_TESTS" in os.environ:
    sys.path.append(f"{os.environ['LEAKY_TESTS']}/../../../selftests/scripts")

# No request may go to a proxy that the tests did not start.
for variable in [name for name in os.environ if name.lower().endswith("_proxy")]:
    del os.environ[variable]

httpx = importlib.import_module(os.environ.get("LEAKY_HTTPX", "httpx"))
paced = importlib.import_module(f"leaky.{httpx.__name__}")

BODY = b'{"tokens": 7}'
NETWORK_ERRORS = httpx.TransportError, requests.RequestException


class Quiet(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def handle(self):
        with contextlib.suppress(ConnectionError):  # the client closed it with the body unread
            super().handle()

    def log_message(self, *arguments):
        pass


class Handler(Quiet):
    """A URL's query gives the status and the headers of its answer, or a way to fail."""

    bucket = None  # the one under test
    arrivals = []  # the moment of each request, and how many leases were out

    def do_GET(self):
        self.arrivals.append((time.monotonic(), self.bucket.info().active))
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        query = dict(parse_qsl(urlsplit(self.path).query))
        if len(self.arrivals) > int(query.pop("only_first", sys.maxsize)):
            query = {}
        fault = query.pop("fault", None)
        self.close_connection = bool(fault)
        if fault == "hang_up":
            return
        body = BODY if fault else gzip.compress(BODY)
        self.send_response_only(int(query.pop("status", 200)))
        for name, value in query.items():
            self.send_header(name.replace("_", "-"), value)
        if fault != "cut":
            self.send_header("Content-Encoding", "gzip")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(b"%x\r\n%s\r\n%s" % (len(body), body, b"0\r\n\r\n" * (fault != "cut")))

    do_HEAD = do_POST = do_GET


class Server(ThreadingHTTPServer):
    request_queue_size = 256


def serve(handler, context=None):
    """Starts a server that lasts as long as the program, and returns its URL."""
    server = Server(("127.0.0.1", 0), handler)
    if context:
        server.socket = context.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"{'https' if context else 'http'}://127.0.0.1:{server.server_port}"


site = serve(Handler)
loop = asyncio.new_event_loop()


def url(**query):
    return f"{site}/?{urlencode(query)}"


def watch(bucket):
    Handler.bucket = bucket
    Handler.arrivals.clear()
    return bucket


class Httpx:
    host = staticmethod(paced.host)
    client_class = paced.Client

    def __init__(self, bucket, timeout=None, **arguments):
        # Loading the certificates takes seconds in a guest, and this server has no TLS.
        self.client = self.client_class(bucket, turn_timeout=timeout, verify=False, timeout=None,
                                        **arguments)

    def fetch(self, url, method="GET", stream=False):
        return self.client.send(self.client.build_request(method, url), stream=stream,
                                follow_redirects=True)

    def read(self, response):
        return response.read()

    def chunks(self, response):
        return response.iter_bytes()

    def close(self, response):
        response.close()

    def turn(self, response):
        return response.extensions["leaky_turn"]


class AsyncHttpx(Httpx):
    client_class = paced.AsyncClient

    def fetch(self, *arguments, **keywords):
        return loop.run_until_complete(super().fetch(*arguments, **keywords))

    def read(self, response):
        return loop.run_until_complete(response.aread())

    def chunks(self, response):
        chunks = response.aiter_bytes()
        return iter(lambda: loop.run_until_complete(anext(chunks, None)), None)

    def close(self, response):
        loop.run_until_complete(response.aclose())


class Requests(Httpx):
    host = staticmethod(leaky.requests.host)

    def __init__(self, bucket, **arguments):
        self.client = requests.Session()
        self.client.mount("http://", leaky.requests.Adapter(bucket, **arguments))

    def fetch(self, url, method="GET", stream=False):
        return self.client.request(method, url, stream=stream)

    def read(self, response):
        return response.content

    def chunks(self, response):
        return response.iter_content(64 << 10)

    def turn(self, response):
        return response.leaky_turn


def tests_in(scope, **kinds):
    """Returns a decorator that makes a test of each kind, or else of each client, from a check."""
    kinds = kinds or {"httpx": Httpx, "async_httpx": AsyncHttpx, "requests": Requests}

    def for_each(check):
        for name, kind in kinds.items():
            scope[f"test_{name}_{check.__name__}"] = functools.partial(check, kind)

    return for_each
