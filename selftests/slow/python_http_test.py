#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0
"""The HTTP adapters with real buckets, against a server on the loopback."""

import asyncio
import gc
import os
import pickle
import subprocess
import sys
import tempfile
import time
import unittest
from concurrent.futures import ThreadPoolExecutor
from email.utils import formatdate
from pathlib import Path

import requests
from urllib3 import Retry

import leaky
import leaky.requests
import leaky.testing
from http_rig import (BODY, NETWORK_ERRORS, AsyncHttpx, Handler, Requests, httpx, loop, paced,
                      tests_in, url, watch)
from python_ktap import (FREE, command, create, expect_eq, expect_within, load, raises, run_tests,
                         until, used_turns)

# What a rate may make up.
SLACK = 0.001

for_each_client = tests_in(globals())


def bucket_with(options):
    return watch(leaky.Bucket(create(options)))


def expect_attempts(bucket, count):
    """The server saw that many requests, each under a lease of its own."""
    expect_eq(([1] * count, count, (0, 0)),
              ([active for _, active in Handler.arrivals], used_turns(bucket), load(bucket)))


def expect_paced(period, began):
    for n, (moment, _) in enumerate(Handler.arrivals):
        expect_within(n * period - SLACK, float("inf"), moment - began)


@for_each_client
def takes_a_turn_for_each_request_and_redirect(new_client):
    bucket = bucket_with("--rate 10/s --max-active 1")
    client, began = new_client(bucket), time.monotonic()
    expect_eq({"tokens": 7}, client.fetch(url()).json())
    expect_eq(200, client.fetch(url(), "HEAD").status_code)
    redirect = url(status=302, Location=url(status=307, Location=url()))
    expect_eq(BODY, client.fetch(redirect).content)
    expect_attempts(bucket, 5)
    expect_paced(0.1, began)


@for_each_client
def keeps_the_lease_until_the_body_is_closed(new_client):
    bucket = bucket_with(FREE)
    client = new_client(bucket)
    for finish in client.read, client.close:
        response = client.fetch(url(), stream=True)
        expect_eq((0, 1), load(bucket))
        finish(response)
        expect_eq((0, 0), load(bucket))
    client.fetch(url(), stream=True)
    gc.collect()
    expect_attempts(bucket, 3)


@for_each_client
def ends_the_lease_when_the_network_fails(new_client):
    bucket = bucket_with(FREE)
    client = new_client(bucket, true_cost=lambda response: response.json()["absent"])
    kept = []  # an exception that is kept must not keep the lease
    for fault in "hang_up", "cut", "bad_gzip":
        try:
            client.fetch(url(fault=fault))
        except (*NETWORK_ERRORS, httpx.DecodingError) as error:
            kept.append(error)
    expect_eq(3, len(kept))
    client = new_client(bucket)
    response = client.fetch(url(fault="cut"), stream=True)
    raises(NETWORK_ERRORS, "", client.read, response)
    expect_attempts(bucket, 4)


@for_each_client
def holds_the_bucket_for_retry_after(new_client):
    bucket = bucket_with(f"{FREE} --max-stall 1h")

    def held_for(status, retry_after, **arguments):
        response = new_client(bucket, **arguments).fetch(
            url(status=status, Retry_After=retry_after))
        expect_eq((status, BODY), (response.status_code, response.content))
        seconds = leaky.Bucket(bucket.name).info().blocked_for
        if seconds:
            command("resume", bucket.name)
        return seconds

    expect_within(150, 200, held_for(429, "200"))
    expect_within(150, 200, held_for(503, "200.0"))
    expect_within(150, 200, held_for(429, formatdate(time.time() + 200, usegmt=True)))
    expect_within(3500, 3600, held_for(429, "86400"))
    expect_within(3500, 3600, held_for(429, "9" * 30))
    expect_within(50, 100, held_for(429, "200", max_hold=100))
    expect_within(3500, 3600, held_for(429, "9000", max_hold=8000))
    expect_within(150, 200, held_for(403, "200"))
    expect_eq([0] * 3, [held_for(200, "200"), held_for(429, "200", follow=False),
                        held_for(429, "200", max_hold=0)])


