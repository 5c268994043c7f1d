// SPDX-License-Identifier: MIT

import { Client } from "./client.js";
import { checkReply, type FollowOptions, type Reply, type Report } from "./reply.js";
import { asOptions, type Settings } from "./settings.js";
import type { Turn } from "./turn.js";
import {
  checkCount, checkDelay, checkKey, checkMs, checkOptions, checkTerms, type Delay, type Key,
  type Terms, type TurnOptions, wrongType,
} from "./values.js";

export interface BucketOptions {
  /** Create the bucket with these if it is missing. An array lets each limit have its burst. */
  settings?: Settings | readonly Settings[] | undefined;
  /** If false, a request that finds the bucket full fails with FullError. */
  waitForRoom?: boolean | undefined;
}

export interface HoldOptions {
  key?: Key | undefined;
  /** The longest hold in milliseconds. With this, one that max-stall cuts short is no error. */
  atMost?: number | undefined;
}

/** Use that took no turn here. With no output, the cost is counted in its place. */
export interface Charge {
  cost?: number | undefined;
  requests?: number | undefined;
  output?: number | undefined;
  key?: Key | undefined;
}

/** What a Bucket needs of the module. leaky/testing has a kind of its own. */
export interface Connection {
  turn(terms: Terms): Promise<Turn>;
  hold(delay: number | string, atMost: number | undefined, key: Buffer | undefined): void;
  charge(cost: number, requests: number, output: number | undefined, key: Buffer | undefined): void;
  follow(report: Report, key: Buffer | undefined): boolean;
  close(): void;
}

const BUCKET_OPTIONS = new Set(["settings", "waitForRoom"]);
const KEY_AND_BOUND = new Set(["key", "atMost"]);
const CHARGE_FIELDS = new Set(["cost", "requests", "output", "key"]);

/** A gate, opened by name. Any number of callers may share it, and none takes a thread. */
export class Bucket implements Disposable {
  readonly name: string;
  #connection: Connection | undefined;

  constructor(name: string, options: BucketOptions = {}) {
    if (typeof name !== "string") throw wrongType("name", "a string", name);
    checkOptions(options, BUCKET_OPTIONS);
    this.name = name;
    this.#connection = this.connect(asOptions(options.settings ?? []), options.waitForRoom ?? true);
  }

  /** Waits for a turn, and holds a lease until the Turn ends. */
  turn(options: TurnOptions = {}): Promise<Turn> {
    // This is no async function, whose extra steps would let other code run after the turn.
    try {
      const terms = checkTerms(options);
      terms.signal?.throwIfAborted();
      return this.#open().turn(terms);
    } catch (error) {
      // eslint-disable-next-line @typescript-eslint/prefer-promise-reject-errors -- any reason
      return Promise.reject(error);
    }
  }

  /** Calls work at its turn, and holds the lease until that has settled. */
  async run<T>(work: (turn: Turn) => T | PromiseLike<T>, options?: TurnOptions): Promise<T> {
    if (typeof work !== "function") throw wrongType("work", "a function", work);
    const turn = await this.turn(options);
    try {
      return await work(turn);
    } finally {
      turn.end();
    }
  }

  /** Stops everybody's turns for a time, or one key's. A longer hold stands. */
  hold(delay: Delay, options: HoldOptions = {}): void {
    checkOptions(options, KEY_AND_BOUND);
    const atMost = options.atMost === undefined ? undefined : checkMs("atMost", options.atMost);
    this.#open().hold(checkDelay("a hold", delay), atMost, checkKey(options.key));
  }

  /** Records use that took no turn here. */
  charge(use: Charge): void {
    checkOptions(use, CHARGE_FIELDS);
    const { cost = 0, requests = 0, output, key } = use;
    this.#open().charge(checkCount("cost", cost), checkCount("requests", requests),
      output === undefined ? undefined : checkCount("output", output), checkKey(key));
  }

  /** As Turn's follow(), for a reply that had no turn. Without one, it can only lower a limit. */
  follow(reply: Reply, options: FollowOptions & { key?: Key | undefined } = {}): boolean {
    checkOptions(options, KEY_AND_BOUND);
    return this.#open().follow(checkReply(reply, options), checkKey(options.key));
  }

  /** Takes no more requests. Those under way run to their end. */
  close(): void {
    this.#connection?.close();
    this.#connection = undefined;
  }

  [Symbol.dispose](): void {
    this.close();
  }

  /** @internal */
  protected connect(options: string[], waitForRoom: boolean): Connection {
    return new Client(this.name, options, waitForRoom);
  }

  #open(): Connection {
    if (!this.#connection) throw new Error(`bucket '${this.name}' is closed`);
    return this.#connection;
  }
}
