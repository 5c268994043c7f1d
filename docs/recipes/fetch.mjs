// SPDX-License-Identifier: MIT

// Fetches URLs at a bucket's pace, with no library. A line of input is a URL
// and, if its wait has a limit, that many milliseconds.
//
//	leaky create crawl --rate 3/s
//	node fetch.mjs <urls
import { once } from "node:events";
import { openSync, writeSync } from "node:fs";
import http from "node:http";
import https from "node:https";
import { Socket } from "node:net";
import { createInterface } from "node:readline";
import { finished } from "node:stream/promises";

// An open bucket. Any number of promises may share it.
export class Gate {
  #fd;
  #socket;
  #lastId = 0;
  #waiting = new Map();

  constructor(name) {
    // "r+" never creates the file, since a plain file would limit nothing.
    this.#fd = openSync(`/dev/leaky.d/${name}`, "r+");
    // Node would read a device in its thread pool. It polls a pipe in the event loop.
    const { Pipe, constants } = process.binding("pipe_wrap");
    const handle = new Pipe(constants.SOCKET);
    handle.open(this.#fd);
    this.#socket = new Socket({ handle, writable: false }).unref();
    const lines = createInterface(this.#socket).on("line", (line) => {
      const [id, ...answer] = line.split(" ");
      this.#waiting.get(id)?.(answer);
    });
    // A read fails, and the socket closes, once the bucket has been removed.
    lines.on("error", () => {});
    this.#socket.on("close", () => this.#waiting.forEach((resolve) => resolve(["removed"])));
  }

  #send(...words) {
    if (!this.#socket.destroyed) writeSync(this.#fd, `${words.join(" ")}\n`);
  }

  // Waits for a turn, and returns a function that ends its lease.
  // Both take words of leaky(4), such as "cost=500".
  async ask({ signal, words = [] } = {}) {
    signal?.throwIfAborted();
    if (this.#socket.destroyed) throw new Error("no turn: removed");
    const id = String(++this.#lastId);
    this.#send("ask", id, "lease", ...words);
    this.#socket.ref();
    const answer = await new Promise((resolve) => {
      this.#waiting.set(id, resolve);
      signal?.addEventListener("abort", resolve);
    });
    signal?.removeEventListener("abort", this.#waiting.get(id));
    this.#waiting.delete(id);
    if (!this.#waiting.size) this.#socket.unref();

    if (signal?.aborted) {
      // This also gives back the lease, if the turn has just come.
      this.#send("cancel", id);
      throw signal.reason;
    }
    if (answer[0] !== "ok") throw new Error(`no turn: ${answer.join(" ")}`);
    return (...words) => this.#send("done", id, ...words);
  }
}

async function fetch(gate, url, limit) {
  const done = await gate.ask({ signal: limit && AbortSignal.timeout(Number(limit)) });
  try {
    const [response] = await once((url.startsWith("https:") ? https : http).get(url), "response");
    await finished(response.resume());
    console.log(`${response.statusCode} ${url}`);
  } finally {
    done();
  }
}

const gate = new Gate("crawl");
for await (const line of createInterface(process.stdin)) {
  const [url, limit] = line.trim().split(/\s+/);
  if (!url) continue;
  fetch(gate, url, limit).catch((error) => {
    console.error(`${url}: ${error.message}`);
    process.exitCode = 1;
  });
}
