// SPDX-License-Identifier: GPL-2.0
/*
 * Finding, adding and forgetting keys. A key is forgotten only when another needs
 * its room and it is as good as new, so no debt is ever lost and no timer is needed.
 */
#include <linux/err.h>
#include <linux/random.h>
#include <linux/sched.h>
#include <linux/slab.h>

#include "keys.h"

static struct leaky_key *first_idle(const struct leaky_keys *keys)
{
	return rb_entry_safe(rb_first_cached(&keys->idle), struct leaky_key, node);
}

/* The rules are still to be set. */
struct leaky_keys *leaky_keys_alloc(void)
{
	struct leaky_keys *keys = kzalloc(sizeof(*keys), GFP_KERNEL_ACCOUNT);

	if (keys) {
		keys->seed = get_random_u32();
		INIT_LIST_HEAD(&keys->owns);
	}
	return keys;
}

void leaky_own_free(struct leaky_own *own)
{
	if (own)
		leaky_calendars_put(own->calendars);
	kfree(own);
}

static void key_free(struct leaky_key *key)
{
	leaky_own_free(key->pace->rules->own);
	leaky_pace_free(key->pace);
	kfree(key);
}

/* This may take long, and may sleep. */
void leaky_keys_free(struct leaky_keys *keys)
{
	struct leaky_key *key, *next;

	if (!keys)
		return;

	rbtree_postorder_for_each_entry_safe(key, next, &keys->by_name, by_name) {
		key_free(key);
		cond_resched();
	}
	leaky_rules_put(keys->rules);
	kfree(keys);
}

void leaky_new_key_free(struct leaky_new_key *new)
{
	kfree(new->key);
	kfree(new->pace);
}

/* Allocates what the last leaky_keys_get() lacked, if anything, for a name of @len bytes. */
int leaky_new_key_alloc(struct leaky_new_key *new, u32 len, gfp_t gfp)
{
	if (!new->wanted)
		return 0;

	leaky_new_key_free(new);
	new->wanted = false;
	new->key = kzalloc(offsetof(struct leaky_key, name) + max(len, 8U), gfp | __GFP_ACCOUNT);
	new->pace = leaky_pace_alloc_blank(new->usage_size, gfp);
	return new->key && new->pace ? 0 : -ENOMEM;
}

/* Returns the first key after @name, or the very first if that is NULL. */
static struct leaky_key *key_after(const struct leaky_keys *keys, const struct leaky_key_name *name)
{
	const struct rb_node *node = keys->by_name.rb_node, *after = NULL;
	u32 hash = name ? leaky_key_hash(keys, *name) : 0;

	while (node) {
		if (!name || leaky_key_cmp(*name, hash, leaky_named_key(node)) < 0) {
			after = node;
			node = node->rb_left;
		} else {
			node = node->rb_right;
		}
	}
	return leaky_named_key(after);
}

static bool name_before(struct rb_node *a, const struct rb_node *b)
{
	const struct leaky_key *key = leaky_named_key(a);
	struct leaky_key_name name = { key->name, key->len };

	return leaky_key_cmp(name, key->hash, leaky_named_key(b)) < 0;
}

static bool idle_before(struct rb_node *a, const struct rb_node *b)
{
	const struct leaky_key *first = rb_entry(a, struct leaky_key, node);
	const struct leaky_key *second = rb_entry(b, struct leaky_key, node);

	if (first->version != second->version)
		return first->version < second->version;
	return first->moment < second->moment;
}

/*
 * Puts a key where it now belongs. Call this after changing it, and before another
 * key is placed. The short path alone need not: it only makes an idle key less
 * rested, which is noticed before the key is forgotten.
 */
void leaky_keys_place(struct leaky_keys *keys, struct leaky_key *key)
{
	const struct leaky_waiter *head = leaky_key_head(key);

	if (key->queued)
		leaky_fair_remove(&keys->fair, key);
	else
		rb_erase_cached(&key->node, &keys->idle);

	key->queued = head;
	if (head) {
		key->moment = leaky_key_due(key, leaky_need_of(head));
		leaky_fair_add(&keys->fair, key);
	} else {
		key->moment = leaky_key_rested(key);
		rb_add_cached(&key->node, &keys->idle, idle_before);
	}
}

/* Moves a key to the rules of the last change, in memory that the change has made ready. */
static void follow_change(struct leaky_keys *keys, struct leaky_key *key)
{
	struct leaky_own *own = key->pace->rules->own;
	struct leaky_pace *pace = own ? own->next : keys->blanks;

	if (own) {
		own->next = NULL;
	} else {
		keys->blanks = pace->next_blank;
		leaky_pace_init(pace, keys->rules);
	}

	leaky_pace_inherit(pace, key->pace, keys->changed_at);
	leaky_pace_free(key->pace);
	key->pace = pace;
	key->held_until = min(key->held_until, keys->changed_at + pace->rules->max_stall);
}

