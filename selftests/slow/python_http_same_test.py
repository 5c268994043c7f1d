#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0
"""The HTTP adapters change nothing but the pace. These tests need no module."""

import asyncio
import contextlib
import gzip
import inspect
import os
import socket
import ssl
import subprocess
import tempfile
import threading
import tracemalloc
from unittest import mock

from urllib3 import Retry

import leaky.testing
from leaky._follow import Verdict
from http_rig import (BODY, Handler, Quiet, Requests, httpx, loop, paced, serve, tests_in, url,
                      watch)
from python_ktap import PATIENCE, expect_eq, expect_within, raises, run_tests

for_each_client = tests_in(globals())
for_sync_and_async = tests_in(globals(), sync="", asyncio="Async")
# httpx 0.23 has only the older name.
PROXY = "proxy" if "proxy" in inspect.signature(httpx.Client).parameters else "proxies"
folder = tempfile.TemporaryDirectory()
CERTIFICATE, KEY = f"{folder.name}/certificate", f"{folder.name}/key"
subprocess.run(["openssl", "req", "-x509", "-newkey", "ed25519", "-noenc", "-subj", "/CN=test",
                "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", KEY, "-out", CERTIFICATE],
               check=True, capture_output=True)
# One certificate also loads far faster than the system's many.
os.environ["SSL_CERT_FILE"] = CERTIFICATE


def tls_context(*, wants_certificate=False):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(CERTIFICATE, KEY)
    if wants_certificate:
        context.load_verify_locations(CERTIFICATE)
        context.verify_mode = ssl.CERT_REQUIRED
    return context


def answering(name, context=None, before=lambda: None):
    """Starts a server that answers with its name, also as a proxy, and returns its URL."""
    class Named(Quiet):
        def do_GET(self):
            before()
            self.send_response(200)
            self.send_header("Content-Length", len(name))
            self.end_headers()
            self.wfile.write(name.encode())

        def do_CONNECT(self):
            """The tunnel leads to this same handler, whatever was asked for."""
            self.send_response(200)
            self.end_headers()
            with tls_context().wrap_socket(self.connection.dup(), server_side=True) as tunnel:
                Named(tunnel, self.client_address, self.server)
            self.close_connection = True

    return serve(Named, context)


plain, secure = answering("direct"), answering("direct", tls_context())
first, second = answering("first"), answering("second")


def get(client, *urls):
    """Returns the text at each URL, and closes the client."""
    async def get_async():
        async with client:
            return [(await client.get(each)).text for each in urls]

    if isinstance(client, httpx.AsyncClient):
        return loop.run_until_complete(get_async())
    with client:
        return [client.get(each).text for each in urls]


def new(module, prefix, name, *arguments, **keywords):
    return getattr(module, prefix + name)(*arguments, **keywords)


@for_sync_and_async
def uses_the_environments_proxies(prefix):
    for variables, wanted in [
            ({}, ["direct", "direct"]),
            ({"HTTP_PROXY": first}, ["first", "direct"]),
            ({"https_proxy": first}, ["direct", "first"]),
            ({"ALL_PROXY": first}, ["first", "first"]),
            ({"ALL_PROXY": first, "HTTPS_PROXY": second}, ["first", "second"]),
            ({"ALL_PROXY": first, "NO_PROXY": "127.0.0.1"}, ["direct", "direct"]),
            ({"ALL_PROXY": first, "NO_PROXY": "other.example"}, ["first", "first"])]:
        bucket = leaky.testing.Bucket()
        with mock.patch.dict(os.environ, variables):
            clients = [new(httpx, prefix, "Client"), new(paced, prefix, "Client", bucket),
                       new(httpx, prefix, "Client",
                           transport=new(paced, prefix, "Transport", bucket))]
        expect_eq([wanted] * 3, [get(client, plain, secure) for client in clients])
        expect_eq([1] * 4, [turn.true_cost for turn in bucket.turns])


