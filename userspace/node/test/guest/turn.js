// SPDX-License-Identifier: MIT

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { getEventListeners, once } from "node:events";
import { readdirSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { Worker } from "node:worker_threads";

import * as leaky from "leaky";

import { assertWithin, bucketWith, command, hint, load, quotasUsed, stat, take } from "./rig.js";

const count = (what) => readdirSync(`/proc/self/${what}`).length;

test("the installed package takes turns at the bucket's pace, by priority", async () => {
  const bucket = bucketWith({ rate: "10/s" });
  bucket.hold(500);
  const [low, normal, high] = await Promise.all(
    ["low", "normal", "high"].map((priority) => take(bucket, { priority })));
  assertWithin(80, 120, normal - high);
  assertWithin(80, 120, low - normal);
  assert.equal(stat(bucket).counters.served, 3);
});

test("settings reach the bucket, and a bad one is explained", () => {
  const bucket = bucketWith([{ rate: "9/s", burst: 5 }, { rate: "99/min", burst: 7, maxActive: 2 }]);
  assert.deepEqual(stat(bucket).limits.map(({ burst }) => burst), [5, 7]);
  assert.throws(() => new leaky.Bucket(bucket.name, { settings: { rate: "1/s" } }), { code: "EEXIST" });
  assert.throws(() => bucketWith({ rate: "fast" }), { code: "EINVAL", message: /fast/ });
  assert.throws(() => new leaky.Bucket(`${bucket.name}\0`), { code: "EINVAL" });
  assert.throws(() => new leaky.Bucket("missing"), { code: "ENOENT", message: /missing/ });
  assert.throws(() => new leaky.Bucket("default"), /has a handler/);
});

test("each failure has its class", async () => {
  const bucket = bucketWith({ rate: "1/min", quota: "5/h", capacity: 1 }, { waitForRoom: false });
  await take(bucket);
  assertWithin(59_000, 60_000, await hint(bucket));
  await assert.rejects(bucket.turn({ timeout: 50 }), leaky.TimedOutError);
  await assert.rejects(bucket.turn({ timeout: 50, failFast: true }), leaky.TooLateError);
  await assert.rejects(bucket.turn({ cost: 6 }), leaky.OutOfRangeError);
  await assert.rejects(bucket.turn({ key: "a" }), /has no keys/);
  const waiter = bucket.turn();
  await assert.rejects(bucket.turn(), leaky.FullError);
  command("rm", bucket.name);
  await assert.rejects(waiter, leaky.RemovedError);
  await assert.rejects(bucket.turn(), leaky.RemovedError);
});

test("a key is only a key, whatever it holds", async () => {
  const bucket = bucketWith({ keyQuota: "1/h" });
  const keys = ["Acme Inc", "a cost=20", "a\nask 9", Uint8Array.of(0, 255), "x".repeat(255)];
  for (const key of keys) await take(bucket, { key, timeout: 0 });
  for (const key of keys) assertWithin(3.5e6, 3.7e6, await hint(bucket, { key }));
  assert.equal(stat(bucket).counters.cost, keys.length);
  assert.deepEqual(JSON.parse(command("keys", bucket.name, "--json")).map(({ key }) => key).sort(),
    ["%00%FF", "Acme%20Inc", "a%0Aask%209", "a%20cost=20", keys[4]]);
});

test("true costs, charges and holds count", async () => {
  const bucket = bucketWith({ quota: ["1000/h", "1000req/d"], maxStall: "2h" });
  await bucket.run((turn) => (turn.cost = 120), { cost: 500 });
  bucket.charge({ cost: 30, requests: 2 });
  assert.deepEqual(quotasUsed(bucket), [150, 3]);
  for (const [ms, ...hold] of [[5000, 5000], [60_000, "1m0s"], [90_000, new Date(Date.now() + 90_000)],
    [99_000, "9".repeat(30), { atMost: 99_000 }]]) {
    bucket.hold(...hold);
    assertWithin(ms - 1000, ms, await hint(bucket));
  }
  assert.throws(() => bucket.hold("soon"), RangeError);
  assert.throws(() => bucket.hold("3h"), leaky.OutOfRangeError);
  bucket.hold("3h", { atMost: Infinity });
});

test("a true cost past the bound is charged, and ends the lease", async () => {
  const bucket = bucketWith({ rate: "1/s", maxStall: "10s" });
  await assert.rejects(bucket.run((turn) => (turn.cost = 99)), leaky.OutOfRangeError);
  assert.deepEqual(load(bucket), [0, 0]);
  assertWithin(9000, 11_000, await hint(bucket));
});

test("finishing after max-lease throws nothing, and charges the excess", async () => {
  const bucket = bucketWith({ quota: "100/h", maxLease: "1s" });
  const warned = once(process, "warning");
  const turn = await bucket.turn();
  await sleep(2000);
  turn.cost = 7;
  turn.follow({ status: 200, headers: {} });
  turn.end();
  assert.deepEqual([turn.revoked, quotasUsed(bucket)], [true, [7]]);
  assert.match((await warned)[0].message, /max-lease is 1 s/);
});

test("an abort gives back a place, or a turn that has just come", async () => {
  const bucket = bucketWith({ quota: "9req/h", maxActive: 1 });
  async function abort(held) {
    const stop = new AbortController();
    const asked = bucket.turn({ signal: stop.signal });
    assert.deepEqual(load(bucket), held);
    stop.abort(new Error("mine"));
    await assert.rejects(asked, /mine/);
  }
  await abort([0, 1]);
  const { signal } = new AbortController();
  await bucket.run(() => abort([1, 1]), { signal });
  assert.deepEqual([load(bucket), quotasUsed(bucket), getEventListeners(signal, "abort")],
    [[0, 0], [1], []]);
});

test("waiters take no thread, and stall no read", async () => {
  const [bucket, stop] = [bucketWith({ rate: "1/s" }), new AbortController()];
  await readFile("/proc/uptime");
  const threads = count("task");
  bucket.hold("1h");
  const all = Array.from({ length: 500 }, () => bucket.turn({ signal: stop.signal }));
  await readFile("/proc/uptime");
  assert.deepEqual([load(bucket), count("task")], [[500, 0], threads]);
  stop.abort();
  await Promise.allSettled(all);
  assert.deepEqual(load(bucket), [0, 0]);
});

test("a process lives for as long as it waits, and no longer", () => {
  const { name } = bucketWith({ rate: "1/min" });
  const script = `import { Bucket } from "leaky";
    globalThis.bucket = new Bucket("${name}");
    for (const n of [1, 2]) bucket.turn().then(() => console.log(n));`;
  assert.equal(execFileSync(process.execPath, ["--input-type=module", "--eval", script],
    { encoding: "utf8", timeout: 600_000 }), "1\n2\n");
});

test("a worker that is ended gives back its places and leases", async () => {
  const bucket = bucketWith({ maxActive: 1 });
  const worker = new Worker(`import("leaky").then(async ({ Bucket }) => {
    const bucket = new Bucket("${bucket.name}");
    globalThis.turn = await bucket.turn();
    bucket.turn();
    (await import("node:worker_threads")).parentPort.postMessage("ready");
  })`, { eval: true, execArgv: [] });
  await once(worker, "message");
  assert.deepEqual(load(bucket), [1, 1]);
  await worker.terminate();
  assert.deepEqual(load(bucket), [0, 0]);
});

async function collectGarbage() {
  for (let round = 0; round < 2; round++) {
    await sleep(1100);
    globalThis.gc();
  }
  await sleep(100);
}

test("a closed bucket serves those under way, and what is dropped is given back", async () => {
  await collectGarbage();
  const files = count("fd");
  const bucket = bucketWith({ maxActive: 1 });
  await bucket.turn().then(() => undefined);
  const waiter = take(bucket, { timeout: 60_000 });
  bucket.close();
  bucketWith({ rate: "1/s" });
  assert.equal(count("fd"), files + 2);
  await collectGarbage();
  await waiter;
  assert.equal(count("fd"), files);
});
