# SPDX-License-Identifier: GPL-2.0
"""The SDKs of Anthropic and OpenAI with paced clients, against a server on the loopback."""

import inspect
import json
import subprocess
import sys
import threading

import anthropic
import httpx
import httpx2
import openai

import leaky.httpx
import leaky.httpx2
import leaky.llm
import leaky.testing
from http_rig import Quiet, loop, serve, tests_in
from python_ktap import expect_eq, raises, run_tests

PACED = {httpx: leaky.httpx, httpx2: leaky.httpx2}
QUESTION = {"model": "m", "max_tokens": 9, "messages": [{"role": "user", "content": "Hi"}]}


class Anthropic:
    sdk, name = anthropic, "Anthropic"
    reply = {"type": "message", "content": [{"type": "text", "text": "Hello"}],
             "usage": {"input_tokens": 3, "output_tokens": 4}}
    events = [
        *({"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": text}}
          for text in ("Hel", "lo")),
        {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": reply["usage"]}]
    ending = ""
    estimate, charged = (5, 9), (3, 4)  # a cost and an output

    def endpoint(self, client):
        return client.messages

    def text(self, reply):
        return reply.content[0].text

    def piece(self, event):
        return getattr(event.delta, "text", "")

    def as_text(self, event):
        return f"event: {event['type']}\ndata: {json.dumps(event)}\n\n"


class OpenAI:
    sdk, name = openai, "OpenAI"
    reply = {"choices": [{"message": {"content": "Hello"}}],
             "usage": {"prompt_tokens": 3, "completion_tokens": 4}}
    events = [*({"choices": [{"delta": {"content": text}}]} for text in ("Hel", "lo")),
              {"choices": [], "usage": reply["usage"]}]
    ending = "data: [DONE]\n\n"
    estimate, charged = (9, 9), (9, 4)

    def endpoint(self, client):
        return client.chat.completions

    def text(self, reply):
        return reply.choices[0].message.content

    def piece(self, event):
        return "".join(choice.delta.content for choice in event.choices)

    def as_text(self, event):
        return f"data: {json.dumps(event)}\n\n"


def tokens(response):
    if response.status_code != 200:
        return None
    last = [line for line in response.text.splitlines() if "usage" in line][-1]
    return sum(json.loads(last.removeprefix("data: "))["usage"].values())


def done(result):
    return loop.run_until_complete(result) if inspect.isawaitable(result) else result


class Trial:
    """One SDK, sync or async, with a server and a bucket of its own."""

    def __init__(self, vendor, prefix, refusals=0):
        self.vendor, self.prefix, self.refusals = vendor, prefix, refusals
        self.bucket, self.requests = leaky.testing.Bucket(), 0
        self.first_event_seen, self.was_delayed = threading.Event(), False
        own = issubclass(vendor.sdk.DefaultHttpxClient, httpx2.Client)
        self.library, self.other = (httpx2, httpx) if own else (httpx, httpx2)
        self.url = serve(type("Handler", (Quiet,), {"do_POST": lambda asked: self.answer(asked)}))

    def answer(self, handler):
        self.requests += 1
        question = json.loads(handler.rfile.read(int(handler.headers["Content-Length"])))
        refused = self.requests <= self.refusals
        handler.send_response(429 if refused else 200)
        handler.send_header("Retry-After", "0.01")
        handler.send_header("Connection", "close")
        handler.send_header("Content-Type",
                            "text/event-stream" if question.get("stream") else "application/json")
        handler.end_headers()
        if not question.get("stream"):
            handler.wfile.write(json.dumps(self.vendor.reply).encode())
            return
        for event in self.vendor.events:
            handler.wfile.write(self.vendor.as_text(event).encode())
            self.was_delayed |= not self.first_event_seen.wait(30)
        handler.wfile.write(self.vendor.ending.encode())

    def new(self, module, name, *arguments, **keywords):
        return getattr(module, self.prefix + name)(*arguments, **keywords)

    def paced(self, library, name):
        return self.new(PACED[library], name, self.bucket, cost=99, true_cost=tokens)

    def ask(self, http_client, **arguments):
        self.client = self.new(self.vendor.sdk, self.vendor.name, api_key="none",
                               base_url=self.url, http_client=http_client)
        return done(self.vendor.endpoint(self.client).create(**QUESTION, **arguments))

    def ask_in_one_line(self, **arguments):
        sdk = self.new(self.vendor.sdk, self.vendor.name, api_key="none", base_url=self.url)
        # A copy, as with_options() makes, must be paced too.
        self.client = leaky.llm.pace(sdk, self.bucket).with_options(max_retries=1)
        return done(self.vendor.endpoint(self.client).create(**QUESTION, **arguments))

    def figures(self):
        return [((turn.cost, turn.output), (turn.true_cost, turn.true_output))
                for turn in self.bucket.turns]

    def costs(self):
        return [turn.true_cost for turn in self.bucket.turns]


for_each_sdk = tests_in(globals(), **{
    f"{prefix}{vendor.name}".lower(): (vendor(), prefix)
    for vendor in (Anthropic, OpenAI) for prefix in ("", "Async")})


@for_each_sdk
def has_its_reply_for_one_turn_and_one_request(kind):
    trial = Trial(*kind)
    for number, client in enumerate([
            trial.paced(trial.library, "Client"),
            trial.new(trial.library, "Client", transport=trial.paced(trial.library, "Transport"))]):
        expect_eq("Hello", trial.vendor.text(trial.ask(client)))
        expect_eq(([7] * (number + 1), number + 1), (trial.costs(), trial.requests))
        expect_eq(trial.vendor.sdk.DEFAULT_TIMEOUT, trial.client.timeout)


@for_each_sdk
def streams_at_once_under_one_lease(kind):
    trial = Trial(*kind)
    stream = trial.ask(trial.paced(trial.library, "Client"), stream=True)
    events = iter(lambda: done(anext(stream, None)), None) if trial.prefix else stream
    expect_eq(("Hel", [None]), (trial.vendor.piece(next(events)), trial.costs()))
    trial.first_event_seen.set()
    expect_eq("lo", "".join(map(trial.vendor.piece, events)))
    expect_eq(([7], 1, False), (trial.costs(), trial.requests, trial.was_delayed))


@for_each_sdk
def takes_a_turn_for_its_retry_and_holds(kind):
    trial = Trial(*kind, refusals=1)
    expect_eq("Hello", trial.vendor.text(trial.ask(trial.paced(trial.library, "Client"))))
    expect_eq(([99, 7], ["0.01"], 2), (trial.costs(), trial.bucket.holds, trial.requests))


@for_each_sdk
def is_paced_in_one_line_and_followed(kind):
    trial = Trial(*kind, refusals=1)
    vendor = trial.vendor
    expect_eq("Hello", vendor.text(trial.ask_in_one_line()))
    expect_eq([(vendor.estimate, (vendor.estimate[0], 0)), (vendor.estimate, vendor.charged)],
              trial.figures())
    expect_eq([429, 200], [report.status for report in trial.bucket.reports])


@for_each_sdk
def has_the_tokens_of_its_stream_counted(kind):
    trial = Trial(*kind)
    vendor, stream = trial.vendor, trial.ask_in_one_line(stream=True)
    events = iter(lambda: done(anext(stream, None)), None) if trial.prefix else stream
    expect_eq(("Hel", [None], 1),
              (vendor.piece(next(events)), trial.costs(), len(trial.bucket.reports)))
    trial.first_event_seen.set()
    expect_eq("lo", "".join(map(vendor.piece, events)))
    expect_eq(([(vendor.estimate, vendor.charged)], False), (trial.figures(), trial.was_delayed))


@for_each_sdk
def is_charged_the_estimate_for_a_stream_that_it_closes(kind):
    trial = Trial(*kind)
    done(trial.ask_in_one_line(stream=True).close())
    trial.first_event_seen.set()
    expect_eq([(trial.vendor.estimate,) * 2], trial.figures())


@for_each_sdk
def tells_its_caller_of_the_other_librarys_transport(kind):
    trial = Trial(*kind)
    tries = []

    def note(request):
        tries.append(request)

    async def note_async(request):
        note(request)

    client = trial.new(trial.library, "Client", transport=trial.paced(trial.other, "Transport"),
                       event_hooks={"request": [note_async if trial.prefix else note]})
    raises(TypeError, rf"use leaky\.{trial.library.__name__}\.{trial.prefix}Client",
           trial.ask, client)
    expect_eq((1, [], 0), (len(tries), trial.costs(), trial.requests))


def test_the_other_librarys_inner_transport_is_refused_at_once():
    bucket = leaky.testing.Bucket()
    for library, other in (httpx, httpx2), (httpx2, httpx):
        paced, advice = PACED[library], rf"use leaky\.{other.__name__},"
        raises(TypeError, advice, paced.Transport, bucket, other.HTTPTransport())
        raises(TypeError, advice, paced.AsyncClient, bucket, transport=other.AsyncHTTPTransport())
        raises(TypeError, advice, paced.Client, bucket,
               mounts={"http://": PACED[other].Transport(bucket)})


def test_each_module_needs_only_its_own_library():
    for library, other in ("httpx", "httpx2"), ("httpx2", "httpx"):
        subprocess.run([sys.executable, "-c", f"""if True:
            import sys
            sys.modules["{other}"] = None
            import leaky.{library}, leaky.testing
            leaky.{library}.Client(leaky.testing.Bucket())"""], check=True)


run_tests(globals())
