// SPDX-License-Identifier: MIT
// Turns that come while their callers cannot run.

import assert from "node:assert/strict";
import { execSync } from "node:child_process";
import { test } from "node:test";
import { setImmediate } from "node:timers/promises";

import { TimedOutError } from "leaky";

import { assertWithin, block, bucketWith, load, quotasUsed, stat, take } from "./rig.js";

const QUOTAS = ["1000/h", "1000req/d"];
const range = (from, to) => Array.from({ length: to - from }, (_, n) => from + n);

/** The shortest time that holds more than `most` starts. */
function closest(starts, most) {
  const moments = starts.toSorted((a, b) => a - b);
  return Math.min(...moments.slice(most).map((moment, n) => moment - moments[n]));
}

for (const [what, stall] of [
  ["a blocked loop", () => block(2000)],
  ["a stopped process", () => execSync("kill -STOP $PPID; sleep 2; kill -CONT $PPID")],
]) {
  test(`the callers of ${what} do not start together`, async (t) => {
    const bucket = bucketWith({ rate: "10/s", quota: QUOTAS });
    bucket.hold(500);
    const all = range(0, 35).map(() => take(bucket));
    await all[2];
    stall();
    const starts = await Promise.all(all);
    t.diagnostic(`3 starts took ${closest(starts, 2)} ms at least, and 13 took ${closest(starts, 12)}`);
    assertWithin(90, Infinity, closest(starts, 2));
    assertWithin(1000, Infinity, closest(starts, 12));
    // The last turn of the stall may still be fresh, and then its caller starts at once.
    const order = range(0, 35).sort((a, b) => starts[a] - starts[b]);
    assert.deepEqual(order.toSpliced(3, 1), range(0, 35).filter((n) => n !== order[3]));
    assertWithin(19, 99, stat(bucket).counters.given_back);
    assert.deepEqual([load(bucket), quotasUsed(bucket)], [[0, 0], [35, 35]]);
  });
}

test("nor do those whose turns were fresh until the first of them blocked the loop", async () => {
  const bucket = bucketWith({ rate: "10/s", burst: 5 });
  const first = bucket.run(() => block(2000));
  const starts = await Promise.all(range(0, 12).map(() => take(bucket)));
  await first;
  assertWithin(90, Infinity, closest(starts, 6));
});

test("a turn is kept for as long as its limits say", async () => {
  for (const [stall, givenBack] of [[5000, 0], [31_000, 1]]) {
    const bucket = bucketWith({ rate: "1/min" });
    const taken = take(bucket);
    block(stall);
    await taken;
    assert.equal(stat(bucket).counters.given_back, givenBack);
  }
});

test("a request that asks again keeps its deadline", async () => {
  const [bucket, began] = [bucketWith({ rate: "10/s", quota: QUOTAS }), performance.now()];
  const taken = take(bucket, { timeout: 1000 });
  block(500);
  bucket.hold(900);
  await assert.rejects(taken, TimedOutError);
  assertWithin(1000, 1100, performance.now() - began);
  assert.deepEqual(quotasUsed(bucket), [0, 0]);
});

test("a loop that is always slow finishes, and pays only for the turns that it used", async () => {
  const bucket = bucketWith({ rate: "100/s", quota: QUOTAS });
  let left = 100;
  const all = range(0, left).map(() => bucket.run(() => left--));
  for (let slices = 0; left; slices++) {
    assertWithin(0, 1000, slices);
    block(150);
    await setImmediate();
  }
  await Promise.all(all);
  assert.ok(stat(bucket).counters.given_back);
  assert.deepEqual(quotasUsed(bucket), [100, 100]);
});