/* Applies the resets and the change that the key has missed, if any. */
void leaky_keys_update(struct leaky_keys *keys, struct leaky_key *key, u64 now)
{
	if (key->version == keys->version)
		return;

	if (key->version < keys->change_version)
		follow_change(keys, key);
	if (key->version < keys->reset_version) {
		leaky_pace_reset(key->pace);
		leaky_pace_skip_moments(key->pace, keys->latest_time);
		key->held_until = 0;
	}
	key->version = keys->version;
	key->unblocked = now;
	leaky_keys_place(keys, key);
}

/* Returns the key that a listing asks for with its @flags, up to date. @keys may be NULL. */
struct leaky_key *leaky_keys_select(struct leaky_keys *keys, u32 flags, struct leaky_key_name name,
				    u64 now)
{
	struct leaky_key *key;

	if (!keys || name.len > LEAKY_KEY_MAX)
		return ERR_PTR(-EINVAL);
	if (flags == LEAKY_KEY_FIRST || flags == LEAKY_KEY_NEXT)
		key = key_after(keys, flags == LEAKY_KEY_NEXT ? &name : NULL);
	else if (!flags)
		key = leaky_keys_find(keys, name);
	else
		return ERR_PTR(-EINVAL);
	if (!key)
		return ERR_PTR(-ENOENT);

	leaky_keys_update(keys, key, now);
	return key;
}

/* Updates one idle key that has missed the last change. Returns false if there is none. */
bool leaky_keys_sweep(struct leaky_keys *keys, u64 now)
{
	struct leaky_key *key = first_idle(keys);

	if (!key || key->version >= keys->change_version)
		return false;

	leaky_keys_update(keys, key, now);
	return true;
}

/* Examines one key. Returns 0 if there is room now, and -EAGAIN if another call may make some. */
static int make_room(struct leaky_keys *keys, u64 now)
{
	struct leaky_key *key = first_idle(keys);

	if (keys->count < keys->max)
		return 0;
	if (!key || (key->version == keys->version && key->moment > now))
		return -EBUSY;

	leaky_keys_update(keys, key, now);
	if (leaky_key_rested(key) > now) {
		leaky_keys_place(keys, key);
		return -EAGAIN;
	}

	rb_erase(&key->by_name, &keys->by_name);
	rb_erase_cached(&key->node, &keys->idle);
	key_free(key);
	WRITE_ONCE(keys->count, keys->count - 1);
	return keys->count < keys->max ? 0 : -EAGAIN;
}

static struct leaky_key *add_key(struct leaky_keys *keys, struct leaky_key_name name,
				 struct leaky_new_key *new, u64 now)
{
	struct leaky_key *key = new->key;

	key->pace = new->pace;
	*new = (struct leaky_new_key){};
	leaky_pace_init(key->pace, keys->rules);
	leaky_pace_skip_moments(key->pace, keys->latest_time);
	key->version = keys->version;
	key->unblocked = now;
	key->hash = leaky_key_hash(keys, name);
	key->len = name.len;
	memcpy(key->name, name.bytes, name.len);

	rb_add(&key->by_name, &keys->by_name, name_before);
	rb_add_cached(&key->node, &keys->idle, idle_before);
	WRITE_ONCE(keys->count, keys->count + 1);
	return key;
}

/*
 * Returns the key, up to date, and adds it if it is new. Returns -EBUSY if there is
 * no room for it. On -EAGAIN, drop the lock, call leaky_new_key_alloc() and try
 * again. That keeps both allocations and long searches for room out of the lock.
 */
struct leaky_key *leaky_keys_get(struct leaky_keys *keys, struct leaky_key_name name,
				 struct leaky_new_key *new, u64 now)
{
	struct leaky_key *key = leaky_keys_find(keys, name);
	int err;

	if (key) {
		leaky_keys_update(keys, key, now);
		return key;
	}

	err = make_room(keys, now);
	if (err)
		return ERR_PTR(err);
	if (new->key && new->usage_size == keys->rules->usage_size)
		return add_key(keys, name, new, now);

	new->usage_size = keys->rules->usage_size;
	new->wanted = true;
	return ERR_PTR(-EAGAIN);
}

/* Returns a lower bound on when one of the keys that are idle now can be forgotten. */
u64 leaky_keys_next_room(const struct leaky_keys *keys)
{
	const struct leaky_key *key = first_idle(keys);

	if (!key)
		return LEAKY_NEVER;
	return key->version == keys->version ? key->moment : 0;
}
