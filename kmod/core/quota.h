/* SPDX-License-Identifier: GPL-2.0 */
#ifndef LEAKY_QUOTA_H
#define LEAKY_QUOTA_H

#include <uapi/linux/leaky.h>

/* A limit on the units in any window. */
struct leaky_quota {
	u64 amount;
	u64 window;
	u64 grain;		/* A slot stays open for this long. */
	u32 slots;		/* This many outlast a window. It is a power of two. */
};

/* Turns that came close together, and are forgotten together. */
struct leaky_slot {
	u64 used;
	u64 latest;		/* The moment of its last charge. */
	u64 first_turn;		/* Turns with a lower number are in older slots. */
};

/* What one bucket or key has used of a quota. All zero means nothing. */
struct leaky_record {
	u64 used;		/* The sum of all the slots, whether they have expired or not. */
	u64 opened;		/* The time at which the newest slot was opened. */
	u32 oldest, next;	/* These bound the slots in use, and only ever count up. */
	struct leaky_slot slots[];
};

void leaky_quota_init(struct leaky_quota *quota, const struct leaky_limit *limit, u32 grains);
void leaky_quota_inherit(const struct leaky_quota *quota, struct leaky_record *record,
			 const struct leaky_quota *old, struct leaky_record *old_record, u64 now);
u64 leaky_quota_due(const struct leaky_quota *quota, const struct leaky_record *record, u64 units);
void leaky_quota_charge(const struct leaky_quota *quota, struct leaky_record *record, u64 units,
			u64 turn, u64 plan, u64 now);
void leaky_quota_refund(const struct leaky_quota *quota, struct leaky_record *record, u64 units,
			u64 turn);
u64 leaky_quota_used(const struct leaky_quota *quota, const struct leaky_record *record, u64 now);
u64 leaky_quota_expect(const struct leaky_quota *quota, const struct leaky_record *record,
		       u64 units, u64 start);

#endif /* LEAKY_QUOTA_H */