@for_sync_and_async
def paces_proxy_and_mounts(prefix):
    def by(proxy):
        return new(httpx, prefix, "HTTPTransport", proxy=httpx.Proxy(proxy))

    for arguments, wanted in [
            ({PROXY: first}, ["first", "first"]),
            ({"mounts": {"https://": by(first)}}, ["second", "first"]),
            ({"mounts": {"http://": None}}, ["direct", "second"]),
            ({"transport": by(first)}, ["first", "first"]),
            ({"trust_env": False, "verify": False}, ["direct", "direct"])]:
        bucket = leaky.testing.Bucket()
        with mock.patch.dict(os.environ, ALL_PROXY=second):
            client = new(paced, prefix, "Client", bucket, **arguments)
        expect_eq((wanted, 2), (get(client, plain, secure), len(bucket.turns)))


@for_sync_and_async
def keeps_the_settings_of_tls(prefix):
    def client(**arguments):
        return new(paced, prefix, "Client", leaky.testing.Bucket(), **arguments)

    trusts_nobody = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    raises((httpx.ConnectError, ssl.SSLError), "CERTIFICATE_VERIFY_FAILED",
           get, client(verify=trusts_nobody), secure)
    strict = answering("strict", tls_context(wants_certificate=True))
    raises((httpx.TransportError, ssl.SSLError), "", get, client(), strict)
    expect_eq(["strict"], get(client(cert=(CERTIFICATE, KEY)), strict))


@for_sync_and_async
def offers_http2_only_if_asked(prefix):
    def accept():
        with context.wrap_socket(listener.accept()[0], server_side=True) as connection:
            protocols.append(connection.selected_alpn_protocol())

    context, protocols = tls_context(), []
    context.set_alpn_protocols(["h2", "http/1.1"])
    with socket.create_server(("127.0.0.1", 0)) as listener:
        for http2 in False, True:
            (thread := threading.Thread(target=accept, daemon=True)).start()
            client = new(paced, prefix, "Client", leaky.testing.Bucket(), http2=http2)
            with contextlib.suppress(httpx.TransportError, ssl.SSLError):  # the server hangs up
                get(client, f"https://127.0.0.1:{listener.getsockname()[1]}")
            thread.join()
    expect_eq(["http/1.1", "h2"], protocols)


@for_sync_and_async
def keeps_the_clients_timeout_apart_from_the_turns(prefix):
    bucket, released = leaky.testing.Bucket(), threading.Event()
    client = new(paced, prefix, "Client", bucket, timeout=httpx.Timeout(None, read=0.1),
                 turn_timeout=7)
    raises(httpx.ReadTimeout, "", get, client, answering("late", before=released.wait))
    released.set()
    expect_eq([7], [turn.timeout for turn in bucket.turns])


@for_sync_and_async
def enters_and_closes_the_inner_transport(prefix):
    inner = mock.MagicMock(spec=getattr(httpx, f"{prefix}BaseTransport")())
    get(new(paced, prefix, "Client", leaky.testing.Bucket(), transport=inner))
    expect_eq(["__aenter__", "__aexit__"] if prefix else ["__enter__", "__exit__"],
              [name for name, _, _ in inner.mock_calls])


def test_limits_that_are_given_are_kept():
    with paced.Client(watch(leaky.testing.Bucket()), limits=httpx.Limits(max_connections=1),
                      timeout=httpx.Timeout(None, pool=0.1)) as client:
        with client.stream("GET", url()):
            raises(httpx.PoolTimeout, "", client.get, url())


def test_no_request_waits_for_a_connection_after_its_turn():
    """The server answers nobody until more requests have come than httpx's usual pool holds."""
    async def crowd(client):
        async with client:
            replies = await asyncio.gather(*(client.get(site, timeout=None) for _ in range(101)))
        return {reply.text for reply in replies}

    bucket, barrier = leaky.testing.Bucket(), threading.Barrier(101, timeout=PATIENCE)
    site = answering("all", before=barrier.wait)
    for client in (paced.AsyncClient(bucket),
                   httpx.AsyncClient(transport=paced.AsyncTransport(bucket))):
        expect_eq({"all"}, loop.run_until_complete(crowd(client)))


