// SPDX-License-Identifier: MIT
// Checks of a caller's values. Whatever fails one never reaches the bucket.

import { inspect } from "node:util";

import { PRIORITIES } from "./addon.js";

export type Priority = "high" | "normal" | "low";
/** 1 to 255 bytes. Text is taken as UTF-8. */
export type Key = string | Uint8Array;
/** Milliseconds from now, a moment, or any text that "leaky hold" takes, such as "6m0s". */
export type Delay = number | Date | string;

export interface TurnOptions {
  /** An integer from 1, which is the default. */
  cost?: number | undefined;
  /** An estimate of the output, which is reserved until the lease ends. */
  output?: number | undefined;
  /** Whose limits and share it uses. */
  key?: Key | undefined;
  priority?: Priority | undefined;
  /** The longest wait in milliseconds, for room and for the turn. Zero only tries. */
  timeout?: number | undefined;
  /** Give up at once if the bucket is full, or the expected wait is past the timeout. */
  failFast?: boolean | undefined;
  /** Ends the wait. It does not end a lease. */
  signal?: AbortSignal | undefined;
}

/** What a request asks for, once it has been checked. */
export interface Terms {
  cost: number;
  output: number | undefined;
  key: Buffer | undefined;
  priority: Priority;
  timeout: number;
  failFast: boolean;
  signal: AbortSignal | undefined;
}

export const KEY_MAX = 255;
const COST_MAX = 2 ** 32 - 1;
// The kernel's clock has 63 bits of nanoseconds, and a deadline adds this to the time since boot.
const MS_MAX = 2 ** 62 / 1e6;

export function wrongType(what: string, wanted: string, value: unknown): TypeError {
  return new TypeError(`${what} must be ${wanted}, not ${inspect(value)}`);
}

export function checkCount(what: string, value: unknown, least = 0, most = COST_MAX): number {
  if (typeof value !== "number") throw wrongType(what, "a number", value);
  if (Number.isInteger(value) && value >= least && value <= most) return value;
  throw new RangeError(`${what} must be an integer from ${least} to ${most}, not ${value}`);
}

/** Infinity is allowed, and means no bound. */
export function checkMs(what: string, value: unknown): number {
  if (typeof value !== "number") throw wrongType(what, "a number of milliseconds", value);
  if (value >= 0) return value;
  throw new RangeError(`${what} must be 0 milliseconds or more, not ${value}`);
}

/** Rounds up, so that no timeout or hold is short. */
export function toNs(ms: number): number {
  return Math.ceil(Math.min(ms, MS_MAX) * 1e6);
}

/** Returns milliseconds from now, or text for libleaky to read. */
export function checkDelay(what: string, delay: unknown): number | string {
  if (typeof delay === "string") return delay;
  return checkMs(what, delay instanceof Date ? Math.max(delay.getTime() - Date.now(), 0) : delay);
}

/** Returns a copy, which the caller cannot change while the request waits. */
export function checkKey(key: unknown): Buffer | undefined {
  if (key === undefined) return undefined;
  if (typeof key !== "string" && !(key instanceof Uint8Array)) {
    throw wrongType("key", "a string or a Uint8Array", key);
  }
  const bytes = Buffer.from(key);
  if (bytes.length >= 1 && bytes.length <= KEY_MAX) return bytes;
  throw new RangeError(`key must be 1 to ${KEY_MAX} bytes, not ${bytes.length}`);
}

/** A mistyped name must not pass in silence: { costs: 500 } would be charged 1. */
export function checkOptions(options: unknown, names: ReadonlySet<string>): void {
  if (typeof options !== "object" || !options) throw wrongType("options", "an object", options);
  for (const name in options) {
    if (!names.has(name)) {
      throw new TypeError(`there is no option ${inspect(name)}; there are ${[...names].join(", ")}`);
    }
  }
}

const TURN_OPTIONS = new Set(["cost", "output", "key", "priority", "timeout", "failFast", "signal"]);

export function checkTerms(options: TurnOptions): Terms {
  checkOptions(options, TURN_OPTIONS);
  const { cost = 1, output, key, priority = "normal", timeout = Infinity, signal } = options;
  if (!PRIORITIES.includes(priority)) {
    throw wrongType("priority", "'high', 'normal' or 'low'", priority);
  }
  if (signal !== undefined && !(signal instanceof AbortSignal)) {
    throw wrongType("signal", "an AbortSignal", signal);
  }
  return {
    cost: checkCount("cost", cost, 1),
    output: output === undefined ? undefined : checkCount("output", output),
    key: checkKey(key),
    priority,
    timeout: checkMs("timeout", timeout),
    failFast: Boolean(options.failFast),
    signal,
  };
}
