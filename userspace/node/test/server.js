// SPDX-License-Identifier: MIT

import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";

/** Serves on loopback until the test ends. `seen` has each request, with its body as text. */
export async function serve(t, respond) {
  const seen = [];
  const server = createServer(async (request, response) => {
    const { method, url, headers } = request;
    const each = { method, url, headers, at: performance.now(), body: await text(request) };
    seen.push(each);
    respond(each, response);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  return { url: `http://127.0.0.1:${server.address().port}`, seen };
}

/** /4 leads to /3, and so on to /0. */
export function countDown({ url }, response) {
  const left = Number(url.slice(1));
  if (left) response.writeHead(302, { location: `/${left - 1}` });
  response.end(left ? "moved" : "here");
}