def test_a_cost_hook_can_read_a_redirected_request():
    bucket = watch(leaky.testing.Bucket())
    with paced.Client(bucket, cost=lambda request: len(request.content)) as client:
        client.post(url(status=307, Location=url()), content=b"12345", follow_redirects=True)
    expect_eq([5, 5], [turn.cost for turn in bucket.turns])


def streaming(*parts, between=lambda: None):
    """Starts a server that calls between() before each part of its body but the first."""
    class Parts(Quiet):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Transfer-Encoding", "chunked")
            self.end_headers()
            for number, part in enumerate([*parts, b""]):
                if number:
                    between()
                self.wfile.write(b"%x\r\n%s\r\n" % (len(part), part))

    return serve(Parts)


@for_each_client
def true_cost_neither_reads_nor_delays_a_stream(new_client):
    """The server sends the rest only when the caller has the first event."""
    bucket, seen, waits = leaky.testing.Bucket(), threading.Event(), []
    site = streaming(b"one\n", b"three\n", between=lambda: waits.append(seen.wait(PATIENCE / 10)))
    client = new_client(bucket, cost=99, true_cost=lambda response: len(response.text))
    chunks = client.chunks(client.fetch(site, stream=True))
    expect_eq((b"one\n", None), (next(chunks), bucket.turns[0].true_cost))
    seen.set()
    expect_eq((b"three\n", [True] * 2, 10), (b"".join(chunks), waits, bucket.turns[0].true_cost))


@for_each_client
def true_cost_sees_what_was_read_of_a_closed_stream(new_client):
    bucket, closed = leaky.testing.Bucket(), threading.Event()
    client = new_client(bucket, cost=99, true_cost=lambda response: len(response.content))
    response = client.fetch(streaming(b"one\n", b"two\n", between=closed.wait), stream=True)
    chunks = client.chunks(response)
    next(chunks)
    client.close(response)
    closed.set()
    expect_eq(4, bucket.turns[0].true_cost)


@for_each_client
def true_cost_raises_to_the_reader_of_a_stream(new_client):
    bucket = watch(leaky.testing.Bucket())
    client = new_client(bucket, cost=99, true_cost=lambda response: response.json()["absent"])
    raises(KeyError, "absent", client.read, client.fetch(url(), stream=True))
    expect_eq(99, bucket.turns[0].true_cost)


@for_each_client
def true_cost_keeps_no_long_stream_in_memory(new_client):
    bucket, site = leaky.testing.Bucket(), streaming(*[bytes(1 << 20)] * 48)
    client = new_client(bucket, true_cost=lambda response: response.status_code)
    tracemalloc.start()
    try:
        size = sum(map(len, client.chunks(client.fetch(site, stream=True))))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    expect_eq((48 << 20, 200), (size, bucket.turns[0].true_cost))
    expect_within(0, 32 << 20, peak)


def test_true_cost_sees_every_way_to_read_urllib3s_stream():
    def in_pieces(read, **arguments):
        return b"".join(iter(lambda: read(0) + read(5, **arguments), b""))

    bucket = watch(leaky.testing.Bucket())
    client = Requests(bucket, cost=99, true_cost=lambda response: response.json()["tokens"])
    ways = [lambda raw: gzip.decompress(raw.read()),
            lambda raw: gzip.decompress(in_pieces(raw.read)),
            lambda raw: raw.read(decode_content=True),
            lambda raw: b"".join(raw.stream(3, True)),
            lambda raw: b"".join(raw.read_chunked(decode_content=True)),
            lambda raw: b"".join(raw)]
    for number, way in enumerate(ways):
        raw = client.fetch(url(), stream=True).raw
        expect_eq((BODY, 7), (way(raw), bucket.turns[number].true_cost))


