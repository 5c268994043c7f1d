// SPDX-License-Identifier: MIT
// The checks that Bucket shares with its stand-in, and the stand-in itself.

import assert from "node:assert/strict";
import { test } from "node:test";

import * as leaky from "leaky";
import { Bucket } from "leaky/testing";

test("a turn is recorded with what it asked for and what it used", async () => {
  const bucket = new Bucket("llm", { settings: { rate: "1/h", maxActive: 1 } });
  const turn = await bucket.turn({ cost: 9, output: 50, key: "é", priority: "low", timeout: 5 });
  assert.equal(bucket.turns[0].trueCost, undefined);
  turn.cost = 0;
  turn.output = 7;
  await turn[Symbol.asyncDispose]();
  turn.end();
  assert.ok(bucket instanceof leaky.Bucket);
  assert.deepEqual(bucket.turns, [{
    cost: 9, output: 50, key: "é", priority: "low", timeout: 5, trueCost: 0, trueOutput: 7,
    revoked: false,
  }]);
  assert.throws(() => (turn.cost = 1), /has ended/);
  assert.throws(() => turn.follow({ refused: true }), /has ended/);
});

test("run() ends the lease however its work ends", async () => {
  const bucket = new Bucket("api");
  assert.equal(await bucket.run(async (turn) => (turn.cost = 3)), 3);
  await assert.rejects(bucket.run(() => Promise.reject(new Error("mine")), { cost: 2 }), /mine/);
  assert.deepEqual(bucket.turns.map((turn) => turn.trueCost), [3, 2]);
});

test("bad options take no turn", async () => {
  const bucket = new Bucket("api");
  for (const [kind, ...cases] of [
    [TypeError, 500, null, { costs: 2 }, { cost: "2" }, { key: 7 }, { key: null },
      { priority: "top" }, { timeout: "1s" }, { signal: {} }],
    [RangeError, { cost: 0 }, { cost: 1.5 }, { cost: 2 ** 32 }, { cost: NaN }, { output: -1 },
      { key: "" }, { key: "é".repeat(128) }, { timeout: -1 }, { timeout: NaN }],
  ]) {
    for (const options of cases) await assert.rejects(bucket.turn(options), kind);
  }
  await assert.rejects(bucket.turn({ signal: AbortSignal.abort() }), { name: "AbortError" });
  bucket.close();
  await assert.rejects(bucket.turn(), /is closed/);
  assert.deepEqual(bucket.turns, []);
});

test("a setting that would be read in another unit is refused", () => {
  for (const settings of [{ maxLease: 5000 }, { mode: 0o660 }, { rate: 10 }, "rate=1/s"]) {
    assert.throws(() => new Bucket("api", { settings }), TypeError);
  }
  assert.throws(() => new Bucket("api", { rate: "1/s" }), /no option 'rate'/);
});

test("holds, charges and replies are recorded", () => {
  const bucket = new Bucket("api");
  bucket.hold("30", { key: "a", atMost: 9 });
  bucket.charge({ cost: 4, output: 2 });
  assert.equal(bucket.follow({ status: 429, headers: { "Retry-After": ["1\r\nx: y"] } }), true);
  assert.equal(bucket.follow({ left: 3, until: 1000 }, { key: "a" }), false);
  assert.deepEqual(bucket.holds, [{ delay: "30", atMost: 9, key: "a" }]);
  assert.deepEqual(bucket.charges, [{ cost: 4, requests: 0, output: 2, key: undefined }]);
  assert.deepEqual(bucket.replies[0].headers, [["retry-after", "1  x: y"]]);
  assert.equal(bucket.replies[1].allowance.left, 3);
  for (const reply of [{ left: 1 }, { of: 5 }, { left: 1, until: 1, steady: true }, { status: 429 }]) {
    assert.throws(() => bucket.follow(reply), TypeError);
  }
  assert.throws(() => bucket.hold(new Date("never")), RangeError);
});

test("the stand-in refuses and revokes when told to", async () => {
  const bucket = new Bucket("api");
  bucket.refuse(leaky.TooLateError, { times: 2, retryAfter: 1500 });
  await assert.rejects(bucket.turn(), leaky.RefusedError);
  await assert.rejects(bucket.turn(),
    { name: "TooLateError", code: "ETIME", bucket: "api", retryAfter: 1500 });
  const turn = await bucket.turn();
  bucket.revoke();
  turn.end();
  assert.deepEqual([turn.revoked, bucket.refusals.length], [true, 2]);
});
