// SPDX-License-Identifier: MIT
/// <reference lib="esnext.disposable" preserve="true" />

import { checkReply, type FollowOptions, type Reply, type Report } from "./reply.js";
import { checkCount, checkOptions, type Terms } from "./values.js";

/** What a Turn needs of its lease. leaky/testing has a kind of its own. */
export interface Lease {
  /** Known once it has ended. */
  readonly revoked: boolean;
  follow(report: Report): boolean;
  end(cost: number, output: number | undefined): void;
}

const FOLLOW_OPTIONS = new Set(["atMost"]);

/** A turn whose lease is held. End it with end(), or declare it with "await using". */
export class Turn implements Disposable, AsyncDisposable {
  /** Its time in the kernel's line in milliseconds, without any wait for room. */
  readonly waited: number;
  readonly #lease: Lease;
  #cost: number;
  #output: number | undefined;
  #ended = false;

  /** @internal */
  constructor(lease: Lease, terms: Terms, waited: number) {
    this.waited = waited;
    this.#lease = lease;
    this.#cost = terms.cost;
    this.#output = terms.output;
  }

  /** The cost asked for. Set it to the true one, which may be zero, before the turn ends. */
  get cost(): number {
    return this.#cost;
  }

  set cost(cost: number) {
    this.#checkOpen();
    this.#cost = checkCount("cost", cost);
  }

  /** The estimate of the output, if there was one. Set it to the true one likewise. */
  // eslint-disable-next-line @typescript-eslint/related-getter-setter-pairs -- it cannot be unset
  get output(): number | undefined {
    return this.#output;
  }

  set output(output: number) {
    this.#checkOpen();
    this.#output = checkCount("output", output);
  }

  /** Once it has ended: whether max-lease, a reset or a removal ended the lease first. */
  get revoked(): boolean {
    return this.#lease.revoked;
  }

  /** Reports the server's reply to this turn, and returns whether it was a refusal. */
  follow(reply: Reply, options: FollowOptions = {}): boolean {
    this.#checkOpen();
    checkOptions(options, FOLLOW_OPTIONS);
    return this.#lease.follow(checkReply(reply, options));
  }

  /** Ends the lease at its true cost and output. It is safe to repeat. */
  end(): void {
    if (this.#ended) return;
    this.#ended = true;
    this.#lease.end(this.#cost, this.#output);
  }

  [Symbol.dispose](): void {
    this.end();
  }

  // eslint-disable-next-line @typescript-eslint/require-await -- an error must be a rejection
  async [Symbol.asyncDispose](): Promise<void> {
    this.end();
  }

  #checkOpen(): void {
    if (this.#ended) throw new Error("the turn has ended; do this before its end");
  }
}
