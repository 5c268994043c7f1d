/* SPDX-License-Identifier: GPL-2.0 */
#ifndef LEAKY_QUOTA_H
#define LEAKY_QUOTA_H

#include <uapi/linux/leaky.h>

/* Slots open more than a hundredth of a window apart, so these outlast one. */
#define LEAKY_QUOTA_SLOTS	128

/* Turns that came close together, and are forgotten together. */
struct leaky_quota_slot {
	u64 used;
	u64 latest;		/* the moment of its last charge */
	u64 first_turn;		/* turns of a lower number are in older slots */
};

/* A limit on the units in any window. */
struct leaky_quota {
	u64 amount;
	u64 window;
	u64 grain;		/* how long a slot stays open */
	u64 used;		/* in all the slots, expired or not */
	u64 opened;		/* when the newest slot was */
	u32 oldest, next;	/* the slots in use; free-running */
	struct leaky_quota_slot slots[LEAKY_QUOTA_SLOTS];
};

void leaky_quota_init(struct leaky_quota *quota, const struct leaky_limit *limit);
void leaky_quota_inherit(struct leaky_quota *quota, struct leaky_quota *old, u64 now);
void leaky_quota_reset(struct leaky_quota *quota);
u64 leaky_quota_due(const struct leaky_quota *quota, u64 units);
void leaky_quota_charge(struct leaky_quota *quota, u64 units, u64 turn, u64 plan, u64 now);
void leaky_quota_refund(struct leaky_quota *quota, u64 units, u64 turn);
u64 leaky_quota_used(const struct leaky_quota *quota, u64 now);
u64 leaky_quota_expect(const struct leaky_quota *quota, u64 units, u64 start);

#endif /* LEAKY_QUOTA_H */
