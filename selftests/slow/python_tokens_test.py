#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0
"""The estimates and the true figures of leaky.llm. These tests need no module."""

import gzip
import json
import tracemalloc

import leaky.llm
import leaky.testing
from http_rig import httpx, paced
from python_ktap import expect_eq, expect_within, raises, run_tests

CHAT, MESSAGES = "/v1/chat/completions", "/v1/messages"
SSE = {"Content-Type": "text/event-stream; charset=utf-8"}
# With the names of its fields this is 400 bytes, which is taken for 100 tokens.
PROMPT = {"model": "m", "messages": [{"role": "user", "content": "x" * 385}]}
START = {"type": "message_start", "message": {"type": "message", "usage": {
    "input_tokens": 5, "cache_creation_input_tokens": 30, "cache_read_input_tokens": 900,
    "output_tokens": 1}}}
END = {"type": "message_delta", "delta": {"stop_reason": "end_turn"},
       "usage": {"input_tokens": None, "output_tokens": 20}}


def events(*messages, newline="\n"):
    return "".join(f"event: e{newline}data: {json.dumps(each)}{newline}{newline}"
                   for each in messages).encode()


def client_for(bucket, reply, **arguments):
    return leaky.llm.pace(httpx.Client(transport=httpx.MockTransport(lambda request: reply),
                                       base_url="http://llm.example"), bucket, **arguments)


def figures(path, question, reply=None, **arguments):
    """Returns the cost and the output that a call asked for, and those that it was charged."""
    bucket = leaky.testing.Bucket()
    with client_for(bucket, reply or httpx.Response(200), **arguments).stream(
            "POST", path, json=question) as response:
        for _ in response.iter_bytes():
            pass
    turn, = bucket.turns
    return (turn.cost, turn.output), (turn.true_cost, turn.true_output)


def usage(**counts):
    return httpx.Response(200, json={"type": "message", "usage": counts})


def stream(*parts, **headers):
    return httpx.Response(200, headers={**SSE, **headers}, content=iter(parts))


def test_estimates_are_what_each_provider_counts_on_arrival():
    for wanted, path, question in [
            ((100, 50), CHAT, {**PROMPT, "max_tokens": 50}),
            ((600, 600), CHAT, {**PROMPT, "max_completion_tokens": 300, "n": 2}),
            ((100, 1024), CHAT, PROMPT),
            ((150, 50), "/openai/deployments/d/chat/completions?api-version=1",
             {**PROMPT, "max_tokens": 50}),
            ((70, 70), "/v1/responses", {"input": "Hi", "max_output_tokens": 70}),
            ((6, 0), "/v1/embeddings", {"input": [[1, 2, 3], [4, 5, 6]]}),
            ((100, 5000), MESSAGES, {**PROMPT, "max_tokens": 5000}),
            ((100, 9), "/v1/m:rawPredict", {**PROMPT, "max_tokens": 9, "anthropic_version": "v"}),
            ((1, 0), "/v1/messages/count_tokens", PROMPT),
            ((1, 0), "/v1/threads/t/messages", PROMPT)]:
        expect_eq((wanted, wanted), figures(path, question))
    expect_eq((100, 80), figures(MESSAGES, {**PROMPT, "max_tokens": 5000}, output=80)[0])


def test_a_picture_is_not_counted_by_its_length():
    for path, part in [(CHAT, {"image_url": {"url": "data:image/png;base64," + "A" * 10**6}}),
                       (MESSAGES, {"source": {"type": "base64", "data": "A" * 10**6}})]:
        expect_within(1600, 1620, figures(path, {"messages": [{"content": [part]}]})[0][0])


def test_openai_gives_nothing_back_and_an_excess_is_charged():
    question = {**PROMPT, "max_tokens": 500}
    for wanted, reply in [((500, 20), usage(prompt_tokens=90, completion_tokens=20)),
                          ((590, 500), usage(prompt_tokens=90, completion_tokens=500)),
                          ((500, 0), httpx.Response(429)), ((500, 500), httpx.Response(504))]:
        expect_eq(wanted, figures(CHAT, question, reply)[1])