@for_each_client
def pauses_for_a_refusal_whose_hint_cannot_be_read(new_client):
    bucket = bucket_with(FREE)
    with unittest.TestCase().assertLogs("leaky") as logs:
        new_client(bucket).fetch(url(status=429, Retry_After="soon"))
    assert "soon" in logs.output[0], logs.output
    expect_eq(0.25, bucket.info().following.held)


@for_each_client
def follows_a_stream_from_its_headers_on(new_client):
    bucket = bucket_with("--follow")
    client = new_client(bucket, timeout=0, max_hold=500)
    streams = [client.fetch(url(), stream=True),
               client.fetch(url(RateLimit="limit=9, remaining=1, reset=9000"), stream=True),
               client.fetch(url(), stream=True)]
    raises(leaky.NotFree, "", client.fetch, url())
    info = bucket.info()
    expect_eq((len(streams), "allowance"), (info.active, info.blocked_by))
    expect_within(400, 500, info.blocked_for)


@for_each_client
def holds_before_the_next_in_line_has_its_turn(new_client):
    bucket = bucket_with(f"{FREE} --max-active 1")
    client = new_client(bucket)
    bucket.hold(3600)
    with ThreadPoolExecutor() as threads:
        first = threads.submit(client.fetch, url(status=429, Retry_After=200))
        until(lambda: load(bucket) == (1, 0))
        second = threads.submit(Requests(bucket).fetch, url())
        until(lambda: load(bucket) == (2, 0))
        command("resume", bucket.name)
        first.result()
        seen = load(bucket), len(Handler.arrivals)
        command("resume", bucket.name)
    expect_eq((((1, 0), 1), 200), (seen, second.result().status_code))


@for_each_client
def keys_by_host_and_holds_only_that_one(new_client):
    bucket = bucket_with("--fair")
    client = new_client(bucket, key=new_client.host, timeout=0)
    elsewhere = url(status=429, Retry_After=200).replace("127.0.0.1", "LocalHost")
    expect_eq(429, client.fetch(url(status=302, Location=elsewhere)).status_code)
    raises(leaky.NotFree, "", client.fetch, elsewhere)
    expect_eq(200, client.fetch(url()).status_code)
    expect_eq({"127.0.0.1": (2, None), "localhost": (1, "hold")},
              {info.key: (info.turns, info.blocked_by) for info in bucket.keys() if info.turns})


@for_each_client
def takes_a_fixed_key_or_a_hooks(new_client):
    bucket = watch(leaky.testing.Bucket())
    for key in "fixed", lambda request: request.method, lambda request: None:
        new_client(bucket, key=key).fetch(url(status=429, Retry_After=30))
    expect_eq((["fixed", "GET", None], [("fixed", "30"), ("GET", "30")], ["30"]),
              ([turn.key for turn in bucket.turns], bucket.key_holds, bucket.holds))
    raises(ValueError, "key must", new_client, bucket, key="")


@for_each_client
def tells_of_a_revoked_lease(new_client):
    bucket = bucket_with(f"{FREE} --max-lease 1h")
    client = new_client(bucket)
    expect_eq(False, client.turn(client.fetch(url())).revoked)
    response = client.fetch(url(), stream=True)
    command("set", bucket.name, "--max-lease", "1ms")
    until(lambda: load(bucket) == (0, 0))
    with unittest.TestCase().assertLogs("leaky"):
        expect_eq(BODY, client.read(response))
    expect_eq(True, client.turn(response).revoked)


@for_each_client
def charges_what_the_hooks_say(new_client):
    bucket = bucket_with("--quota 1000/h")

    def used_after(client, method="GET"):
        expect_eq(BODY, client.fetch(url(), method).content)
        return bucket.info().limits[0].used

    client = new_client(bucket, cost=lambda request: {"GET": 1, "POST": 20}[request.method])
    expect_eq([1, 21], [used_after(client), used_after(client, "POST")])
    expect_eq(28, used_after(new_client(bucket, cost=500, true_cost=lambda r: r.json()["tokens"])))
    expect_eq(38, used_after(new_client(bucket, cost=10, true_cost=lambda r: None)))
    raises(KeyError, "x", used_after, new_client(bucket, cost=2, true_cost=lambda r: r.json()["x"]))
    client = new_client(bucket, cost=500, true_cost=lambda r: int(r.headers["Cost"]))
    client.close(client.fetch(url(Cost=5), stream=True))
    expect_eq(45, bucket.info().limits[0].used)
    expect_attempts(bucket, 6)


