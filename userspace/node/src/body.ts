// SPDX-License-Identifier: MIT
// A response whose lease lasts until its body has arrived, failed or been cancelled.

import type { Turn } from "./turn.js";

/** Gives a turn its true cost and output. It reads a copy of the response, as that arrives. */
export type Settle = (response: Response, turn: Turn) => unknown;

// Programs often leave a body unread. One of up to this many bytes ends its lease all the same.
const READ_AHEAD = 2 ** 20;

const ignore = (): void => undefined;

// A longer body that is dropped ends its lease when it is collected.
const dropped = new FinalizationRegistry<Relay>((relay) => {
  relay.cancel(undefined).catch(ignore);
});

/** Gives `copy` what the constructor of Response does not take. */
function imitate(copy: Response, original: Response, redirected: boolean): Response {
  const { status, statusText, ok, url, type, headers } = original;
  const clone = (): Response => imitate(Response.prototype.clone.call(copy), original, redirected);
  const facts = Object.entries({ status, statusText, ok, url, type, headers, redirected, clone });
  for (const [name, value] of facts) Object.defineProperty(copy, name, { value, configurable: true });
  return copy;
}

function withBody(body: ReadableStream | null, original: Response, redirected: boolean): Response {
  const { status, headers } = original;
  return imitate(new Response(body, { headers, status: status < 600 ? status : 500 }), original,
    redirected);
}

/** Passes a body on. It must not refer to the stream that it feeds, or that is never collected. */
class Relay {
  readonly #turn: Turn;
  readonly #reader: ReadableStreamDefaultReader<Uint8Array> | undefined;
  /** It feeds the copy, for as long as that is wanted. */
  #copy: ReadableStreamDefaultController<Uint8Array> | undefined;
  #settled: Promise<unknown> | undefined;
  #ended: Promise<void> | undefined;

  constructor(response: Response, redirected: boolean, turn: Turn, settle: Settle | undefined) {
    this.#turn = turn;
    this.#reader = (response.body as ReadableStream<Uint8Array> | null)?.getReader();
    // An abort may come while nothing is being read.
    this.#reader?.closed.catch((reason: unknown) => this.#cutShort(reason)).catch(ignore);
    if (!settle) return;

    const stopCopying = (): void => (this.#copy = undefined);
    const copy = response.body && new ReadableStream<Uint8Array>({
      start: (controller) => void (this.#copy = controller),
      cancel: stopCopying,
    });
    this.#settled = new Promise((resolve) => {
      resolve(settle(withBody(copy, response, redirected), turn));
    });
    this.#settled.then(stopCopying, stopCopying);
  }

  async pull(controller: ReadableByteStreamController): Promise<void> {
    let chunk: Uint8Array | undefined;
    try {
      do chunk = (await this.#reader?.read())?.value; while (chunk?.length === 0);
    } catch (reason) {
      await this.#cutShort(reason).catch(ignore);
      throw reason;
    }
    if (chunk) {
      this.#copy?.enqueue(chunk);
      // A stream of bytes takes the memory of what it is given.
      controller.enqueue(new Uint8Array(chunk));
    } else {
      await this.finish();
      controller.close();
      (controller.byobRequest as ReadableStreamBYOBRequest | undefined)?.respond(0);
    }
  }

  async cancel(reason: unknown): Promise<void> {
    await Promise.all([this.#cutShort(reason), this.#reader?.cancel(reason)]);
  }

  /** All of the body has come. */
  finish(): Promise<void> {
    this.#copy?.close();
    this.#copy = undefined;
    return this.#end(this.#settled);
  }

  /** settle() may well fail on half a body, and must not hide what cut it short. */
  #cutShort(reason: unknown): Promise<void> {
    this.#copy?.error(reason);
    this.#copy = undefined;
    return this.#end(this.#settled?.catch(ignore));
  }

  #end(settled: Promise<unknown> | undefined): Promise<void> {
    return (this.#ended ??= Promise.resolve(settled).then(ignore).finally(() => {
      this.#turn.end();
    }));
  }
}

/** Returns the response for the caller, and takes over the ending of the turn. */
export async function endWithBody(response: Response, redirected: boolean, turn: Turn,
  settle: Settle | undefined): Promise<Response> {
  const relay = new Relay(response, redirected, turn, settle);
  if (!response.body) {
    await relay.finish();
    return withBody(null, response, redirected);
  }
  const body = new ReadableStream({
    type: "bytes",
    pull: relay.pull.bind(relay),
    cancel: relay.cancel.bind(relay),
  }, { highWaterMark: READ_AHEAD });
  dropped.register(body, relay);
  return withBody(body, response, redirected);
}
