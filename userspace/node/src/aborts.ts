// SPDX-License-Identifier: MIT
// One listener for each AbortSignal. Node warns of a leak past ten, and adds each more slowly.

export interface Abortable {
  abort(reason: unknown): void;
}

const waiters = new WeakMap<AbortSignal, Set<Abortable>>();

function abortAll(this: AbortSignal): void {
  // The youngest goes first, so that no place that is given up becomes another's turn.
  for (const waiter of [...(waiters.get(this) ?? [])].reverse()) waiter.abort(this.reason);
}

export function listen(signal: AbortSignal, waiter: Abortable): void {
  waiters.set(signal, (waiters.get(signal) ?? new Set<Abortable>()).add(waiter));
  signal.addEventListener("abort", abortAll);
}

export function stopListening(signal: AbortSignal, waiter: Abortable): void {
  const all = waiters.get(signal);
  if (all?.delete(waiter) && !all.size) signal.removeEventListener("abort", abortAll);
}
