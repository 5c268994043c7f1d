// SPDX-License-Identifier: MIT
// A queue in which requests wait for room in the kernel's line. Times are milliseconds.
//
// The kernel does not say when there is room, and if every request retried on its hint they would
// spin. So they sleep here, in the order of the kernel's line. A request that has its turn or gives
// up wakes two others: one to take its place, and one to find out whether there is more room. To
// notice room that other clients make, the first request, called the poller, retries on a timer.
//
// No request sleeps for ever, because it sleeps without a timer only while there is one ahead of
// it that has yet to leave.

// The poller backs off while the kernel's hints prove too short, as they do behind a lease.
// It cuts a long hint short, since others may leave or a hold be lifted.
const PAUSE_MIN = 1;
const BACKOFF_MAX = 100;
const PAUSE_MAX = 1000;

/** A set of numbers in ascending order. */
class Tags {
  readonly list: number[] = [];

  countBelow(tag: number): number {
    let [low, high] = [0, this.list.length];
    while (low < high) {
      const middle = (low + high) >>> 1;
      if (this.list[middle] < tag) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  add(tag: number): void {
    const index = this.countBelow(tag);
    if (this.list[index] !== tag) this.list.splice(index, 0, tag);
  }

  delete(tag: number): void {
    const index = this.countBelow(tag);
    if (this.list[index] === tag) this.list.splice(index, 1);
  }
}

/** Keeps the order of the requests by tag, lowest first. The callers do the sleeping. */
export class RoomQueue {
  /** The requests that are in the kernel's line, or on their way to it. */
  readonly placed = new Tags();
  /** Those that wait here, and that includes the woken until they run. */
  readonly waiting = new Tags();
  readonly #asleep = new Tags();
  readonly #wakers = new Map<number, () => void>();
  #poller: number | undefined;
  #backoff = PAUSE_MIN;

  sleep(tag: number, waker: () => void): void {
    this.placed.delete(tag);
    this.waiting.add(tag);
    this.#asleep.add(tag);
    this.#wakers.set(tag, waker);
  }

  /** Queues a request that found no room, and returns its longest sleep. */
  queueRefused(tag: number, waker: () => void, hint: number): number {
    this.sleep(tag, waker);
    if (this.#poller !== undefined && this.#poller < tag) return Infinity;
    this.#backoff = this.#poller === undefined ? PAUSE_MIN : Math.min(2 * this.#backoff, BACKOFF_MAX);
    this.#poller = tag;
    return Math.min(Math.max(hint, this.#backoff), PAUSE_MAX);
  }

  stopSleeping(tag: number): void {
    this.waiting.delete(tag);
    this.#asleep.delete(tag);
    this.#wakers.delete(tag);
  }

  /** Removes the request, and wakes the next two. */
  leave(tag: number): void {
    this.placed.delete(tag);
    this.stopSleeping(tag);
    if (this.#poller === tag) this.#poller = undefined;
    for (const sleeper of this.#asleep.list.splice(0, 2)) this.#wakers.get(sleeper)?.();
  }
}
