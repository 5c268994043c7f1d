/* SPDX-License-Identifier: GPL-2.0 */
#ifndef LEAKY_FAIR_H
#define LEAKY_FAIR_H

#include "key.h"

/* The keys that have waiters, in the order in which they are to be served. It may start zeroed. */
struct leaky_fair {
	struct rb_root keys;
	u32 count;
	/*
	 * The waiter that was last chosen, or NULL. That choice stands until
	 * @rechoose, when a key that goes before it is no longer blocked. Any
	 * change to the tree clears both.
	 */
	struct leaky_waiter *head;
	u64 rechoose;
	/* For each priority, the share that the last key served had before that turn. */
	u64 served[LEAKY_PRIORITIES];
	/* For each priority, the highest share of any key. */
	u64 highest[LEAKY_PRIORITIES];
};

void leaky_fair_add(struct leaky_fair *fair, struct leaky_key *key);
void leaky_fair_remove(struct leaky_fair *fair, struct leaky_key *key);
struct leaky_waiter *leaky_fair_head(struct leaky_fair *fair, u64 now);
u64 leaky_fair_earliest(const struct leaky_fair *fair);
void leaky_fair_join(struct leaky_fair *fair, const struct leaky_waiter *w);
bool leaky_fair_before(const struct leaky_waiter *a, const struct leaky_waiter *b);
void leaky_fair_charge(struct leaky_fair *fair, const struct leaky_waiter *w);
void leaky_fair_correct(struct leaky_fair *fair, const struct leaky_waiter *w, u32 true_cost);

/* A turn that was free while nobody waited took nothing from anyone, so all keys are even. */
static inline void leaky_fair_even(struct leaky_fair *fair, enum leaky_priority priority)
{
	fair->served[priority] = fair->highest[priority];
}

#endif /* LEAKY_FAIR_H */