@for_each_client
def charges_a_true_cost_past_the_bound_and_raises(new_client):
    for stream in False, True:
        bucket = bucket_with("--rate 10/s --quota 1000/h --max-stall 1h")
        client = new_client(bucket, true_cost=lambda response: 150_000)
        raises(leaky.OutOfRange, "", lambda: client.read(client.fetch(url(), stream=stream)))
        info = bucket.info()
        expect_eq([150_000], [limit.used for limit in info.limits if limit.kind == "quota"])
        expect_within(3000, 3600, info.blocked_for)
        expect_attempts(bucket, 1)


@for_each_client
def sends_nothing_without_a_turn(new_client):
    bucket = bucket_with("--quota 10/h")
    raises(leaky.OutOfRange, "", new_client(bucket, cost=11).fetch, url())
    bucket.hold(3600)
    raises(leaky.TimedOut, "", new_client(bucket, timeout=0.05).fetch, url())
    expect_attempts(bucket, 0)
    raises(TypeError, "bucket must", new_client, bucket.name)
    raises(ValueError, "cost must", new_client, bucket, cost=0)
    raises(ValueError, "max_hold must", new_client, bucket, max_hold=-1)


@for_each_client
def works_with_the_stand_in(new_client):
    bucket = watch(leaky.testing.Bucket())
    client = new_client(bucket, cost=9, true_cost=lambda r: r.json()["tokens"], priority="low")
    client.fetch(url(status=302, Location=url(status=429, Retry_After=30)))
    bucket.refuse(leaky.TimedOut)
    raises(leaky.TimedOut, "", client.fetch, url())
    expect_eq(([(9, 7, "low")] * 2, ["30"]),
              ([(turn.cost, turn.true_cost, turn.priority) for turn in bucket.turns], bucket.holds))
    expect_attempts(bucket, 2)


def test_every_spelling_of_a_host_has_one_key():
    """Nothing is sent."""
    for key, address, headers in [
            ("a.example", "https://user:secret@A.Example.:8443/path", {}),
            ("xn--bcher-kva.example", "http://Bücher.example/", {}),
            ("xn--bcher-kva.example", "http://XN--BCHER-KVA.example:80/", {}),
            ("2001:db8::a", "http://[2001:DB8::A]:8080/", {}),
            ("site.example", "http://127.0.0.1/", {"host": "Site.Example:81"}),
            ("site.example", "http://127.0.0.1/", {"Host": b"site.example"})]:
        expect_eq(key, paced.host(httpx.Request("GET", address, headers=headers)))
        expect_eq(key, leaky.requests.host(requests.Request("GET", address, headers).prepare()))


def test_httpx_ends_the_lease_of_a_response_that_is_already_read():
    bucket = bucket_with(FREE)
    inner = httpx.MockTransport(lambda request: httpx.Response(200, content=BODY))
    transport = paced.Transport(bucket, inner, true_cost=lambda r: r.json()["tokens"])
    response = httpx.Client(transport=transport).get(url())
    expect_eq((BODY, 7, (0, 0)), (response.content, bucket.info().counters["cost"], load(bucket)))


def test_async_httpx_waits_without_blocking_and_can_be_cancelled():
    bucket = bucket_with(f"{FREE} --max-active 1")
    client = AsyncHttpx(bucket).client

    async def crowd():
        async with client.stream("GET", url()):
            tasks = [asyncio.create_task(client.get(url())) for _ in range(5)]
            await asyncio.sleep(0)
            expect_eq((5, 1), load(bucket))
            tasks.pop(2).cancel()
            await asyncio.sleep(0)
        await asyncio.gather(*tasks)

    loop.run_until_complete(crowd())
    expect_attempts(bucket, 5)


def test_a_bare_client_paces_a_crowd_of_tasks():
    bucket = bucket_with("--rate 10/s")

    async def crowd():
        async with paced.AsyncClient(bucket, verify=False) as client:
            return await asyncio.gather(*(client.get(url()) for _ in range(20)))

    began = time.monotonic()
    expect_eq([BODY] * 20, [response.content for response in loop.run_until_complete(crowd())])
    expect_eq(20, len(Handler.arrivals))
    expect_paced(0.1, began)


