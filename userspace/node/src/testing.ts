// SPDX-License-Identifier: MIT
// A stand-in for Bucket in unit tests. It needs no module, no library and no compiler.

import { Bucket as RealBucket, type Connection } from "./bucket.js";
import { type LeakyError, noTurn, NotFreeError, RESULTS } from "./errors.js";
import type { Report } from "./reply.js";
import { Turn } from "./turn.js";
import { checkCount, checkMs, type Priority, type Terms, toNs, wrongType } from "./values.js";

/** One turn that the stand-in gave. Its key is text, even if it was given as bytes. */
export interface TurnRecord {
  cost: number;
  output: number | undefined;
  key: string | undefined;
  priority: Priority;
  timeout: number;
  /** Undefined until the turn has ended. */
  trueCost: number | undefined;
  trueOutput: number | undefined;
  revoked: boolean;
}

interface Keyed {
  key: string | undefined;
}

/** Gives every turn at once, and records what it is told. It ignores settings. */
export class Bucket extends RealBucket {
  readonly turns: TurnRecord[] = [];
  readonly holds: (Keyed & { delay: number | string; atMost: number | undefined })[] = [];
  readonly charges: (Keyed & { cost: number; requests: number; output: number | undefined })[] = [];
  /** What each follow() was given. A paced fetch() calls it for each reply. */
  readonly replies: (Keyed & Report)[] = [];
  /** Each error that refuse() made it give. */
  readonly refusals: LeakyError[] = [];
  #refusal = { result: 0, flags: 0, retryNs: 0 };
  #refusalsLeft = 0;

  /** Makes the next requests fail with that class of error. `times` may be Infinity. */
  refuse(kind: typeof LeakyError = NotFreeError, { times = 1, retryAfter = 0 } = {}): void {
    const result = [...RESULTS].find(([, [each]]) => each === kind)?.[0];
    if (!result) throw wrongType("the error", "a class such as TimedOutError", kind);
    this.#refusal = { result, flags: 0, retryNs: toNs(checkMs("retryAfter", retryAfter)) };
    this.#refusalsLeft = times === Infinity ? times : checkCount("times", times);
  }

  /** Revokes every lease that is out, as max-lease or a reset would. */
  revoke(): void {
    for (const turn of this.turns) turn.revoked ||= turn.trueCost === undefined;
  }

  /** @internal */
  protected override connect(): Connection {
    return {
      turn: (terms) => Promise.resolve(this.#giveTurn(terms)),
      hold: (delay, atMost, key) => this.holds.push({ delay, atMost, key: key?.toString() }),
      charge: (cost, requests, output, key) =>
        this.charges.push({ cost, requests, output, key: key?.toString() }),
      follow: (report, key) => this.#noteReply(report, key?.toString()),
      close: () => undefined,
    };
  }

  #giveTurn(terms: Terms): Turn {
    if (this.#refusalsLeft) {
      const error = noTurn(this.name, this.#refusal);
      this.#refusalsLeft--;
      this.refusals.push(error);
      throw error;
    }
    const { cost, output, key, priority, timeout } = terms;
    const record: TurnRecord = {
      cost, output, key: key?.toString(), priority, timeout,
      trueCost: undefined, trueOutput: undefined, revoked: false,
    };
    this.turns.push(record);
    const lease = {
      revoked: false,
      follow: (report: Report) => this.#noteReply(report, record.key),
      end(trueCost: number, trueOutput: number | undefined) {
        lease.revoked = record.revoked;
        Object.assign(record, { trueCost, trueOutput });
      },
    };
    return new Turn(lease, terms, 0);
  }

  /** Without libleaky's parser it knows only the plainest refusals. */
  #noteReply(report: Report, key: string | undefined): boolean {
    this.replies.push({ ...report, key });
    return "status" in report ? report.status === 429 || report.status === 503 : report.refused;
  }
}
