// SPDX-License-Identifier: MIT
// The SDKs of OpenAI and Anthropic take the paced fetch(), with its types.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { test, type TestContext } from "node:test";

import Anthropic from "@anthropic-ai/sdk";
import { type Fetch, pacedFetch, RemovedError } from "leaky";
import { Bucket } from "leaky/testing";
import OpenAI from "openai";

const request = { model: "mock", max_tokens: 99, messages: [{ role: "user" as const, content: "hi" }] };
const JSON_TYPE = { "content-type": "application/json" };

const sdks = {
  OpenAI: {
    client: (baseURL: string, fetch: Fetch, maxRetries = 2) =>
      new OpenAI({ apiKey: "none", baseURL, fetch, maxRetries }).chat.completions,
    reply: { choices: [], usage: { prompt_tokens: 3, completion_tokens: 4 } },
    event: 'data: {"choices": []}\n\n',
  },
  Anthropic: {
    client: (baseURL: string, fetch: Fetch, maxRetries = 2) =>
      new Anthropic({ apiKey: "none", baseURL, fetch, maxRetries }).messages,
    reply: { content: [], usage: { input_tokens: 3, output_tokens: 4 } },
    event: 'event: content_block_stop\ndata: {"type": "content_block_stop", "index": 0}\n\n',
  },
};

// The two SDKs have the same shape, as far as these tests go.
interface Api {
  create(body: typeof request): Promise<{ usage?: unknown }>;
  create(body: typeof request & { stream: true }): Promise<AsyncIterable<unknown>>;
}

async function mock(t: TestContext, respond: (response: ServerResponse, body: string) => unknown) {
  const server = createServer(async (incoming, response) => respond(response, await text(incoming)));
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

for (const [name, sdk] of Object.entries(sdks)) {
  const client = sdk.client as unknown as (url: string, fetch: Fetch, retries?: number) => Api;

  test(`${name}: a retry takes a turn, and the true figures are charged`, async (t) => {
    let calls = 0;
    const url = await mock(t, (response) => calls++
      ? response.writeHead(200, JSON_TYPE).end(JSON.stringify(sdk.reply))
      : response.writeHead(429, { "retry-after-ms": "1" }).end("{}"));
    const bucket = new Bucket("llm");
    const fetch = pacedFetch(bucket, {
      cost: 50,
      output: async (copy) => (await copy.json()).max_tokens,
      async settle(response, turn) {
        if (!response.ok) return;
        const { usage } = await response.json();
        turn.cost = usage.input_tokens ?? usage.prompt_tokens;
        turn.output = usage.output_tokens ?? usage.completion_tokens;
      },
    });
    assert.deepEqual((await client(url, fetch).create(request)).usage, sdk.reply.usage);
    assert.deepEqual(bucket.turns.map((turn) => [turn.output, turn.trueCost, turn.trueOutput]),
      [[99, 50, 99], [99, 3, 4]]);
    assert.deepEqual(bucket.replies.map((reply) => "status" in reply && reply.status), [429, 200]);
  });

  test(`${name}: a stream is not delayed, and has its lease to the end`, async (t) => {
    let open: ServerResponse | undefined;
    const url = await mock(t, (response) =>
      (open = response).writeHead(200, { "content-type": "text/event-stream" }).write(sdk.event));
    const bucket = new Bucket("llm");
    const stream = await client(url, pacedFetch(bucket)).create({ ...request, stream: true });
    const during = [];
    for await (const event of stream as AsyncIterable<unknown>) {
      during.push([typeof event, bucket.turns[0].trueCost]);
      open?.end();
    }
    assert.deepEqual([during, bucket.turns[0].trueCost], [[["object", undefined]], 1]);
  });

  test(`${name}: a bucket's error is the cause of the SDK's`, async (t) => {
    const url = await mock(t, () => assert.fail("it was sent"));
    const bucket = new Bucket("llm");
    bucket.refuse(RemovedError);
    await assert.rejects(client(url, pacedFetch(bucket), 0).create(request),
      (error: Error) => error.cause instanceof RemovedError);
  });
}

test("OpenAI: an upload takes one turn", async (t) => {
  const baseURL = await mock(t, (response, body) =>
    response.writeHead(200, JSON_TYPE).end(JSON.stringify({ id: String(body.includes("content")) })));
  const bucket = new Bucket("llm");
  const { files } = new OpenAI({ apiKey: "none", baseURL, fetch: pacedFetch(bucket) });
  const { id } = await files.create({ file: new File(["content"], "a.txt"), purpose: "batch" });
  assert.deepEqual([id, bucket.turns.length], ["true", 1]);
});

test("await using ends a lease, and using closes a bucket", async () => {
  const bucket = new Bucket("llm");
  {
    using open = bucket;
    await using turn = await open.turn({ cost: 9 });
    turn.cost = 2;
  }
  assert.equal(bucket.turns[0].trueCost, 2);
  await assert.rejects(bucket.turn(), /closed/);
});