def test_each_of_urllib3s_retries_takes_a_turn():
    class OwnRetry(Retry):
        def get_backoff_time(self):
            backoffs.append(load(bucket))
            return 0

    retry = OwnRetry(total=3, status_forcelist=[500])
    for failure in {"status": 500}, {"fault": "hang_up"}:
        bucket, backoffs = bucket_with("--rate 10/s --max-active 1"), []
        client, began = Requests(bucket, max_retries=retry), time.monotonic()
        expect_eq(BODY, client.fetch(url(only_first=2, **failure)).content)
        expect_eq([(0, 0)] * 2, backoffs)
        raises(NETWORK_ERRORS, "Max retries", client.fetch, url(**failure))
        expect_attempts(bucket, 3 + 4)
        expect_paced(0.1, began)
        assert client.client.get_adapter(url()).max_retries is retry


def test_a_retry_of_urllib3s_holds_and_may_be_refused():
    bucket = bucket_with(FREE)
    retry = Retry(total=3, status_forcelist=[429], respect_retry_after_header=False)
    client = Requests(bucket, max_retries=retry, timeout=0.5)
    raises(leaky.TimedOut, "", client.fetch, url(status=429, Retry_After=200))
    expect_within(150, 200, bucket.info().blocked_for)
    expect_attempts(bucket, 1)

    bucket = bucket_with("--quota 1/h")
    client = Requests(bucket, max_retries=3, timeout=0)
    raises(leaky.NotFree, "", client.fetch, url(fault="hang_up"))
    expect_attempts(bucket, 1)


def test_the_hold_is_the_only_wait_of_urllib3s_retry():
    """A sleep of urllib3's would outlast the test, or the header would make it raise."""
    for header, arguments, seconds in [
            (lambda: "1.25", {}, 1.25), (lambda: "0m2s", {}, 2),
            (lambda: int(time.time()) + 4, {}, 2), (lambda: "3600", {"max_hold": 2}, 2)]:
        bucket = bucket_with(FREE)
        client, began = Requests(bucket, max_retries=3, **arguments), time.monotonic()
        response = client.fetch(url(only_first=1, status=429, Retry_After=header()))
        expect_eq(BODY, response.content)
        expect_within(seconds, 300, Handler.arrivals[1][0] - began)
        expect_attempts(bucket, 2)


def test_threads_that_share_a_session_retry_in_their_own_turns():
    bucket = bucket_with(f"{FREE} --max-active 1")
    client = Requests(bucket, max_retries=Retry(2, status_forcelist=[500], raise_on_status=False))
    with ThreadPoolExecutor(4) as threads:
        responses = list(threads.map(client.fetch, [url(status=500)] * 8))
    expect_eq([500] * 8, [response.status_code for response in responses])
    expect_attempts(bucket, 8 * 3)


def test_requests_paces_digest_authentication_and_survives_pickling():
    bucket = bucket_with(f"{FREE} --max-active 1")
    session = pickle.loads(pickle.dumps(Requests(bucket).client))
    challenge = url(only_first=1, status=401, WWW_Authenticate='Digest realm="r", nonce="n"')
    expect_eq(200, session.get(challenge, auth=requests.auth.HTTPDigestAuth("a", "b")).status_code)
    expect_attempts(bucket, 2)
    raises(ValueError, "--max-active", leaky.requests.Adapter, bucket, pool_block=True)


def test_the_stand_in_needs_no_library_and_is_never_chosen_for_a_bucket():
    program = """if True:
        import sys, leaky.testing
        assert not {"httpx", "requests", "gevent"} & set(sys.modules)
        bucket = leaky.testing.Bucket("api", rate="1/h")
        bucket.hold("30s")
        with bucket.turn(), bucket.turn():
            print(bucket.info().active)
        leaky.Bucket()"""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "libleaky.so.1").touch()  # hides any that is installed
        run = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True,
                             env={**os.environ, "LD_LIBRARY_PATH": folder})
    expect_eq((1, "2\n"), (run.returncode, run.stdout))
    assert "install libleaky" in run.stderr, run.stderr


run_tests(globals())
