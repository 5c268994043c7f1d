// SPDX-License-Identifier: MIT
// A request, from its wait for room, through the kernel's line, to the end of its lease.
//
// A turn may come while the event loop is blocked, and such callers would all start together.
// So the last step before a caller starts is to check that its turn is fresh. If it is not, the
// request gives it back and asks again.

import { type Abortable, listen, stopListening } from "./aborts.js";
import {
  FAIL_FAST, type Info, KEY_BY_REQUEST, NONE, type Outcome, OUTCOME_KEY_FULL, OUTCOME_UNKNOWN,
  outcomeAt, OUTPUT, PRIORITIES, TRY,
} from "./addon.js";
import type { Client } from "./client.js";
import { type Droppable, endIfDropped } from "./dropped.js";
import {
  CHARGED_TO_BOUND, EAGAIN, EBUSY, ECANCELED, ENODEV, ERANGE, ETIMEDOUT, failure, noTurn, warn,
} from "./errors.js";
import { mostPlaces } from "./places.js";
import type { Report } from "./reply.js";
import { type Claim, type Lack, newTag, RoomWaiter } from "./room.js";
import { type Answered, queueToProceed } from "./starts.js";
import { type Lease, Turn } from "./turn.js";
import { type Terms, toNs } from "./values.js";

// After giving back this many turns a request may keep a stale one, so that a slow loop gets on.
const GIVE_BACKS = 3;
// setTimeout() takes a longer time as 1 ms.
const TIMER_MAX = 2 ** 31 - 1;

const ignore = (): void => undefined;

/** Without either cause, it was a reset that meant to revoke the lease. */
function causeOfRevocation(info: Info): string | undefined {
  if (info.maxLeaseNs) return `its max-lease is ${info.maxLeaseNs / 1e9} s`;
  return info.lostTouch ? "this host has been out of touch with the store" : undefined;
}

/** Until its promise settles, it is asleep, in the kernel's line, or queued to proceed. */
export class KernelRequest implements Lease, Answered, Abortable, Droppable {
  ended = false;
  revoked = false;
  next: Answered | undefined;
  readonly #client: Client;
  readonly #terms: Terms;
  readonly #flags: number;
  readonly #waitsForRoom: boolean;
  readonly #deadlineNs: number; // zero for none
  readonly #tag: number;
  #resolve: (turn: Turn) => void;
  #reject: (reason: unknown) => void;
  #settled = false;
  #id = 0; // of its place or its lease; zero while it has neither
  #outcome: Outcome | undefined; // set while it is queued to proceed
  #room: RoomWaiter | undefined;
  #timer: NodeJS.Timeout | undefined;
  #givenBack = 0;
  #sinceNs = 0; // its first arrival in the line, once it has given a turn back

  constructor(client: Client, terms: Terms, resolve: (turn: Turn) => void,
    reject: (reason: unknown) => void) {
    const { timeout, failFast, output, signal } = terms;
    this.#client = client;
    this.#terms = terms;
    this.#resolve = resolve;
    this.#reject = reject;
    this.#flags = (timeout ? 0 : TRY) | (failFast ? FAIL_FAST : 0) |
      (output === undefined ? 0 : OUTPUT);
    this.#waitsForRoom = client.waitForRoom && timeout > 0 && !failFast;
    this.#deadlineNs = timeout && timeout < Infinity ? client.addon.now() + toNs(timeout) : 0;
    this.#tag = newTag(terms.priority);
    if (signal) listen(signal, this);
  }

