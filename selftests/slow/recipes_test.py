#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0
"""The files of docs/recipes, each with the bucket that its own heading creates."""

import contextlib
import os
import re
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import leaky

TOP = Path(os.environ["LEAKY_TESTS"]).parents[2]
RECIPES = TOP / "docs/recipes"
sys.path.append(f"{TOP}/selftests/scripts")

from python_ktap import (command, expect_eq, expect_within, run_tests, until,  # noqa: E402
                         used_turns)

# What a rate may make up.
SLACK = 0.001


@contextlib.contextmanager
def bucket_of(recipe):
    words = re.search("leaky (create .*)", (RECIPES / recipe).read_text())[1].split()
    command(*words)
    try:
        yield leaky.Bucket(words[1])
    finally:
        command("rm", words[1])


@contextlib.contextmanager
def serving(respond):
    """Yields a URL on the loopback. respond(path, body) gives a status, headers and a body."""
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, headers, body = respond(self.path, asked)
            self.send_response_only(status)
            for header in headers.items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(body.encode())

        do_POST = do_GET

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def start(*words, lines=()):
    process = subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    with process.stdin:
        process.stdin.writelines(f"{line}\n" for line in lines)
    return process


def output(process):
    lines = process.stdout.read().splitlines()
    expect_eq(0, process.wait())
    return lines


def test_the_page_links_to_the_recipes_that_run_here():
    links = re.findall(r"\]\(([^)#]+)", (TOP / "docs/recipes.md").read_text())
    expect_eq([], [link for link in links if not (TOP / "docs" / link).exists()])
    tests = Path(__file__).read_text() + (TOP / "selftests/slow/clients.sh").read_text()
    for recipe in [*RECIPES.glob("*.py"), *RECIPES.glob("*.sh")]:
        assert f"recipes/{recipe.name}" in links, f"{recipe.name} has no link"
        assert re.search(f'["/]{recipe.name}"', tests), f"{recipe.name} has no test"


def test_programs_share_a_serial_line_and_let_it_rest():
    device, port = os.openpty()
    asked = [[f"{who}{n}" for n in range(3)] for who in "abc"]
    with bucket_of("serial_line.py") as bucket:
        bucket.hold(3600)
        programs = [start(RECIPES / "serial_line.py", os.ttyname(port), *own) for own in asked]
        until(lambda: bucket.info().waiting == 3)
        command("resume", bucket.name)
        answered = 0
        for _ in range(9):
            request = os.read(device, 256)
            expect_within(0.2, float("inf"), time.monotonic() - answered)
            # Slower than the gap, which a rate alone would take for rest.
            time.sleep(0.3)
            answered = time.monotonic()
            os.write(device, request.upper())
        expect_eq([[word.upper() for word in own] for own in asked], list(map(output, programs)))


def check_paced(bucket, arrivals, rate, begin):
    """Calls begin() under a hold, so that no turn precedes the moment that times count from."""
    bucket.hold(3600)
    clients = begin()
    until(lambda: bucket.info().waiting)
    resumed = time.monotonic()
    command("resume", bucket.name)
    lines = sorted(line for client in clients for line in output(client))
    expect_eq(len(arrivals), used_turns(bucket))
    for n, arrival in enumerate(sorted(arrivals)):
        expect_within(n / rate - SLACK, float("inf"), arrival - resumed)
    return lines


def recording(arrivals):
    def respond(*_):
        arrivals.append(time.monotonic())
        return 200, {}, ""
    return serving(respond)


def failure(program, text):
    result = subprocess.run(program, input=text, capture_output=True, text=True, timeout=300)
    expect_eq((1, ""), (result.returncode, result.stdout))
    return result.stderr


def check_fetcher(recipe, *program):
    arrivals = []
    with recording(arrivals) as url:
        urls = [f"{url}/{n}" for n in range(8)]
        with bucket_of(recipe) as bucket:
            # A lease that is never ended would now stop the rest.
            command("set", bucket.name, "--max-active", "1")
            lines = check_paced(bucket, arrivals, 3,
                                lambda: [start(*program, lines=["", *(f"{u}\r" for u in urls)])])
            expect_eq([f"200 {url}" for url in urls], lines)

            bucket.hold(3600)
            assert url in failure(program, f"{url} 100")
            assert url in failure(program, f"{url} soon")
            orphan = subprocess.Popen(program, stdin=subprocess.PIPE, stderr=subprocess.PIPE,
                                      text=True)
            print(url, file=orphan.stdin, flush=True)
            until(lambda: bucket.info().waiting)

        # One request was waiting when the bucket was removed, and one comes after.
        expect_eq(f"{url}: no turn: removed\n", orphan.stderr.readline())
        expect_eq(f"{url}: no turn: removed\n", orphan.communicate(url, timeout=300)[1])
        expect_eq(1, orphan.returncode)

        assert "no such file" in failure(program, url)
        assert not os.path.exists("/dev/leaky.d/crawl")
        expect_eq(8, len(arrivals))


def test_bash_needs_no_command():
    check_fetcher("fetch.sh", RECIPES / "fetch.sh")


def test_background_jobs_of_bash_each_have_their_own_turn():
    functions = (RECIPES / "fetch.sh").read_text().partition("open_gate crawl")[0]
    jobs = 'for job in 1 2 3; do { ask && finish; echo "${answer%% *}"; } & done; wait'
    with bucket_of("fetch.sh") as bucket:
        bucket.hold(3600)
        shell = start("bash", "-c", f"{functions}\nopen_gate crawl; {jobs}")
        until(lambda: bucket.info().waiting == 3)
        command("resume", bucket.name)
        expect_eq((["ok"] * 3, 3), (output(shell), bucket.info().counters["served"]))


run_tests(globals())
