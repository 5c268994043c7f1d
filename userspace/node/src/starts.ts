// SPDX-License-Identifier: MIT
// Requests that have their answers go on one at a time.
//
// A caller runs some steps after its promise is resolved. If several were resolved together, the
// first could block the loop, and the others would start on turns that were judged fresh long
// before. So each is judged only when the caller before it has run as far as it can.

export interface Answered {
  proceed(): void;
  /** The next in the queue. */
  next: Answered | undefined;
}

const resolved = Promise.resolve();
let first: Answered | undefined;
let last: Answered | undefined;

/** A tick that a microtask asks for comes after all other microtasks. */
function afterMicrotasks(): void {
  process.nextTick(startFirst);
}

function startFirst(): void {
  const request = first;
  if (!request) return;
  first = request.next;
  request.next = undefined;
  if (first) void resolved.then(afterMicrotasks);
  else last = undefined;
  request.proceed();
}

export function queueToProceed(request: Answered): void {
  if (last) {
    last.next = request;
  } else {
    first = request;
    void resolved.then(startFirst);
  }
  last = request;
}
