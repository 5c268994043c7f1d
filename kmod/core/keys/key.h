/* SPDX-License-Identifier: GPL-2.0 */
#ifndef LEAKY_KEY_H
#define LEAKY_KEY_H

#include "core/waiter.h"

/* The bytes of a key, wherever they are. Requests without a key all use the empty one. */
struct leaky_key_name {
	const void *bytes;
	u32 len;
};

/*
 * One key of a bucket: its limiter and its own short queue. It cannot be forgotten while a waiter,
 * a lease or a handler call points to it. With a name of up to 16 bytes it takes 192 bytes, and a
 * bucket may have millions, so think twice before adding to it.
 */
struct leaky_key {
	struct rb_node by_name;
	/*
	 * A key that is @queued is in the tree of fair.c, and @moment is when its
	 * own limits allow its first waiter. Any other may be forgotten at @moment.
	 * It is in the idle tree of table.h or, if it is @recent, on that list.
	 */
	union {
		struct rb_node node;
		struct list_head link;
	};
	u64 moment;
	u64 subtree_moment;		/* The earliest @moment at or below a queued key. */

	struct leaky_limiter limiter;
	/* Its fair share at each priority: the cost that it counts as having had. See fair.c. */
	u64 share[LEAKY_PRIORITIES];

	struct rb_root waiters;		/* They go by priority, and then by arrival. */
	u64 waiting_cost;
	/* The key is up to date if this equals leaky_keys.version. */
	u64 version;
	u32 restored;			/* A hash of the instance that it last had usage from. */
	u32 hash;
	u16 waiting[LEAKY_PRIORITIES];
	bool needy:1;			/* It is queued, but apart: it lacks its own credit. */
	bool queued:1, recent:1;
	u8 len;
	u8 name[];
};

/* Where a waiter stands within its key. All zero is before every waiter. */
struct leaky_order {
	int rank;
	u64 since, seq;
};

static inline struct leaky_order leaky_order_of(const struct leaky_waiter *w)
{
	return (struct leaky_order){ leaky_rank(w->priority), w->since, w->seq };
}

/* Returns the waiter whose turn is next within the key, or NULL. */
static inline struct leaky_waiter *leaky_key_head(const struct leaky_key *key)
{
	return leaky_arrival_at(rb_first(&key->waiters));
}

/* Returns the settings that the key has of its own, or NULL. */
static inline struct leaky_own *leaky_own_of(const struct leaky_key *key)
{
	return leaky_rules_of(&key->limiter)->own;
}

static inline u32 leaky_key_depth(const struct leaky_key *key)
{
	return key->waiting[LEAKY_PRIORITY_HIGH] + key->waiting[LEAKY_PRIORITY_NORMAL] +
	       key->waiting[LEAKY_PRIORITY_LOW];
}

struct leaky_waiter *leaky_key_after(const struct leaky_key *key, const struct leaky_order *order);
void leaky_key_add(struct leaky_key *key, struct leaky_waiter *w);
void leaky_key_remove(struct leaky_key *key, struct leaky_waiter *w);
struct leaky_load leaky_key_ahead(const struct leaky_key *key, enum leaky_priority priority,
				  u64 since);

#endif /* LEAKY_KEY_H */