def test_requests_charges_a_dropped_stream_by_its_headers():
    bucket = watch(leaky.testing.Bucket())
    client = Requests(bucket, true_cost=lambda response: int(response.headers["Cost"]))
    client.fetch(url(Cost=5), stream=True)
    expect_eq(5, bucket.turns[0].true_cost)


def test_requests_follows_a_redirect_whose_body_is_damaged():
    bucket = watch(leaky.testing.Bucket())
    response = Requests(bucket).fetch(url(status=302, Location=url(), fault="bad_gzip"))
    expect_eq((BODY, [1, 1]), (response.content, [turn.true_cost for turn in bucket.turns]))


@for_each_client
def reports_each_reply_before_its_body_is_read(new_client):
    bucket = watch(leaky.testing.Bucket())
    response = new_client(bucket, key="k").fetch(
        url(status=302, Location=url(RateLimit="r=1")), stream=True)
    expect_eq([(302, None, "k"), (200, "r=1", "k")],
              [(each.status, dict(each.headers).get("ratelimit"), each.key)
               for each in bucket.reports])
    expect_eq((200, None), (response.status_code, bucket.turns[1].true_cost))
    for arguments in {"follow": False}, {"max_hold": 0}:
        new_client(bucket, **arguments).fetch(url(status=429))
    expect_eq(2, len(bucket.reports))


@for_each_client
def bounds_a_hold_once_hosts_share_a_bucket(new_client):
    for wanted, arguments in [([None, None, 300, 300], {}), ([900] * 4, {"max_hold": 900}),
                              ([None] * 4, {"key": new_client.host})]:
        bucket = watch(leaky.testing.Bucket())
        client = new_client(bucket, **arguments)
        for address in url(), url(), url().replace("127.0.0.1", "localhost"), url():
            client.fetch(address)
        expect_eq(wanted, [each.at_most for each in bucket.reports])


@for_each_client
def reserves_and_charges_output(new_client):
    bucket = watch(leaky.testing.Bucket())
    client = new_client(bucket, output=lambda request: 500,
                        true_output=lambda response: len(response.content))
    client.fetch(url())
    client.read(client.fetch(url(), stream=True))
    new_client(bucket, output=0).fetch(url())
    expect_eq([(500, len(BODY))] * 2 + [(0, 0)],
              [(turn.output, turn.true_output) for turn in bucket.turns])


def sleeps_of_urllib3(bucket, status, retry_after, **arguments):
    retry = Retry(total=3, backoff_factor=4)
    with mock.patch("urllib3.util.retry.time.sleep") as sleep:
        response = Requests(watch(bucket), max_retries=retry, **arguments).fetch(
            url(only_first=2, status=status, Retry_After=retry_after))
    expect_eq((BODY, 3, 3), (response.content, len(Handler.arrivals), len(bucket.turns)))
    return [call.args[0] for call in sleep.call_args_list]


def test_urllib3_does_not_read_retry_after_again():
    for header in "1.25", "0m2s", "1800000000", "3600":
        bucket = leaky.testing.Bucket()
        expect_eq(([], [header] * 2), (sleeps_of_urllib3(bucket, 429, header), bucket.holds))


def test_urllib3_waits_as_usual_where_nothing_was_held():
    expect_eq([30, 30], sleeps_of_urllib3(leaky.testing.Bucket(), 413, 30))
    expect_eq([30, 30], sleeps_of_urllib3(leaky.testing.Bucket(), 429, 30, max_hold=0))
    expect_eq([30, 30], sleeps_of_urllib3(leaky.testing.Bucket(), 429, 30, follow=False))
    bucket = leaky.testing.Bucket()
    with mock.patch.object(bucket, "_note_report", return_value=Verdict(refused=True)):
        expect_eq([8], sleeps_of_urllib3(bucket, 429, "soon"))


run_tests(globals())
