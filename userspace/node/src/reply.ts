// SPDX-License-Identifier: MIT
// What a server said, as a caller gives it to follow().

import { UNITS } from "./addon.js";
import { checkCount, checkDelay, checkMs, checkOptions, type Delay, wrongType } from "./values.js";

/** An HTTP reply. A Response is one. */
export interface HttpReply {
  readonly status: number;
  readonly headers:
    | Iterable<readonly string[]>
    | Readonly<Record<string, string | number | readonly string[] | undefined>>;
}

/** The server's word that only so much more may be used for a time. */
export interface Allowance {
  left: number;
  until: Delay;
  /** The whole that it is left of. */
  of?: number | undefined;
  /** Room comes back evenly, up to `of` at that moment. */
  steady?: boolean | undefined;
  /** The default is "requests". */
  unit?: "requests" | "cost" | "output" | undefined;
  /** The server's name for it, which tells it from others. */
  name?: string | undefined;
}

export type Reply = HttpReply | { refused: boolean } | (Allowance & { refused?: boolean });

export interface FollowOptions {
  /** Nothing that the reply causes lasts for more milliseconds than this. */
  atMost?: number | undefined;
}

export interface CheckedAllowance {
  left: number;
  until: number | string;
  of: number;
  steady: boolean;
  unit: (typeof UNITS)[number];
  name: string;
}

/** A reply that has been checked. The names of its headers are in lower case. */
export type Report = { atMost: number } & (
  | { status: number; headers: [string, string][] }
  | { refused: boolean; allowance: CheckedAllowance | undefined });

const AMOUNT_MAX = 2 ** 48;
const FIELDS = new Set(["refused", "left", "until", "of", "steady", "unit", "name"]);

function checkHeaders(headers: HttpReply["headers"]): [string, string][] {
  const given: unknown = headers;
  if (typeof given !== "object" || !given) throw wrongType("headers", "pairs or an object", given);
  const pairs = Symbol.iterator in headers ? [...headers] : Object.entries(headers);
  // A line break would begin another header.
  const oneLine = (text: string | number): string => String(text).replace(/[\r\n]/g, " ");
  return pairs.flatMap(([name, values]) => [values ?? []].flat().map(
    (value): [string, string] => [oneLine(name).toLowerCase(), oneLine(value)]));
}

function checkAllowance(allowance: Partial<Allowance>): CheckedAllowance {
  const { left, until, of = 0, steady = false, unit = "requests", name = "" } = allowance;
  if (steady && !of) throw new TypeError("steady needs of, up to which room comes back");
  if (!UNITS.includes(unit)) throw wrongType("unit", "'requests', 'cost' or 'output'", unit);
  if (typeof name !== "string" || !/^[ -~]{0,19}$/.test(name)) {
    throw wrongType("name", "at most 19 printable ASCII characters", name);
  }
  return {
    left: checkCount("left", left, 0, AMOUNT_MAX),
    until: checkDelay("until", until),
    of: checkCount("of", of, 0, AMOUNT_MAX),
    steady,
    unit,
    name,
  };
}

export function checkReply(reply: Reply, { atMost = Infinity }: FollowOptions): Report {
  checkMs("atMost", atMost);
  if ("headers" in reply) {
    const status = checkCount("status", reply.status, 100, 999);
    return { atMost, status, headers: checkHeaders(reply.headers) };
  }
  checkOptions(reply, FIELDS);
  const { refused = false, ...rest } = reply;
  return { atMost, refused, allowance: Object.keys(rest).length ? checkAllowance(rest) : undefined };
}
