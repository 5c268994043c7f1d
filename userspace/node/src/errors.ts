// SPDX-License-Identifier: MIT
// A class of error for each result, and the package's warnings.

import { constants } from "node:os";

import { OUTCOME_KEY_FULL, OUTCOME_UNKNOWN, type Outcome } from "./addon.js";

export const { EAGAIN, EBUSY, ECANCELED, EINVAL, ENODEV, ENOTTY, ERANGE, ETIME, ETIMEDOUT } =
  constants.errno;

// util.getSystemErrorName() lacks some of the module's results, such as ETIME.
function codeOf(result: number): string {
  return Object.entries(constants.errno).find(([, errno]) => errno === -result)?.[0] ?? "UNKNOWN";
}

/** A bucket said no, or could not be opened. */
export class LeakyError extends Error {
  override readonly name: string = this.constructor.name;
  /** The name of the errno, such as "EBUSY". */
  readonly code: string;
  /** Negative, as in Node's own errors. */
  readonly errno: number;
  readonly bucket: string;

  constructor(message: string, errno: number, bucket: string) {
    super(message);
    this.code = codeOf(errno);
    this.errno = errno;
    this.bucket = bucket;
  }
}

/** The request never joined the line. */
export class RefusedError extends LeakyError {
  /** It cannot be accepted for this many milliseconds, unless somebody ahead leaves. */
  retryAfter = 0;
  /** That depends on a lease or on credit, and may take much longer. */
  retryUnknown = false;
}

/** The bucket, this client's share of it, the key or the table of keys is full. */
export class FullError extends RefusedError {}

/** The timeout was zero, and the turn is not free. */
export class NotFreeError extends RefusedError {}

/** With failFast, the expected wait is past the timeout. */
export class TooLateError extends RefusedError {}

/** The timeout passed before the turn, so a retry is safe. */
export class TimedOutError extends LeakyError {}

/**
 * It is more than the bucket's settings allow. A request had no turn. A true cost, a charge or
 * a hold took effect up to the bound.
 */
export class OutOfRangeError extends LeakyError {}

/** The bucket was removed. */
export class RemovedError extends LeakyError {}

export const RESULTS = new Map<number, [typeof LeakyError, string]>([
  [-EBUSY, [FullError, "the bucket is full"]],
  [-EAGAIN, [NotFreeError, "no turn is free"]],
  [-ETIME, [TooLateError, "the expected wait is past the timeout"]],
  [-ETIMEDOUT, [TimedOutError, "timed out waiting for a turn"]],
  [-ERANGE, [OutOfRangeError, "more than the bucket's quota or max-stall allows; ask for less, " +
    "or raise that with 'leaky set'"]],
  [-ENODEV, [RemovedError, "the bucket was removed; create it again, and open a new Bucket"]],
]);

export const CHARGED_TO_BOUND = "more than the bucket's quota or max-stall allows; each quota " +
  "was charged all of it, and each rate up to max-stall; 'leaky reset' forgets all usage";

/** Without a text, it has the usual one for that result. */
export function failure(bucket: string, result: number, text?: string): LeakyError {
  const [kind, usual] = RESULTS.get(result) ?? [LeakyError, codeOf(result)];
  return new kind(`bucket '${bucket}': ${text ?? usual}`, result, bucket);
}

export function noTurn(bucket: string, outcome: Pick<Outcome, "result" | "flags" | "retryNs">,
  lacksAgent = false): LeakyError {
  let text = RESULTS.get(outcome.result)?.[1];
  if (outcome.flags & OUTCOME_KEY_FULL) {
    text = "the key is full, or is new while all of the bucket's max-keys are in use";
  }
  if (text && lacksAgent) {
    text += "; the bucket is shared, and no agent is giving it credit; start or check leaky-share";
  }
  const error = failure(bucket, outcome.result, text);
  if (error instanceof RefusedError) {
    error.retryAfter = outcome.retryNs / 1e6;
    error.retryUnknown = Boolean(outcome.flags & OUTCOME_UNKNOWN);
  }
  return error;
}

/** For what must be told, but is no reason to fail the call. */
export function warn(message: string): void {
  process.emitWarning(message, "LeakyWarning");
}
