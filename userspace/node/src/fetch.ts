// SPDX-License-Identifier: MIT
// A fetch() in which each sending of a request takes a turn.

import { endWithBody, type Settle } from "./body.js";
import { Bucket } from "./bucket.js";
import { firstHop, type Hop, isHttp, isRedirect, nextHop, requestOf } from "./hop.js";
import {
  checkMs, checkOptions, checkTerms, type Key, KEY_MAX, type Priority, wrongType,
} from "./values.js";

export type Fetch = (input: string | URL | Request, init?: RequestInit) => Promise<Response>;

/** A value, or a function that works it out from a copy of each request. */
export type PerRequest<T> = T | ((request: Request) => T | Promise<T>);

export interface FetchOptions {
  cost?: PerRequest<number | undefined>;
  output?: PerRequest<number | undefined>;
  key?: PerRequest<Key | undefined>;
  priority?: Priority | undefined;
  /** The longest wait for each turn, in milliseconds. */
  timeout?: number | undefined;
  settle?: Settle | undefined;
  /** If false, the bucket is not told what the server says. */
  follow?: boolean | undefined;
  /** Nothing that a server says lasts for more milliseconds than this. */
  maxHold?: number | undefined;
  /** What sends the requests. The default is the global fetch() of this moment. */
  fetch?: Fetch | undefined;
}

const OPTIONS = new Set(["cost", "output", "key", "priority", "timeout", "settle", "follow",
  "maxHold", "fetch"]);
// By default, one of many sites that share a bucket can stop the others for no longer than this.
const MANY_HOSTS_MAX_HOLD = 300_000;

/** As a key, gives each host its own: in lower case and ASCII, with no port or final dot. */
export function host(request: { url: string | URL }): string | undefined {
  return new URL(request.url).hostname.replace(/^\[|[\].]$/g, "").slice(-KEY_MAX) || undefined;
}

function valueFor<T extends number | Key | undefined>(hop: Hop, option: PerRequest<T>): T | Promise<T> {
  return typeof option === "function" ? option(requestOf(hop)) : option;
}

function checkFetchOptions(options: FetchOptions): void {
  checkOptions(options, OPTIONS);
  const { cost, output, key, priority, timeout, maxHold = 0 } = options;
  checkTerms({
    cost: typeof cost === "function" ? undefined : cost,
    output: typeof output === "function" ? undefined : output,
    key: typeof key === "function" ? undefined : key,
    priority,
    timeout,
  });
  checkMs("maxHold", maxHold);
  for (const name of ["settle", "fetch"] as const) {
    const value: unknown = options[name];
    if (value !== undefined && typeof value !== "function") throw wrongType(name, "a function", value);
  }
}

/** Returns a fetch() that waits for a turn before each request, and before each redirect. */
export function pacedFetch(bucket: Bucket, options: FetchOptions = {}): Fetch {
  if (!(bucket instanceof Bucket)) throw wrongType("bucket", "a Bucket", bucket);
  checkFetchOptions(options);
  const { priority, timeout, settle, follow = true, maxHold, fetch: send = fetch } = options;
  const hosts = new Set<string | undefined>(); // the first two of requests with no key

  function boundOnReply(key: Key | undefined): number {
    if (!follow) return 0;
    return maxHold ?? (key === undefined && hosts.size > 1 ? MANY_HOSTS_MAX_HOLD : Infinity);
  }

  return async (input, init) => {
    let hop = await firstHop(input, init ?? {});
    // A data: or blob: URL reaches no server.
    if (!isHttp(hop.url)) return send(hop.input, hop.init);

    for (;;) {
      const cost = await valueFor(hop, options.cost);
      const output = await valueFor(hop, options.output);
      const key = await valueFor(hop, options.key);
      const signal = hop.init.signal ?? undefined;
      if (key === undefined && hosts.size < 2) hosts.add(host(hop));

      const turn = await bucket.turn({ cost, output, key, priority, timeout, signal });
      let response: Response | undefined;
      try {
        response = await send(hop.input, hop.init);
        // This comes before the end of the lease, which may give the next request its turn.
        const atMost = boundOnReply(key);
        if (atMost) turn.follow(response, { atMost });
        if (response.body && !(response.body instanceof ReadableStream)) {
          throw new TypeError("the fetch option must give a Response whose body is a ReadableStream");
        }
        if (!isRedirect(hop, response)) {
          return await endWithBody(response, hop.redirects > 0, turn, settle);
        }
      } catch (error) {
        discard(response);
        turn.end();
        throw error;
      }
      discard(response);
      turn.end();
      hop = nextHop(hop, response);
    }
  };
}

/** Frees the connection of a response that nobody will read. */
function discard(response: Response | undefined): void {
  if (response?.body instanceof ReadableStream) response.body.cancel().catch(() => undefined);
}
