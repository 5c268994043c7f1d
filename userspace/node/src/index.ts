// SPDX-License-Identifier: MIT
// Take turns at the kernel's leaky buckets. Times are milliseconds.

export type { Settle } from "./body.js";
export { Bucket, type BucketOptions, type Charge, type HoldOptions } from "./bucket.js";
export {
  FullError, LeakyError, NotFreeError, OutOfRangeError, RefusedError, RemovedError, TimedOutError,
  TooLateError,
} from "./errors.js";
export { type Fetch, type FetchOptions, host, pacedFetch, type PerRequest } from "./fetch.js";
export type { Allowance, FollowOptions, HttpReply, Reply } from "./reply.js";
export type { Settings } from "./settings.js";
export type { Turn } from "./turn.js";
export type { Delay, Key, Priority, TurnOptions } from "./values.js";
