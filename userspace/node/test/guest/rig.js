// SPDX-License-Identifier: MIT

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";

import { Bucket } from "leaky";

let made = 0;

export const command = (...words) => execFileSync("leaky", words, { encoding: "utf8" });
export const stat = (bucket) => JSON.parse(command("stat", bucket.name, "--json"));
export const take = (bucket, options) => bucket.run(() => performance.now(), options);

export function bucketWith(settings, options) {
  return new Bucket(`node${++made}`, { settings, ...options });
}

/** Returns how many requests wait, and how many leases are out. */
export function load(bucket) {
  const { waiting, active } = stat(bucket);
  return [waiting, active];
}

export function quotasUsed(bucket) {
  return stat(bucket).limits.filter(({ kind }) => kind === "quota").map(({ used }) => used);
}

/** Blocks the event loop. */
export function block(ms) {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);
}

export function assertWithin(least, most, value) {
  assert.ok(least <= value && value <= most, `wanted ${least} to ${most}, saw ${value}`);
}

/** Returns the milliseconds for which a try is told to wait. */
export async function hint(bucket, options) {
  const error = await bucket.turn({ ...options, timeout: 0 }).catch((reason) => reason);
  assert.equal(error.name, "NotFreeError");
  return error.retryAfter;
}
