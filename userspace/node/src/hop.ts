// SPDX-License-Identifier: MIT
// One sending of an HTTP request, and the next one after a redirect, as the Fetch standard has it.

const REDIRECTS = new Set([301, 302, 303, 307, 308]);
const REDIRECTS_MAX = 20;
const BODY_HEADERS = ["content-encoding", "content-language", "content-length", "content-location",
  "content-type"];
const CREDENTIALS = ["authorization", "cookie", "host", "proxy-authorization"];

type Body = NonNullable<RequestInit["body"]> | null;

export interface Hop {
  /** Its URL, or the caller's Request, which may have a dispatcher that cannot be read. */
  input: string | Request;
  url: URL;
  /** How many redirects led here. */
  redirects: number;
  mode: Request["redirect"];
  init: RequestInit & { method: string; headers: Headers; body: Body; signal: AbortSignal | null };
}

function isStream(body: unknown): boolean {
  return typeof body === "object" && body !== null && Symbol.asyncIterator in body;
}

/** This is how Node's own fetch() reports a failure. */
function failed(why: string): TypeError {
  return new TypeError("fetch failed", { cause: new Error(why) });
}

/**
 * Checks a request before it takes a turn, and copies it, as the caller may reuse its URL, headers
 * or buffers while it waits. This also loads Node's HTTP client, which would make a first turn stale.
 */
export async function firstHop(input: string | URL | Request, given: RequestInit): Promise<Hop> {
  const init = { ...given };
  const request = new Request(input, { ...init, signal: null });
  const signal = init.signal === undefined && input instanceof Request ? input.signal : init.signal;
  let body = init.body ?? null;
  if (request.body && typeof body !== "string" && !(body instanceof Blob) && !isStream(body)) {
    body = await request.arrayBuffer();
  } else if (isStream(body)) {
    body = request.body;
  }
  return {
    input: input instanceof Request ? request : request.url,
    url: new URL(request.url),
    redirects: 0,
    mode: request.redirect,
    init: {
      ...init, method: request.method, headers: request.headers, body, signal: signal ?? null,
      redirect: "manual",
    },
  };
}

/** Returns a copy for a caller's function to read. A stream is left out, as it can be read only once. */
export function requestOf({ url, init: { method, headers, body } }: Hop): Request {
  return new Request(url, { method, headers, body: isStream(body) ? null : body });
}

export function isRedirect(hop: Hop, response: Response): boolean {
  return REDIRECTS.has(response.status) &&
    (hop.mode === "error" || (hop.mode === "follow" && response.headers.has("location")));
}

export function nextHop(hop: Hop, { status, headers: replyHeaders }: Response): Hop {
  if (hop.mode === "error") throw failed("unexpected redirect");
  if (hop.redirects >= REDIRECTS_MAX) throw failed("redirect count exceeded");
  // Headers hold bytes, and servers send a location in UTF-8.
  const location = Buffer.from(replyHeaders.get("location") ?? "", "latin1").toString();
  const url = URL.canParse(location, hop.url.href) ? new URL(location, hop.url) : undefined;
  if (!url || !isHttp(url)) throw failed("the redirect leads to no HTTP URL");
  if (url.username || url.password) throw failed("the redirect leads to a URL with credentials");

  let { method, body } = hop.init;
  if (status !== 303 && isStream(body)) throw failed("a streamed body cannot be sent again");
  const headers = new Headers(hop.init.headers);
  if (status === 303 ? method !== "GET" && method !== "HEAD" : status < 303 && method === "POST") {
    [method, body] = ["GET", null];
    for (const name of BODY_HEADERS) headers.delete(name);
  }
  if (url.origin !== hop.url.origin) {
    for (const name of CREDENTIALS) headers.delete(name);
  }
  return {
    input: url.href, url, redirects: hop.redirects + 1, mode: hop.mode,
    init: { ...hop.init, method, headers, body },
  };
}

export function isHttp(url: URL): boolean {
  return url.protocol === "http:" || url.protocol === "https:";
}
