// SPDX-License-Identifier: MIT

import assert from "node:assert/strict";
import { test } from "node:test";
import { setImmediate } from "node:timers/promises";

import { host, pacedFetch, TimedOutError } from "leaky";
import { Bucket } from "leaky/testing";

import { countDown, serve } from "../server.js";

function paced(options) {
  const bucket = new Bucket("api");
  return [pacedFetch(bucket, options), bucket];
}

const trueCosts = (bucket) => bucket.turns.map((turn) => turn.trueCost);

async function ended(bucket) {
  while (trueCosts(bucket).includes(undefined)) await setImmediate();
}

test("each redirect takes a turn, and each reply is followed", async (t) => {
  const { url } = await serve(t, countDown);
  const [send, bucket] = paced({ key: host });
  const response = await send(`${url}/4`);
  for (const each of [response.clone(), response]) {
    assert.deepEqual([each.status, each.url, each.redirected, await each.text()],
      [200, `${url}/0`, true, "here"]);
  }
  assert.deepEqual(trueCosts(bucket), [1, 1, 1, 1, 1]);
  assert.deepEqual(bucket.replies.map(({ status, key }) => `${status} ${key}`),
    [302, 302, 302, 302, 200].map((status) => `${status} 127.0.0.1`));
});

test("redirects end as those of fetch() do", async (t) => {
  const { url } = await serve(t, countDown);
  const [send, bucket] = paced();
  assert.equal((await send(`${url}/1`, { redirect: "manual" })).status, 302);
  await assert.rejects(send(`${url}/1`, { redirect: "error" }), TypeError);
  assert.equal((await send(`${url}/20`)).status, 200);
  await assert.rejects(send(`${url}/21`), TypeError);
  await ended(bucket);
  assert.equal(bucket.turns.length, 1 + 1 + 21 + 21);
});

test("a server sees what it would see from fetch(), through any redirect", async (t) => {
  const other = await serve(t, (_, response) => response.end());
  const first = await serve(t, ({ url }, response) => {
    const [, status, where] = url.split("/");
    if (where) response.writeHead(Number(status), { location: where === "far" ? other.url : "/" });
    response.end();
  });
  const headers = { authorization: "secret", cookie: "a=b", "x-other": "kept" };
  const stream = () => new Blob(["streamed"]).stream();
  const calls = [
    (url) => [url, { headers }],
    (url) => [new URL(url), { method: "HEAD" }],
    (url) => [url, { method: "POST", headers, body: "text" }],
    (url) => [url, { method: "PUT", body: new URLSearchParams({ a: "b c" }) }],
    (url) => [url, { method: "PUT", body: new Blob(["blob"], { type: "x/y" }) }],
    (url) => [new Request(url, { method: "POST", headers, body: "inside" })],
    (url) => [url, { method: "POST", body: stream(), duplex: "half" }],
  ];
  async function observe(send, call) {
    const result = await send(...call).then((r) => [r.status, r.url, r.redirected], (e) => e.name);
    const seen = [...first.seen.splice(0), ...other.seen.splice(0)];
    return [result, seen.map((each) => ({ ...each, at: 0 }))];
  }
  for (const status of [301, 302, 303, 307, 308]) {
    for (const url of [`${first.url}/${status}/near`, `${first.url}/${status}/far`]) {
      for (const call of calls) {
        assert.deepEqual(await observe(paced()[0], call(url)), await observe(fetch, call(url)));
      }
    }
  }
});

test("a form arrives whole after a redirect", async (t) => {
  const { url, seen } = await serve(t, (request, response) =>
    response.writeHead(request.url === "/" ? 307 : 200, { location: "/next" }).end());
  const body = new FormData();
  body.set("field", "value");
  await paced()[0](url, { method: "POST", body });
  const form = await new Response(seen[1].body, { headers: seen[1].headers }).formData();
  assert.equal(form.get("field"), "value");
});

test("a request is copied at the call", async (t) => {
  const { url, seen } = await serve(t, (_, response) => response.end());
  const [target, headers, body] = [new URL(`${url}/a`), { mark: "a" }, Buffer.from("a")];
  const sent = paced()[0](target, { method: "POST", headers, body });
  target.pathname = headers.mark = "b";
  body.fill("b");
  await sent;
  assert.deepEqual([seen[0].url, seen[0].headers.mark, seen[0].body], ["/a", "a", "a"]);
});

