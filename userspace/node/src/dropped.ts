// SPDX-License-Identifier: MIT
// A Turn that is dropped would keep its lease for as long as the file is open. So it is ended when
// it is collected. Asking for that costs a fifth of a free turn, and most turns end soon. They are
// therefore kept here for a moment, and only those that are still open then are registered.

export interface Droppable {
  readonly ended: boolean;
  drop(): void;
}

const YOUNG_MAX = 256;
const YOUNG_MS = 1000;

const registry = new FinalizationRegistry<Droppable>((lease) => {
  if (!lease.ended) lease.drop();
});
const young: { turn: object; lease: Droppable }[] = [];
let timer: NodeJS.Timeout | undefined;

function registerYoung(): void {
  for (const { turn, lease } of young.splice(0)) {
    if (!lease.ended) registry.register(turn, lease);
  }
}

function onTimer(): void {
  timer = undefined;
  registerYoung();
}

/** The lease must not refer to the turn. */
export function endIfDropped(turn: object, lease: Droppable): void {
  if (young.length === YOUNG_MAX) registerYoung();
  young.push({ turn, lease });
  timer ??= setTimeout(onTimer, YOUNG_MS).unref();
}
