// SPDX-License-Identifier: MIT
// A full bucket is waited for, and a backlog leaves room for others.

import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import { Bucket, RemovedError, TimedOutError } from "leaky";

import { assertWithin, bucketWith, command, load, stat, take } from "./rig.js";

const many = (length, call) => Array.from({ length }, (_, n) => call(n));

test("a backlog is served in its order, at the full rate", async () => {
  const bucket = bucketWith({ rate: "20/s", capacity: 4 });
  bucket.hold(500);
  const starts = await Promise.all(many(60, () => take(bucket)));
  assert.deepEqual(starts, starts.toSorted((a, b) => a - b));
  assertWithin(2900, 3000, starts[59] - starts[0]);
});

test("room that another client makes is noticed, and a deadline holds meanwhile", async () => {
  const [bucket, stop] = [bucketWith({ rate: "10/s", capacity: 1 }), new AbortController()];
  bucket.hold("1min");
  const other = take(new Bucket(bucket.name), { signal: stop.signal });
  const [began, patient] = [performance.now(), take(bucket)];
  await assert.rejects(take(bucket, { timeout: 2500 }), TimedOutError);
  assertWithin(2500, 2600, performance.now() - began);
  stop.abort();
  await assert.rejects(other);
  await sleep(1100);
  assert.deepEqual(load(bucket), [1, 0]);
  await patient;
});

test("a backlog of 3,000 leaves room for another client", async () => {
  const bucket = bucketWith({ rate: "10/s" });
  const backlog = Promise.allSettled(many(3000, () => take(bucket)));
  const other = new Bucket(bucket.name, { waitForRoom: false });
  for (let n = 0; n < 19; n++) await assert.rejects(take(other, { timeout: 500 }), TimedOutError);
  await take(other, { priority: "high", timeout: 500 });
  assertWithin(500, 512, load(bucket)[0]);
  assert.equal(stat(bucket).counters.full, 0);
  command("rm", bucket.name);
  assertWithin(2800, 3000, (await backlog).filter(({ reason }) => reason instanceof RemovedError).length);
});

test("blocked keys crowd out no free one", async () => {
  for (const capacity of [undefined, 256]) {
    const bucket = bucketWith({ rate: "200/s", keyRate: "10/s", capacity });
    const stop = new AbortController();
    many(20, (key) => bucket.hold("1h", { key: `${key}` }));
    const blocked = Promise.allSettled(
      many(20 * 70, (n) => take(bucket, { key: `${n % 20}`, signal: stop.signal })));
    await sleep(1000);
    const starts = await Promise.all(many(21, () => take(bucket, { key: "free" })));
    assertWithin(1900, 2100, starts[20] - starts[0]);
    stop.abort();
    await blocked;
    assert.deepEqual(load(bucket), [0, 0]);
  }
});

test("more keys than the bucket remembers all get their turns", async () => {
  const bucket = bucketWith({ keyRate: "5/s", maxKeys: 4 });
  await Promise.all(many(40, (n) => take(bucket, { key: `${n % 20}`, timeout: 60_000 })));
  assert.deepEqual(load(bucket), [0, 0]);
});

test("more leases are wanted than one file may have", async () => {
  const bucket = bucketWith({ maxActive: 100_000 });
  const held = await Promise.all(many(8192, () => bucket.turn()));
  const more = take(bucket);
  await assert.rejects(take(bucket, { timeout: 200 }), TimedOutError);
  for (const turn of held) turn.end();
  await more;
});