test("nothing is sent without a turn, and no turn is taken for nothing", async (t) => {
  const { url, seen } = await serve(t, countDown);
  const [send, bucket] = paced();
  bucket.refuse(TimedOutError);
  await assert.rejects(send(url), TimedOutError);
  await assert.rejects(send(url, { signal: AbortSignal.abort() }), { name: "AbortError" });
  await assert.rejects(send(url, { body: "with GET" }), TypeError);
  assert.equal(await (await send("data:,local")).text(), "local");
  assert.deepEqual([seen, bucket.turns], [[], []]);
  assert.throws(() => paced({ cost: 0 }), RangeError);
  assert.throws(() => paced({ trueCost: () => 1 }), TypeError);
});

test("a lease lasts until its body arrives, fails, or is cancelled or aborted", async (t) => {
  let open;
  const { url } = await serve(t, (_, response) => (open = response).write("first"));
  for (const end of [
    () => open.end(), () => open.destroy(), (reader) => reader.cancel(), (_, stop) => stop.abort(),
  ]) {
    const [[send, bucket], stop] = [paced(), new AbortController()];
    const reader = (await send(url, { signal: stop.signal })).body.getReader({ mode: "byob" });
    assert.equal(Buffer.from((await reader.read(new Uint8Array(9))).value).toString(), "first");
    assert.deepEqual([trueCosts(bucket), bucket.replies.length], [[undefined], 1]);
    await end(reader, stop);
    await ended(bucket);
  }
});

test("a long body waits for its reader, and an abort still ends its lease", async () => {
  let pulled = 0;
  let source;
  const [send, bucket] = paced({
    fetch: async () => new Response(new ReadableStream({
      pull: (controller) => (source = controller).enqueue(new Uint8Array(2 ** 16).fill(++pulled)),
    })),
  });
  const response = await send("http://localhost/");
  await setImmediate();
  assert.deepEqual([pulled, trueCosts(bucket)], [17, [undefined]]);
  source.error(new Error("aborted"));
  await ended(bucket);
  await assert.rejects(response.text(), /aborted/);
});

test("estimates come from the request, and true figures from the response", async (t) => {
  const { url } = await serve(t, (_, response) => response.end('{"in": 3, "out": 4}'));
  const [send, bucket] = paced({
    cost: async (request) => (await request.text()).length,
    output: async (request) => (await request.json()).most,
    settle: async (response, turn) => ({ in: turn.cost, out: turn.output } = await response.json()),
  });
  assert.equal((await (await send(url, { method: "POST", body: '{"most":99}' })).json()).in, 3);
  const { cost, output, trueCost, trueOutput } = bucket.turns[0];
  assert.deepEqual([cost, output, trueCost, trueOutput], [11, 99, 3, 4]);
});

test("a failure keeps the estimate, and reaches the caller", async (t) => {
  const { url } = await serve(t, (request, response) =>
    request.url === "/lost" ? response.destroy() : response.end("not JSON"));
  const [send, bucket] = paced({ cost: 5, settle: (response) => response.json() });
  await assert.rejects((await send(url)).text(), SyntaxError);
  await assert.rejects(send(`${url}/lost`), TypeError);
  assert.deepEqual(trueCosts(bucket), [5, 5]);
});

test("a fetch() with another kind of body is refused, and its lease ends", async () => {
  const [send, bucket] = paced({ fetch: async () => ({ status: 200, headers: [], body: {} }) });
  await assert.rejects(send("http://localhost/"), /must give a Response/);
  assert.deepEqual(trueCosts(bucket), [1]);
});

test("a status that Response does not take is passed on", async (t) => {
  const { url } = await serve(t, (_, response) => response.writeHead(999).end("no"));
  const response = await paced()[0](url);
  assert.deepEqual([response.status, response.ok, await response.text()], [999, false, "no"]);
});

test("a second host without a key bounds what a server can cause", async () => {
  async function bounds(options) {
    const [send, bucket] = paced({ ...options, fetch: async () => new Response() });
    for (const name of ["a", "A.:81", "b", "a"]) await send(`http://${name}/`);
    return bucket.replies.map((reply) => reply.atMost);
  }
  assert.deepEqual(await bounds({}), [Infinity, Infinity, 300_000, 300_000]);
  assert.deepEqual(await bounds({ key: host }), Array(4).fill(Infinity));
  assert.deepEqual(await bounds({ maxHold: 7 }), [7, 7, 7, 7]);
  assert.deepEqual([await bounds({ maxHold: 0 }), await bounds({ follow: false })], [[], []]);
});

test("every spelling of a host has one key", () => {
  assert.deepEqual(["https://Bücher.Example.:8443/a", "http://[::1]/"].map((url) => host({ url })),
    ["xn--bcher-kva.example", "::1"]);
});
