// SPDX-License-Identifier: MIT
// The queues in which the requests of one open file wait for room.
//
// Each key has a queue, so that a full key holds no other up. There may then be thousands of
// pollers. So those that lack the same thing also join a second queue, a crowd, in which only the
// first keeps its timer. The others retry less often the more of them there are. They do retry,
// since a turn that is free needs no room.

import { RoomQueue } from "./queue.js";
import type { Priority, Terms } from "./values.js";

/** What a request found no room in, at a bucket with keys. */
export type Lack = "bucket" | "key" | "table of keys";
/** What a request that wants a place may do: join the line, only try, or sleep until woken. */
export type Claim = "place" | "free turn" | "queued";

// The milliseconds between the retries of a whole crowd, leaving its first aside.
const CROWD_PAUSE = 10;
const RANK = 2 ** 50;
const FIRST_TAGS = { high: 0, normal: RANK, low: 2 * RANK };

let arrivals = 0;

/** Returns a number that names one request. A request with a lower number goes first. */
export function newTag(priority: Priority): number {
  return FIRST_TAGS[priority] + ++arrivals;
}

export class Room {
  /** A key's queue lasts only while it has users. */
  readonly keys = new Map<string, { queue: RoomQueue; users: number }>();
  readonly crowds = { "bucket": new RoomQueue(), "key": new RoomQueue(), "table of keys": new RoomQueue() };
  /** The crowd that lacks room in the bucket also knows the places of all keys together. */
  readonly allKeys: RoomQueue | undefined;

  /** `anyKey` says that the file's requests may have different keys. */
  constructor(anyKey: boolean) {
    this.allKeys = anyKey ? this.crowds.bucket : undefined;
  }

  get isEmpty(): boolean {
    return !this.keys.size;
  }
}

/** One request's places: in its key's queue, and in a crowd while it is that queue's poller. */
export class RoomWaiter {
  readonly #room: Room;
  readonly #key: string;
  readonly #priority: Priority;
  readonly #tag: number;
  readonly #waker: () => void;
  readonly #own: { queue: RoomQueue; users: number };
  #crowd: RoomQueue | undefined;
  #crowdTag = 0;

  constructor(room: Room, terms: Terms, tag: number, waker: () => void) {
    this.#room = room;
    this.#key = terms.key?.toString("latin1") ?? "";
    this.#priority = terms.priority;
    this.#tag = tag;
    this.#waker = waker;
    this.#own = room.keys.get(this.#key) ?? { queue: new RoomQueue(), users: 0 };
    this.#own.users++;
    room.keys.set(this.#key, this.#own);
  }

  /** `mostPlaces` is given the backlog's places: those ahead in this key, and all of them. */
  claimPlace(mostPlaces: (ahead: number, own: number) => number): Claim {
    const { queue } = this.#own;
    const { allKeys } = this.#room;
    allKeys?.placed.delete(this.#tag);
    if (!queue.waiting.countBelow(this.#tag)) {
      const ahead = queue.placed.countBelow(this.#tag);
      // Keys go in no order of age, so every other request of this priority counts.
      const own = allKeys?.placed.countBelow(FIRST_TAGS[this.#priority] + RANK) ?? ahead;
      const most = mostPlaces(ahead, own);
      if (ahead < Math.max(most, 1)) return most ? "place" : "free turn";
    }
    queue.sleep(this.#tag, this.#waker);
    this.#leaveCrowd();
    return "queued";
  }

  tookPlace(): void {
    this.#own.queue.placed.add(this.#tag);
    this.#room.allKeys?.placed.add(this.#tag);
    this.#leaveCrowd();
  }

  /** As RoomQueue's. There is no `lack` if all of the file's requests have the same key. */
  queueRefused(lack: Lack | undefined, hint: number): number {
    this.#room.allKeys?.placed.delete(this.#tag);
    const pause = this.#own.queue.queueRefused(this.#tag, this.#waker, hint);
    const crowd = lack && pause < Infinity ? this.#room.crowds[lack] : undefined;
    if (crowd !== this.#crowd) {
      this.#leaveCrowd();
      this.#crowd = crowd;
      // Its age counts from now, so that the keys get room in turn whatever their backlogs.
      this.#crowdTag = newTag(this.#priority);
    }
    if (!crowd) return pause;
    const inCrowd = crowd.queueRefused(this.#crowdTag, this.#waker, hint);
    return inCrowd < Infinity ? inCrowd : Math.max(pause, CROWD_PAUSE * crowd.waiting.list.length);
  }

  stopSleeping(): void {
    this.#own.queue.stopSleeping(this.#tag);
    this.#crowd?.stopSleeping(this.#crowdTag);
  }

  /** Other keys are woken first, so that this one does not keep the bucket's place. */
  leave(): void {
    this.#leaveCrowd();
    this.#room.allKeys?.leave(this.#tag);
    this.#own.queue.leave(this.#tag);
    if (!--this.#own.users) this.#room.keys.delete(this.#key);
  }

  #leaveCrowd(): void {
    this.#crowd?.leave(this.#crowdTag);
    this.#crowd = undefined;
  }
}
