// SPDX-License-Identifier: MIT

// Fetches URLs at a bucket's pace, with no library.
//
//	leaky create crawl --rate 3/s
//	node fetch.mjs URL...
import { constants } from "node:fs";
import { open } from "node:fs/promises";
import http from "node:http";
import https from "node:https";

// Never "w" or writeFile(): a mistyped name would limit nothing.
const gate = await open("/dev/leaky.d/crawl", constants.O_WRONLY);

for (const url of process.argv.slice(2)) {
  // It resolves at the turn, and throws if there was none. A waiting write
  // takes one of Node's few file threads, so have one out at a time.
  await gate.write("\n");
  (url.startsWith("https:") ? https : http).get(url, (response) => {
    console.log(`${response.statusCode} ${url}`);
    response.resume();
  });
}
await gate.close();
