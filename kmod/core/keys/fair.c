// SPDX-License-Identifier: GPL-2.0
/*
 * Which key is served next. This is start-time fair queueing.
 *
 * At each priority a key has a share, which grows by the cost of each of its
 * turns. Of the keys that their own limits allow, the one with the lowest share
 * is served. A key that was idle or blocked is first raised to the share being
 * served, so it saves nothing up. One that joins starts just past that share, so
 * even an endless supply of new keys moves it on and starves no other key.
 *
 * Shares would wrap after 2^64 of cost, which at worst upsets the order once.
 */
#include <linux/rbtree_augmented.h>

#include "table.h"

static struct leaky_key *key_at(const struct rb_node *node)
{
	return rb_entry(node, struct leaky_key, node);
}

static u64 earliest_below(const struct rb_node *node)
{
	return node ? key_at(node)->subtree_moment : LEAKY_NEVER;
}

/* Returns whether the key's subtree_moment was already right. */
static bool update_subtree(struct leaky_key *key, bool exit)
{
	u64 before = key->subtree_moment;

	key->subtree_moment = min3(key->moment, earliest_below(key->node.rb_left),
				   earliest_below(key->node.rb_right));
	return exit && key->subtree_moment == before;
}

RB_DECLARE_CALLBACKS(static, subtree_callbacks, struct leaky_key, node, subtree_moment,
		     update_subtree);

/* Whether @a goes before @b, if each is first within its key. */
bool leaky_fair_before(const struct leaky_waiter *a, const struct leaky_waiter *b)
{
	u64 share_a = a->key->share[a->priority], share_b = b->key->share[b->priority];

	if (a->priority != b->priority)
		return leaky_rank(a->priority) < leaky_rank(b->priority);
	return share_a != share_b ? share_a < share_b : leaky_older(a, b);
}

static void forget_choice(struct leaky_fair *fair)
{
	fair->head = NULL;
	fair->rechoose = 0;
}

/* The key has a waiter, and its moment is set. */
void leaky_fair_add(struct leaky_fair *fair, struct leaky_key *key)
{
	struct rb_node **link = &fair->keys.rb_node, *parent = NULL;
	const struct leaky_waiter *head = leaky_key_head(key);

	while (*link) {
		struct leaky_key *other = key_at(*link);

		parent = *link;
		other->subtree_moment = min(other->subtree_moment, key->moment);
		link = leaky_fair_before(head, leaky_key_head(other)) ? &parent->rb_left :
									 &parent->rb_right;
	}

	key->subtree_moment = key->moment;
	rb_link_node(&key->node, parent, link);
	rb_insert_augmented(&key->node, &fair->keys, &subtree_callbacks);
	fair->count++;
	forget_choice(fair);
}

void leaky_fair_remove(struct leaky_fair *fair, struct leaky_key *key)
{
	rb_erase_augmented(&key->node, &fair->keys, &subtree_callbacks);
	fair->count--;
	forget_choice(fair);
}

/* Returns the first waiter whose own key allows it at @now, or NULL. */
struct leaky_waiter *leaky_fair_head(struct leaky_fair *fair, u64 now)
{
	const struct rb_node *node = fair->keys.rb_node;

	if (now < fair->rechoose)
		return fair->head;

	fair->head = NULL;
	fair->rechoose = LEAKY_NEVER;
	while (node && !fair->head) {
		const struct leaky_key *key = key_at(node);
		u64 left = earliest_below(node->rb_left);

		if (left <= now) {
			node = node->rb_left;
		} else if (key->moment <= now) {
			fair->rechoose = min(fair->rechoose, left);
			fair->head = leaky_key_head(key);
		} else {
			fair->rechoose = min3(fair->rechoose, left, key->moment);
			node = node->rb_right;
		}
	}
	return fair->head;
}

/* Returns the first moment at which any key allows its first waiter. */
u64 leaky_fair_earliest(const struct leaky_fair *fair)
{
	return earliest_below(fair->keys.rb_node);
}

/* A new request has arrived. One that returns after a signal has not been idle, and skips this. */
void leaky_fair_join(struct leaky_fair *fair, const struct leaky_waiter *w)
{
	u64 *share = &w->key->share[w->priority];

	if (!w->key->waiting[w->priority])
		*share = max(*share, fair->served[w->priority] + 1);
}

/* Follow either of these two with leaky_keys_place(). */
void leaky_fair_charge(struct leaky_fair *fair, const struct leaky_waiter *w)
{
	u64 *share = &w->key->share[w->priority], *served = &fair->served[w->priority];

	*served = max(*served, *share);
	*share = *served + w->cost;
	fair->highest[w->priority] = max(fair->highest[w->priority], *share);
}

/* A lease has ended at its true cost. A refund does not go below the share being served. */
void leaky_fair_correct(struct leaky_fair *fair, const struct leaky_waiter *w, u32 true_cost)
{
	u64 *share = &w->key->share[w->priority], served = fair->served[w->priority];

	*share = max(max(*share, served) + true_cost, served + w->cost) - w->cost;
	fair->highest[w->priority] = max(fair->highest[w->priority], *share);
}