def test_anthropic_counts_writes_to_its_cache_and_most_reads_are_free():
    for wanted, name in ((35, 1), "m"), ((935, 1), "claude-3-5-haiku-latest"):
        expect_eq(wanted, figures(MESSAGES, {**PROMPT, "model": name, "max_tokens": 500},
                                  usage(**START["message"]["usage"]))[1])


def test_streams_give_their_figures_only_at_their_end():
    counts = {"prompt_tokens": 9, "completion_tokens": 20}
    going_on = {"choices": [{"delta": {}}], "usage": counts}
    for wanted, path, messages in [
            ((35, 20), MESSAGES, [START, {"delta": {}, "usage": {"output_tokens": 15}}, END]),
            ((35, 500), MESSAGES, [START, {"delta": {}, "usage": {"output_tokens": 15}}]),
            ((500, 20), CHAT, [{"usage": None}, {"choices": [], "usage": counts}]),
            ((500, 500), CHAT, [going_on]),
            ((920, 20), "/v1/responses",
             [{"response": {"usage": None}},
              {"response": {"usage": {"input_tokens": 900, "output_tokens": 20}}}])]:
        expect_eq(wanted, figures(path, {**PROMPT, "max_tokens": 500},
                                  stream(events(*messages)))[1])


def test_a_stream_may_be_cut_anywhere_or_compressed():
    def bytewise(data):
        return (bytes([byte]) for byte in data)

    text = events(START, END)
    for reply in [stream(*bytewise(events(START, END, newline="\r\n"))),
                  stream(*bytewise(gzip.compress(text)), **{"Content-Encoding": "gzip"}),
                  stream(gzip.compress(b"\n" * 10**5 + text), **{"Content-Encoding": "gzip"}),
                  httpx.Response(200, headers=SSE, content=text)]:
        expect_eq((35, 20), figures(MESSAGES, {**PROMPT, "max_tokens": 500}, reply)[1])


def test_a_long_stream_is_not_kept():
    parts = b"data: ", *[b"x" * (1 << 20)] * 15, b"\n", events(START, END)
    tracemalloc.start()
    try:
        charged = figures(MESSAGES, PROMPT, stream(*parts))[1]
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    expect_eq((35, 20), charged)
    expect_within(0, 8 << 20, peak)


def test_what_cannot_be_read_leaves_the_estimate():
    for path in CHAT, MESSAGES:
        for reply in [usage(input_tokens=-1, output_tokens="9"), usage(output_tokens=True),
                      httpx.Response(200, json=[1]), httpx.Response(200, json={"usage": 7}),
                      httpx.Response(200, headers={"Content-Type": "application/json"}, text="{"),
                      stream(b'data: "usage\xff"\n', b'data: {"usage": ' + b"[" * 10**5 + b"\n")]:
            expect_eq(((100, 50),) * 2, figures(path, {**PROMPT, "max_tokens": 50}, reply))
    expect_eq((2**32 - 1,) * 2, figures(CHAT, {**PROMPT, "max_tokens": 10**30})[0])


def test_an_upload_is_not_read_and_each_model_may_have_a_key():
    bucket = leaky.testing.Bucket()
    client = client_for(bucket, httpx.Response(200), key=leaky.llm.model)
    client.post("/v1/files", content=iter([b'{"model": "m"}']))
    client.post(CHAT, json=PROMPT)
    expect_eq([(1, None), (100, "m")], [(turn.cost, turn.key) for turn in bucket.turns])


def test_only_a_client_that_is_not_yet_paced_is_taken():
    bucket = leaky.testing.Bucket()
    raises(TypeError, "client must", leaky.llm.pace, bucket, bucket)
    raises(ValueError, "paced already", leaky.llm.pace, client_for(bucket, None), bucket)
    raises(ValueError, "paced already", leaky.llm.pace, paced.Client(bucket, verify=False), bucket)


run_tests(globals())
