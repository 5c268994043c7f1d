// SPDX-License-Identifier: GPL-2.0
/* The waiters of one key, and their order. */
#include "key.h"

static_assert(LEAKY_CAPACITY_MAX < U16_MAX && LEAKY_KEY_MAX <= U8_MAX);

static bool order_before(struct leaky_order a, struct leaky_order b)
{
	if (a.rank != b.rank)
		return a.rank < b.rank;
	return a.since != b.since ? a.since < b.since : a.seq < b.seq;
}

static bool goes_before(struct rb_node *a, const struct rb_node *b)
{
	return order_before(leaky_order_of(leaky_arrival_at(a)),
			    leaky_order_of(leaky_arrival_at(b)));
}

/* Returns the first waiter of the key that comes after @order, or NULL. */
struct leaky_waiter *leaky_key_after(const struct leaky_key *key, const struct leaky_order *order)
{
	const struct rb_node *node = key->waiters.rb_node, *after = NULL;

	while (node) {
		if (order_before(*order, leaky_order_of(leaky_arrival_at(node)))) {
			after = node;
			node = node->rb_left;
		} else {
			node = node->rb_right;
		}
	}
	return leaky_arrival_at(after);
}

/* Follow either of these two with leaky_keys_place(). */
void leaky_key_add(struct leaky_key *key, struct leaky_waiter *w)
{
	rb_add(&w->by_arrival, &key->waiters, goes_before);
	key->waiting[w->priority]++;
	key->waiting_cost += w->cost;
}

void leaky_key_remove(struct leaky_key *key, struct leaky_waiter *w)
{
	rb_erase(&w->by_arrival, &key->waiters);
	key->waiting[w->priority]--;
	key->waiting_cost -= w->cost;
}

/*
 * Returns what a request would wait behind within the key. For one that returns,
 * @since is its first arrival. The result may be too small, but it is empty only
 * if nobody is ahead.
 */
struct leaky_load leaky_key_ahead(const struct leaky_key *key, enum leaky_priority priority,
				  u64 since)
{
	const struct leaky_waiter *head = leaky_key_head(key);
	u32 count = 0;
	int other;

	if (!head)
		return (struct leaky_load){};

	for (other = 0; other < LEAKY_PRIORITIES; other++)
		if (leaky_rank(other) < leaky_rank(priority) || (other == priority && !since))
			count += key->waiting[other];
	if (since && head->priority == priority && head->since <= since)
		count = 1;

	if (count == leaky_key_depth(key))
		return (struct leaky_load){ key->waiting_cost, count };
	return (struct leaky_load){ count ? head->cost + (count - 1ULL) : 0, count };
}
