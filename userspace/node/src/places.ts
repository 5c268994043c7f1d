// SPDX-License-Identifier: MIT
// How many places in the kernel's line a backlog may take, so that others find room.

import { CLIENT_MAX, KEY_BY_REQUEST } from "./addon.js";
import type { Client } from "./client.js";
import type { Terms } from "./values.js";

/** Halves the places that others leave free. One place is needed to keep the bucket busy. */
function halfOfFree(capacity: number, waiting: number, own: number): number {
  const others = Math.max(waiting - own, 0);
  return Math.max(Math.floor((capacity - others) / 2), 1);
}

/**
 * Returns how many places the requests of one key may have. Zero allows only a free turn.
 * The backlog has `own` places already, of which `ahead` are this key's.
 */
export function mostPlaces(client: Client, terms: Terms, ahead: number, own: number): number {
  if (!own) return 1;
  const { capacity, reserve, waiting, keyCapacity, perClient } = client.info();
  const open = terms.priority === "high" ? capacity : Math.floor(capacity * (100 - reserve) / 100);
  const most = halfOfFree(open, waiting, own);
  if (!client.keyBy) return most;
  // Only the kernel knows which key is ours, so anybody who waits may be in it.
  if (client.keyBy !== KEY_BY_REQUEST) return Math.min(most, halfOfFree(keyCapacity, waiting, own));

  if (own >= most) return 0;
  // Half is kept for the first request of each key, so that blocked keys crowd out no free one.
  if (!ahead || 2 * own >= Math.min(most, perClient || most, CLIENT_MAX)) return 1;
  const key = client.keyInfo(terms.key);
  return halfOfFree(key?.capacity ?? keyCapacity, key?.waiting ?? 0, ahead);
}
