#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0
"""leaky.llm with a bare client, against simulated providers that refuse what passes a limit."""

import asyncio
import json
import math
import os
import sys

import httpx

import leaky
import leaky.llm

sys.path.append(f"{os.environ['LEAKY_TESTS']}/../../../selftests/scripts")

from python_ktap import expect_eq, expect_within, in_loop, now, run_tests  # noqa: E402

CALLERS = 16
CALL_TIME = 2
# The use of a limit is measured after this long to spend what it had at first.
WARM_UP = 120


class Limit:
    """A provider's limit: so many tokens a minute, which come back steadily.

    Calls come in bunches, so it is measured for enough minutes that one bunch matters little.
    """

    def __init__(self, size, minutes):
        self.size = self.left = size
        self.minutes = minutes
        self.began = self.moment = now()
        self.used = 0

    def take(self, tokens):
        moment = now()
        self.left = min(self.left + (moment - self.moment) * self.size / 60, self.size)
        self.moment = moment
        if fits := tokens <= self.left:
            self.left -= tokens
            self.used += tokens if moment - self.began > WARM_UP else 0
        return fits

    def expect_used(self, least):
        share = self.used / (self.size * self.minutes)
        print(f"# {share:.1%} of the limit was used")
        expect_within(least, math.inf, share)


async def run(provider, limit, bucket, path, **question):
    """Keeps the provider busy, and returns the statuses of its replies."""
    async def keep_asking():
        while True:
            statuses.add((await client.post(f"http://llm.example{path}", json={
                "model": "m", "messages": [{"role": "user", "content": "Hi"}], **question
            })).status_code)

    statuses = set()
    client = leaky.llm.pace(httpx.AsyncClient(transport=httpx.MockTransport(provider)), bucket)
    tasks = [asyncio.create_task(keep_asking()) for _ in range(CALLERS)]
    ended, _ = await asyncio.wait(tasks, timeout=WARM_UP + 60 * limit.minutes)
    for task in tasks:
        task.cancel()
    expect_eq([], [task.exception() for task in ended])
    return statuses


@in_loop
async def test_a_limit_that_nobody_stated_is_found_and_kept():
    async def openai(request):
        fits = limit.take(json.loads(request.content)["max_tokens"])
        headers = {"x-ratelimit-limit-tokens": f"{limit.size}",
                   "x-ratelimit-remaining-tokens": f"{int(limit.left)}",
                   "x-ratelimit-reset-tokens": f"{60 * (1 - limit.left / limit.size):.3f}s"}
        await asyncio.sleep(CALL_TIME)
        return httpx.Response(200 if fits else 429, headers=headers,
                              json={"usage": {"prompt_tokens": 8, "completion_tokens": 20}})

    limit = Limit(30_000, minutes=8)
    expect_eq({200}, await run(openai, limit, leaky.Bucket("openai", follow=True),
                               "/v1/chat/completions", max_tokens=1000))
    limit.expect_used(0.95)


@in_loop
async def test_estimates_that_are_ten_times_too_high_waste_little():
    class Events(httpx.AsyncByteStream):
        async def __aiter__(self):
            yield b'data: {"message": {"usage": {"input_tokens": 8, "output_tokens": 1}}}\n\n'
            await asyncio.sleep(CALL_TIME)
            fits.add(limit.take(100))
            yield b'data: {"delta": {"stop_reason": "x"}, "usage": {"output_tokens": 100}}\n\n'

    def anthropic(request):
        return httpx.Response(200, headers={"Content-Type": "text/event-stream"}, stream=Events())

    limit, fits = Limit(8000, minutes=3), set()
    bucket = leaky.Bucket("anthropic", rate="8k output tokens/min", burst="8k")
    await run(anthropic, limit, bucket, "/v1/messages", max_tokens=1000, stream=True)
    expect_eq({True}, fits)
    limit.expect_used(0.9)


run_tests(globals())
