/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A record of turns, and an audit of it against rates, quotas, gaps, holds and credit.
 * Any part of a bucket's turns must keep them, so the record need not be complete.
 */
#ifndef SELFTESTS_LEDGER_H
#define SELFTESTS_LEDGER_H

#include <linux/leaky.h>
#include <stdbool.h>
#include <stddef.h>

#include "../modules/leaky_torture.h"

/*
 * A time in which a bucket was not reset and kept its limits. Or one in which it was held, or
 * one in which it was shared and was given credit at most once.
 */
struct era {
	__u64 bucket;
	__u64 from, to;
	struct leaky_settings settings;
	struct leaky_settings keys;
	__u64 max_lease;
	__u64 resets[LEAKY_LIMITS_MAX];	/* one moment of each limit's even calendar, or zero */
	bool held, shared;
	bool keys_need_credit;
	struct leaky_units credit[KEYS_AUDITED + 1];	/* the bucket's, then each key's */
	__u64 credit_from, credit_to;	/* it was of no use outside these */
};

struct audit {
	size_t turns;			/* that fell in an era */
	size_t tight[LEAKY_GAP + 1];	/* by kind: those with less than a unit to spare */
	size_t key_turns, calendar_turns;
	size_t credit_turns, credits_spent;	/* the second counts those spent to the last unit */
	/* The output that turns stated, where their bucket's or their key's credit bounded it. */
	size_t credit_output, key_credit_output;
	size_t holds;
	size_t broken;			/* each is described on stderr */
};

/* Children share the ledger, and may be killed while they write to it. */
void open_ledger(size_t max_turns, size_t max_eras);
void record_turn(struct turn turn);
/* An era with the settings of a snapshot, from its moment on. */
struct era era_of(const struct leaky_info *in);
/* An era from a snapshot of a shared bucket that has no credit, as after a report. */
struct era creditless(const struct leaky_info *in);
/* The answer to that report, which is not given before @when. */
void add_credit(struct era *era, const struct leaky_credit *credit, __u64 when);
void record_era(struct era era);
/* Adds to @audit, and empties the ledger. Nobody may be writing. */
void audit_ledger(struct audit *audit);

#endif
