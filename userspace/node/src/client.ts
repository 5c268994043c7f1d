// SPDX-License-Identifier: MIT
// One open file of a bucket: its calls, and the completions that it delivers.

import {
  type File, fromC, type Info, KEY_BY_REQUEST, type KeyInfo, loadAddon, NONE, outcomeAt,
  type ParsedReply, toC, UNITS,
} from "./addon.js";
import type { Connection } from "./bucket.js";
import {
  CHARGED_TO_BOUND, EBUSY, ECANCELED, EINVAL, ENODEV, ENOTTY, ERANGE, failure, LeakyError, warn,
} from "./errors.js";
import type { Report } from "./reply.js";
import { KernelRequest } from "./request.js";
import { Room } from "./room.js";
import type { Turn } from "./turn.js";
import { type Terms, toNs } from "./values.js";

const HELD_TO_BOUND = "longer than the bucket's max-stall, so the hold lasts only that long; " +
  "raise that with 'leaky set', or lift the hold with 'leaky resume'";

const dropped = new FinalizationRegistry<File>((file) => {
  loadAddon().close(file);
});

/**
 * The Bucket and each request are its users. The file closes when the last has left, or when
 * all are garbage, so its descriptor is never reused under a request.
 */
export class Client implements Connection {
  readonly addon = loadAddon();
  readonly name: string;
  readonly waitForRoom: boolean;
  readonly fd: number;
  readonly keyBy: number;
  readonly room: Room;
  /** The requests whose completions have yet to be read, by id. */
  readonly submitted = new Map<number, KernelRequest>();
  /** The moment at which a request last started on a stale turn. */
  keptStaleNs = 0;
  readonly #file: File;
  #users = 1;
  #watched = false;
  #warnedOfReply = false;

  constructor(name: string, options: string[], waitForRoom: boolean) {
    const { result, message, file } = this.addon.open(toC(name), toC(...options));
    if (result < 0) throw new LeakyError(fromC(message), result, name);
    if (message) warn(fromC(message));
    this.name = name;
    this.waitForRoom = waitForRoom;
    this.fd = result;
    this.#file = file;
    dropped.register(this, file, this);
    try {
      this.keyBy = this.#checkKind().keyBy;
    } catch (error) {
      this.close();
      throw error;
    }
    this.room = new Room(this.keyBy === KEY_BY_REQUEST);
  }

  turn(terms: Terms): Promise<Turn> {
    this.#checkKey(terms.key);
    if (terms.key && this.keyBy !== KEY_BY_REQUEST) {
      throw failure(this.name, -EINVAL,
        "the bucket has --key-by, so the kernel names each request's key; leave the key out");
    }
    this.#users++;
    return new Promise((resolve, reject) => {
      new KernelRequest(this, terms, resolve, reject).ask();
    });
  }

  hold(delay: number | string, atMost: number | undefined, key: Buffer | undefined): void {
    this.#checkKey(key);
    const ns = Math.min(this.#delayNs(delay), toNs(atMost ?? Infinity));
    const result = this.addon.hold(this.fd, key, ns);
    if (result !== -ERANGE || atMost === undefined) this.#check(result, HELD_TO_BOUND);
  }

  charge(cost: number, requests: number, output: number | undefined, key: Buffer | undefined): void {
    this.#checkKey(key);
    this.#check(this.addon.charge(this.fd, key, cost, requests, output ?? cost), CHARGED_TO_BOUND);
  }

  follow(report: Report, key: Buffer | undefined, lease = 0): boolean {
    this.#checkKey(key);
    const { raw, refused } = this.#translate(report);
    const longestNs = Math.max(toNs(report.atMost), 1); // Zero would set no bound.
    let result = this.addon.follow(this.fd, raw, lease, lease ? undefined : key, longestNs);
    // A reset has revoked the lease, but what the server said still holds.
    if (result === -ECANCELED) result = this.addon.follow(this.fd, raw, 0, key, longestNs);
    // The removal of a bucket does not stop work that has had its turn.
    if (result !== -ENODEV || !lease) this.#check(result, HELD_TO_BOUND);
    return Boolean(refused);
  }

  /** Each user calls this once. */
  close(): void {
    if (--this.#users) return;
    dropped.unregister(this);
    this.addon.close(this.#file);
  }

  info(): Info {
    const info = this.addon.info(this.fd);
    if (info.result) throw failure(this.name, info.result);
    return info;
  }

  /** Returns nothing for a key that the bucket does not remember. */
  keyInfo(key: Buffer | undefined): KeyInfo | undefined {
    const info = this.addon.keyInfo(this.fd, key);
    return info.result ? undefined : info;
  }

  /** Passes each completion that is ready to its request, and says if there was any. */
  collect(): boolean {
    let found = false;
    do {
      const count = this.addon.read(this.fd);
      if (!count) break;
      found = true;
      for (let index = 0; index < count; index++) {
        const outcome = outcomeAt(this.addon, index);
        this.submitted.get(outcome.id)?.answer(outcome);
        this.submitted.delete(outcome.id);
      }
    } while (this.submitted.size);

    if (this.#watched !== this.submitted.size > 0) {
      this.#watched = !this.#watched;
      this.addon.watch(this.#file, this.#watched ? () => this.collect() : undefined);
    }
    return found;
  }

  #checkKind(): Info {
    const info = this.info();
    if (!info.canFollow) {
      throw failure(this.name, -ENOTTY,
        "the loaded module is older than this package; run 'leaky reload'");
    }
    if (!info.isGate) {
      throw failure(this.name, -EINVAL, "the bucket has a handler, and only a gate gives leases");
    }
    return info;
  }

  /** Says why a key is wrong here, which the module's EINVAL would not. */
  #checkKey(key: Buffer | undefined): void {
    if (key && !this.keyBy) {
      throw failure(this.name, -EINVAL, "the bucket has no keys; create it anew with a key's " +
        "limit, such as --key-rate, or with --fair");
    }
  }

  /** Throws the failure of a call that needs no place in the line. */
  #check(result: number, outOfRange: string): void {
    if (result === -EBUSY) {
      throw failure(this.name, result, "all of its max-keys are in use; raise that with 'leaky set'");
    }
    if (result) throw failure(this.name, result, result === -ERANGE ? outOfRange : undefined);
  }

  #delayNs(delay: number | string): number {
    if (typeof delay === "number") return toNs(delay);
    const { result, message, ns } = this.addon.parseDelay(toC(delay));
    if (!result) return Math.min(ns, toNs(Infinity));
    // Digits alone are refused only for being too many, and then a bound applies.
    if (/^\s*\d+\s*$/.test(delay)) return toNs(Infinity);
    throw new RangeError(fromC(`cannot wait for '${delay.slice(0, 80)}': ${message}`));
  }

  #translate(report: Report): ParsedReply {
    if ("status" in report) {
      const lines = report.headers.map(([name, value]) => `${name}: ${value}\r\n`).join("");
      const parsed = this.addon.parseReply(report.status, Buffer.from(lines));
      // A server that is wrong once is usually wrong in every reply.
      if (parsed.message && !this.#warnedOfReply) {
        this.#warnedOfReply = true;
        warn(`bucket '${this.name}' ignores part of a server's reply, and will not say so ` +
          `again: ${parsed.message}`);
      }
      return parsed;
    }
    if (!report.allowance) return this.addon.makeReply(Number(report.refused), NONE);
    const { left, of, until, steady, unit, name } = report.allowance;
    const endsNs = this.#delayNs(until);
    return this.addon.makeReply(Number(report.refused), left, of, endsNs, steady ? endsNs : 0,
      UNITS.indexOf(unit), name);
  }
}
