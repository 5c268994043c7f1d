// SPDX-License-Identifier: GPL-2.0
/* One key by itself: the order of its waiters, and when its own limits allow them. */
#include "key.h"

static_assert(LEAKY_CAPACITY_MAX < U16_MAX && LEAKY_KEY_MAX <= U8_MAX);

static bool goes_before(struct rb_node *a, const struct rb_node *b)
{
	const struct leaky_waiter *first = rb_entry(a, struct leaky_waiter, since.node);
	const struct leaky_waiter *second = rb_entry(b, struct leaky_waiter, since.node);

	if (first->priority != second->priority)
		return leaky_rank(first->priority) < leaky_rank(second->priority);
	return leaky_older(first, second);
}

/* Follow either of these two with leaky_keys_place(). */
void leaky_key_add(struct leaky_key *key, struct leaky_waiter *w)
{
	rb_add(&w->since.node, &key->waiters, goes_before);
	key->waiting[w->priority]++;
	key->waiting_cost += w->cost;
}

void leaky_key_remove(struct leaky_key *key, struct leaky_waiter *w)
{
	rb_erase(&w->since.node, &key->waiters);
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
	if (since && head->priority == priority && leaky_since(head) <= since)
		count = 1;

	if (count == leaky_key_depth(key))
		return (struct leaky_load){ key->waiting_cost, count };
	return (struct leaky_load){ count ? head->cost + (count - 1ULL) : 0, count };
}

/* Returns when the key would allow a request that was first in it. */
u64 leaky_key_due(const struct leaky_key *key, struct leaky_need need)
{
	if (leaky_pace_busy(key->pace, key->active, need))
		return LEAKY_NEVER;
	return max(key->held_until, leaky_pace_due(key->pace, need));
}

/* Returns the moment since which the key has not blocked that request. */
u64 leaky_key_plan(const struct leaky_key *key, struct leaky_need need)
{
	return max3(key->unblocked, key->held_until, leaky_pace_plan(key->pace, need));
}

/* Returns the moment from which a key with no waiters is as good as a new one. */
u64 leaky_key_rested(const struct leaky_key *key)
{
	if (key->active || key->expired || key->pace->rules->own)
		return LEAKY_NEVER;
	return max(key->held_until, leaky_pace_rested(key->pace));
}
