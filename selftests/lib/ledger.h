/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A record of turns, and an audit of it against the promises of rates, quotas, gaps and holds.
 * Any part of a bucket's turns must keep them, so the record need not be complete.
 */
#ifndef SELFTESTS_LEDGER_H
#define SELFTESTS_LEDGER_H

#include <linux/leaky.h>
#include <stdbool.h>
#include <stddef.h>

#include "../modules/leaky_torture.h"

/* A time in which a bucket was not reset and kept its limits. Or one in which it was held. */
struct era {
	__u64 bucket;
	__u64 from, to;
	struct leaky_settings settings;
	struct leaky_settings keys;
	__u64 max_lease;
	__u64 resets[LEAKY_LIMITS_MAX];	/* one moment of each limit's even calendar, or zero */
	bool held;
};

struct audit {
	size_t turns;			/* that fell in an era */
	size_t tight[LEAKY_GAP + 1];	/* by kind: those with less than a unit to spare */
	size_t key_turns;
	size_t holds;
	size_t broken;			/* each is described on stderr */
};

/* Children share the ledger, and may be killed while they write to it. */
void open_ledger(size_t max_turns, size_t max_eras);
void record_turn(struct turn turn);
/* An era with the settings of a snapshot, from its moment on. */
struct era era_of(const struct leaky_info *in);
void record_era(struct era era);
/* Adds to @audit, and empties the ledger. Nobody may be writing. */
void audit_ledger(struct audit *audit);

#endif
