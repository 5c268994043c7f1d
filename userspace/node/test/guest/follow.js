// SPDX-License-Identifier: MIT
// Following a server, outputs, and the paced fetch().

import assert from "node:assert/strict";
import { once } from "node:events";
import { test } from "node:test";

import { host, pacedFetch } from "leaky";

import { countDown, serve } from "../server.js";
import { assertWithin, bucketWith, command, hint, load, quotasUsed, stat, take } from "./rig.js";

test("four redirects take five turns, and an unread body ends its lease", async (t) => {
  const { url } = await serve(t, countDown);
  const bucket = bucketWith({ quota: "100req/h", maxActive: 1 });
  const send = pacedFetch(bucket, { timeout: 60_000 });
  const unread = await send(`${url}/4`);
  await take(bucket, { timeout: 60_000 });
  assert.deepEqual([quotasUsed(bucket), await unread.text()], [[5 + 1], "here"]);
});

test("a refusal holds only its key, for no longer than maxHold", async (t) => {
  const { url } = await serve(t, (_, response) => response.writeHead(429, { "retry-after": 600 }).end());
  for (const [maxHold, held] of [[undefined, 600_000], [20_000, 20_000]]) {
    const bucket = bucketWith({ fair: true });
    assert.equal((await pacedFetch(bucket, { key: host, maxHold })(url)).status, 429);
    assertWithin(held - 5000, held, await hint(bucket, { key: "127.0.0.1" }));
    await take(bucket, { key: "other", timeout: 0 });
  }
});

test("fetch() keeps to a limit that only the server knows", async (t) => {
  let [left, resets] = [0, 0];
  const { url, seen } = await serve(t, ({ at }, response) => {
    if (at >= resets) [left, resets] = [5, at + 10_000];
    response.writeHead(left-- > 0 ? 200 : 429, {
      "ratelimit-limit": 5,
      "ratelimit-remaining": Math.max(left, 0),
      "ratelimit-reset": Math.ceil((resets - at) / 1000),
    }).end();
  });
  const send = pacedFetch(bucketWith({ follow: true }));
  const responses = await Promise.all(Array.from({ length: 15 }, () => send(url)));
  assert.deepEqual(responses.map(({ status }) => status), Array(15).fill(200));
  assertWithin(20_000, 25_000, seen[14].at - seen[0].at);
});

test("an allowance or a refusal can be given in words", async () => {
  const bucket = bucketWith({ quota: "1000/h" });
  await bucket.run((turn) => turn.follow({ left: 10, of: 50, until: "1min", unit: "cost" }));
  await take(bucket, { cost: 10, timeout: 0 });
  assertWithin(59_000, 60_000, await hint(bucket));
  command("resume", bucket.name);
  assert.equal(bucket.follow({ refused: true }), true);
  assertWithin(200, 1000, await hint(bucket));
});

test("a reply still counts after a reset, and what cannot be read is told", async () => {
  const bucket = bucketWith({ quota: "1000/h" });
  const [turn, warned] = [await bucket.turn(), once(process, "warning")];
  command("reset", bucket.name);
  assert.equal(turn.follow({ status: 503, headers: { "Retry-After": "30" } }), true);
  turn.end();
  assertWithin(29_000, 30_000, await hint(bucket));
  bucket.follow({ status: 429, headers: { "Retry-After": "soon" } });
  assert.match((await warned)[0].message, /retry-after/i);
});

test("an output is reserved, and the true one is charged", async () => {
  const bucket = bucketWith({ quota: ["1000 input tokens/h", "100 output tokens/h"] });
  const turn = await bucket.turn({ cost: 7, output: 80 });
  await hint(bucket, { output: 30 });
  turn.output = 10;
  turn.end();
  await take(bucket, { output: 30, timeout: 0 });
  bucket.charge({ output: 2 });
  assert.deepEqual([quotasUsed(bucket), load(bucket), stat(bucket).counters.turns], [[8, 42], [0, 0], 2]);
});
