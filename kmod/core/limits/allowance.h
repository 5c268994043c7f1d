/* SPDX-License-Identifier: GPL-2.0 */
#ifndef LEAKY_ALLOWANCE_H
#define LEAKY_ALLOWANCE_H

#include <uapi/linux/leaky.h>

#include "exact.h"

/* An allowance from a server, kept as a ceiling on the running total of a bucket or a key. */
struct leaky_allowance_state {
	/* The running total to count from. Growth past it comes off @left. */
	u64 from;
	u64 left, of;
	u64 given_at, ends_at;
	u64 steady_ns;		/* This is zero unless room comes back before the end. */
	u64 next_turn;		/* Turns from this number on came after the reply. */
	u64 turn_ns;		/* The moment of the turn that had the reply, or zero. */
	u32 unit;
	char name[LEAKY_ALLOWANCE_NAME_SIZE];
};

bool leaky_allowance_valid(const struct leaky_allowance *given);
void leaky_allowance_init(struct leaky_allowance_state *allowance,
			  const struct leaky_allowance *given, u64 longest, u64 now);
bool leaky_allowance_same(const struct leaky_allowance_state *a,
			  const struct leaky_allowance_state *b);
u64 leaky_allowance_room(const struct leaky_allowance_state *allowance, u64 total, u64 now);
u64 leaky_allowance_due(const struct leaky_allowance_state *allowance, u64 total, u64 units);
void leaky_allowance_info(const struct leaky_allowance_state *allowance,
			  struct leaky_allowance *info, u64 total, u64 now);

#endif /* LEAKY_ALLOWANCE_H */
