// SPDX-License-Identifier: MIT
// What a free turn costs from Node. leaky-bench runs this, and passes on what it prints.

import process from "node:process";

import { Bucket } from "leaky";

// The median leaves out the first batches, in which V8 compiles the code.
const BATCHES = 9;
const TURNS = 5000;

const bucket = new Bucket(process.argv[2]);

async function batch() {
  const start = process.hrtime.bigint();
  for (let n = 0; n < TURNS; n++) (await bucket.turn()).end();
  return Number(process.hrtime.bigint() - start) / TURNS;
}

const spans = [];
while (spans.length < BATCHES) spans.push(await batch());
console.log("free node", spans.sort((a, b) => a - b)[BATCHES >> 1]);