  /** Joins the line, or sleeps until there may be room. */
  ask(): void {
    if (this.#settled) return;
    if (this.#timer) clearTimeout(this.#timer);
    this.#room?.stopSleeping();
    try {
      const claim = this.#claimPlace();
      if (claim === "queued") this.#sleep(Infinity);
      else this.#submit(claim === "free turn" ? this.#flags | TRY : this.#flags);
    } catch (error) {
      this.abort(error);
    }
  }

  answer(outcome: Outcome): void {
    this.#outcome = outcome;
    queueToProceed(this);
  }

  proceed(): void {
    const outcome = this.#outcome;
    this.#outcome = undefined;
    if (!outcome || this.#settled) return;

    if (outcome.result) {
      this.#id = 0;
      if (this.#onlyTried(outcome)) this.ask();
      else this.abort(this.#noTurn(outcome));
    } else if (this.#mayKeep(outcome)) {
      const turn = new Turn(this, this.#terms, outcome.waitedNs / 1e6);
      endIfDropped(turn, this);
      this.#resolve(turn);
      this.#settle();
    } else {
      this.#givenBack++;
      this.#sinceNs = outcome.turnNs - outcome.waitedNs;
      this.#giveBack();
      this.ask();
    }
  }

  /** Gives back whatever the request has, and rejects its promise. */
  abort(reason: unknown): void {
    if (this.#settled) return;
    this.#giveBack();
    this.#reject(reason);
    this.#settle();
    this.#client.close();
  }

  follow(report: Report): boolean {
    return this.#client.follow(report, this.#terms.key, this.#id);
  }

  end(cost: number, output: number | undefined): void {
    const { addon, fd, name } = this.#client;
    const result = addon.finish(fd, this.#id, cost, output ?? NONE);
    // ERANGE has charged what it could, and kept the lease.
    const last = result === -ERANGE ? addon.finish(fd, this.#id, NONE, NONE) : result;
    this.revoked = last === -ECANCELED || last === -ENODEV;
    const cause = last === -ECANCELED ? causeOfRevocation(addon.info(fd)) : undefined;
    this.ended = true;
    this.#client.close();
    if (cause) warn(`a lease of bucket '${name}' was revoked before its work ended; ${cause}`);
    if (result === -ERANGE) throw failure(name, result, CHARGED_TO_BOUND);
  }

  drop(): void {
    this.end(NONE, undefined);
  }

  #claimPlace(): Claim {
    // The first of a backlog needs no claim, and the module itself refuses an overdue request.
    if (!this.#waitsForRoom || this.#client.room.isEmpty || !this.#msLeft()) return "place";
    return this.#enterRoom().claimPlace((ahead, own) =>
      mostPlaces(this.#client, this.#terms, ahead, own));
  }

  #submit(flags: number): void {
    const client = this.#client;
    const { cost, output = 0, priority, key } = this.#terms;
    client.addon.submit(client.fd, flags, cost, output, PRIORITIES.indexOf(priority),
      this.#deadlineNs, this.#sinceNs, key);
    const outcome = outcomeAt(client.addon, 0);

    if (!outcome.result) {
      this.#id = outcome.id;
      client.submitted.set(outcome.id, this);
      // A free turn is used at once, not after a round of the loop.
      client.collect();
      if (this.#room ?? (this.#waitsForRoom && !this.#outcome)) this.#enterRoom().tookPlace();
    } else if (outcome.result === -EBUSY && client.collect()) {
      // A request that has ended counts against the file until its completion is read.
      this.#submit(flags);
    } else if ((outcome.result === -EBUSY && this.#waitsForRoom) || this.#onlyTried(outcome)) {
      this.#sleep(this.#enterRoom().queueRefused(this.#lack(outcome), outcome.retryNs / 1e6));
    } else {
      throw this.#noTurn(outcome);
    }
  }

  /** Whether the request found no free turn, while it had no claim to a place. */
  #onlyTried({ result }: Outcome): boolean {
    return result === -EAGAIN && this.#waitsForRoom;
  }

  /** What a refusal was for. The module has one flag for a key and for the table. */
  #lack({ flags }: Outcome): Lack | undefined {
    if (this.#client.keyBy !== KEY_BY_REQUEST) return undefined;
    if (!(flags & OUTCOME_KEY_FULL)) return "bucket";
    return this.#client.keyInfo(this.#terms.key) ? "key" : "table of keys";
  }

  /** A refusal whose hint is certain is not for lack of credit, so it costs no snapshot. */
  #noTurn(outcome: Outcome): Error {
    const { addon, fd, name } = this.#client;
    const mayLackCredit = outcome.result === -ETIMEDOUT || outcome.flags & OUTCOME_UNKNOWN;
    return noTurn(name, outcome, Boolean(mayLackCredit && addon.info(fd).lacksAgent));
  }

  #mayKeep({ turnNs, freshNs }: Outcome): boolean {
    if (!freshNs) return true;
    const nowNs = this.#client.addon.now();
    if (nowNs - turnNs <= freshNs) return true;
    // Of the turns that went stale together only one is kept, or they would start together.
    if (this.#givenBack < GIVE_BACKS || turnNs <= this.#client.keptStaleNs) return false;
    this.#client.keptStaleNs = nowNs;
    return true;
  }

  #enterRoom(): RoomWaiter {
    return (this.#room ??= new RoomWaiter(this.#client.room, this.#terms, this.#tag, () => {
      // Requests that fail wake the next in turn, which must not deepen the stack.
      queueMicrotask(() => {
        if (!this.#id) this.ask();
      });
    }));
  }

  #msLeft(): number {
    if (!this.#deadlineNs) return Infinity;
    return Math.max(this.#deadlineNs - this.#client.addon.now(), 0) / 1e6;
  }

  #sleep(longest: number): void {
    const ms = Math.min(longest, this.#msLeft());
    if (ms === Infinity) return;
    this.#timer = setTimeout(() => {
      this.ask();
    }, Math.min(Math.ceil(ms), TIMER_MAX));
  }

  #giveBack(): void {
    const client = this.#client;
    if (!this.#id) return;
    client.addon.giveBack(client.fd, this.#id);
    if (client.submitted.delete(this.#id)) client.collect();
    this.#id = 0;
  }

  #settle(): void {
    this.#settled = true;
    // They lead to the Turn, which could then never be found to have been dropped.
    this.#resolve = this.#reject = ignore;
    if (this.#timer) clearTimeout(this.#timer);
    this.#room?.leave();
    if (this.#terms.signal) stopListening(this.#terms.signal, this);
  }
}
