// SPDX-License-Identifier: MIT
// The addon, which calls libleaky. It is loaded on first use, so leaky/testing works without it.
// Times are nanoseconds, moments are on CLOCK_BOOTTIME, and a failure is a negative errno.

import { createRequire } from "node:module";

// These are the values of <linux/leaky.h>.
export const TRY = 1;
export const FAIL_FAST = 2;
export const OUTPUT = 8;
export const OUTCOME_UNKNOWN = 1;
export const OUTCOME_KEY_FULL = 4;
export const KEY_BY_REQUEST = 1;
export const CLIENT_MAX = 8192;
export const PRIORITIES = ["normal", "high", "low"] as const;
export const UNITS = ["cost", "requests", "output"] as const;

/** Stands for a number that is not given. */
export const NONE = -1;

export type File = object;
type KeyBytes = Uint8Array | undefined;

interface Result {
  result: number;
  message: string;
}

export interface KeyInfo extends Result {
  waiting: number;
  capacity: number;
}

export interface Info extends KeyInfo {
  isGate: 0 | 1;
  canFollow: 0 | 1;
  lacksAgent: 0 | 1;
  perClient: number;
  reserve: number;
  keyBy: number;
  keyCapacity: number;
  maxLeaseNs: number;
  lostTouch: 0 | 1;
}

export interface ParsedReply extends Result {
  raw: Uint8Array;
  refused: 0 | 1;
}

export interface Addon {
  /** submit() and read() write here. */
  outcomes: Float64Array;
  /** The result is the descriptor. */
  open(name: Uint8Array, options: Uint8Array): Result & { file: File };
  /** While a file is watched, the process stays alive. */
  watch(file: File, readable: (() => void) | undefined): void;
  close(file: File): void;
  now(): number;
  /** Writes one outcome: the request's id, or its refusal. */
  submit(fd: number, flags: number, cost: number, output: number, priority: number,
    deadline: number, since: number, key: KeyBytes): void;
  /** Returns how many outcomes it wrote. */
  read(fd: number): number;
  /** Gives back a place, or a turn that was not used. */
  giveBack(fd: number, id: number): void;
  finish(fd: number, id: number, cost: number, output: number): number;
  info(fd: number): Info;
  keyInfo(fd: number, key: KeyBytes): KeyInfo;
  parseDelay(text: Uint8Array): Result & { ns: number };
  hold(fd: number, key: KeyBytes, ns: number): number;
  charge(fd: number, key: KeyBytes, cost: number, requests: number, output: number): number;
  parseReply(status: number, headers: Uint8Array): ParsedReply;
  makeReply(refused: number, left: number, of?: number, endsNs?: number, steadyNs?: number,
    unit?: number, name?: string): ParsedReply;
  follow(fd: number, raw: Uint8Array, id: number, key: KeyBytes, longestNs: number): number;
}

export interface Outcome {
  id: number;
  result: number;
  flags: number;
  turnNs: number;
  waitedNs: number;
  retryNs: number;
  freshNs: number;
}

const OUTCOME_FIELDS = 7;

export function outcomeAt({ outcomes }: Addon, index: number): Outcome {
  const at = index * OUTCOME_FIELDS;
  return {
    id: outcomes[at],
    result: outcomes[at + 1],
    flags: outcomes[at + 2],
    turnNs: outcomes[at + 3],
    waitedNs: outcomes[at + 4],
    retryNs: outcomes[at + 5],
    freshNs: outcomes[at + 6],
  };
}

export function loadAddon(): Addon {
  try {
    return createRequire(import.meta.url)("../addon/leaky.node") as Addon;
  } catch (cause) {
    throw new Error("leaky's addon is not built, or libleaky is missing or too old; install a C " +
      "compiler and libleaky-dev, then run 'npm rebuild --foreground-scripts leaky'", { cause });
  }
}

/** A NUL would cut a text short, perhaps to something valid. A "?" is refused instead. */
export function toC(...texts: string[]): Uint8Array {
  return Buffer.from(texts.map((text) => `${text.replaceAll("\0", "?")}\0`).join(""));
}

/** A message may quote a server's header, which must not drive a terminal. */
export function fromC(message: string): string {
  return message.replace(/\p{C}/gu, (char) => `\\u{${(char.codePointAt(0) ?? 0).toString(16)}}`);
}
