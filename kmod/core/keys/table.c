// SPDX-License-Identifier: GPL-2.0
/*
 * Finding, adding and forgetting keys. A key is forgotten only when another needs
 * its room and it is as good as new, so no debt is ever lost and no timer is needed.
 */
#include <linux/err.h>
#include <linux/random.h>
#include <linux/sched.h>
#include <linux/slab.h>

#include "shared.h"

static bool rests_before(const struct leaky_key *first, const struct leaky_key *second)
{
	if (first->version != second->version)
		return first->version < second->version;
	return first->moment < second->moment;
}

static struct leaky_key *first_idle(struct leaky_keys *keys)
{
	struct leaky_key *key = rb_entry_safe(rb_first_cached(&keys->idle), struct leaky_key, node);
	struct leaky_key *recent = list_first_entry_or_null(&keys->recent, struct leaky_key, link);

	return !key || (recent && rests_before(recent, key)) ? recent : key;
}

/* The rules are still to be set. */
struct leaky_keys *leaky_keys_alloc(void)
{
	struct leaky_keys *keys = kzalloc(sizeof(*keys), GFP_KERNEL_ACCOUNT);

	if (keys) {
		keys->seed = get_random_u32();
		INIT_LIST_HEAD(&keys->owns);
		INIT_LIST_HEAD(&keys->shared.news);
		INIT_LIST_HEAD(&keys->shared.reported);
		INIT_LIST_HEAD(&keys->shared.lapsed);
		INIT_LIST_HEAD(&keys->recent);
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
	leaky_own_free(leaky_own_of(key));
	leaky_pace_free(key->limiter.pace);
	kfree(key->limiter.follow);
	kfree(key);
}

/* This may take long, and may sleep. */
void leaky_keys_free(struct leaky_keys *keys)
{
	struct leaky_key *key, *next;
	u32 tree;

	if (!keys)
		return;

	for (tree = 0; tree < LEAKY_NAME_TREES; tree++) {
		rbtree_postorder_for_each_entry_safe(key, next, &keys->by_name[tree], by_name) {
			key_free(key);
			cond_resched();
		}
	}
	leaky_rules_put(keys->rules);
	kfree(keys);
}

void leaky_new_key_free(struct leaky_new_key *new)
{
	if (likely(!new->key && !new->pace && !new->follow))
		return;

	kfree(new->key);
	kfree(new->pace);
	kfree(new->follow);
}

/* Allocates what the last leaky_keys_get() lacked, if anything, for a name of @len bytes. */
int leaky_new_key_alloc(struct leaky_new_key *new, u32 len, gfp_t gfp)
{
	if (new->follow_wanted) {
		new->follow_wanted = false;
		new->follow = kzalloc(sizeof(*new->follow), gfp | __GFP_ACCOUNT);
		if (!new->follow)
			return -ENOMEM;
	}
	if (!new->wanted)
		return 0;

	kfree(new->key);
	kfree(new->pace);
	new->wanted = false;
	new->key = kzalloc(offsetof(struct leaky_key, name) + max(len, 8U), gfp | __GFP_ACCOUNT);
	new->pace = leaky_pace_alloc_blank(new->usage_size, gfp);
	return new->key && new->pace ? 0 : -ENOMEM;
}

/* Returns the first key after @name, or the very first if that is NULL. */
static struct leaky_key *key_after(const struct leaky_keys *keys, const struct leaky_key_name *name)
{
	u32 hash = name ? leaky_key_hash(keys, *name) : 0, tree = leaky_name_tree(hash);
	const struct rb_node *node = keys->by_name[tree].rb_node, *after = NULL;

	while (node) {
		if (!name || leaky_key_cmp(*name, hash, leaky_named_key(node)) < 0) {
			after = node;
			node = node->rb_left;
		} else {
			node = node->rb_right;
		}
	}
	if (after)
		return leaky_named_key(after);

	while (++tree < LEAKY_NAME_TREES)
		if (!RB_EMPTY_ROOT(&keys->by_name[tree]))
			return leaky_named_key(rb_first(&keys->by_name[tree]));
	return NULL;
}

static bool name_before(struct rb_node *a, const struct rb_node *b)
{
	const struct leaky_key *key = leaky_named_key(a);
	struct leaky_key_name name = { key->name, key->len };

	return leaky_key_cmp(name, key->hash, leaky_named_key(b)) < 0;
}

static bool idle_before(struct rb_node *a, const struct rb_node *b)
{
	return rests_before(rb_entry(a, struct leaky_key, node),
			    rb_entry(b, struct leaky_key, node));
}

/* Returns the moment from which a key with no waiters may be forgotten. */
static u64 key_rested(const struct leaky_key *key)
{
	if (leaky_own_of(key) || unlikely(leaky_key_has_news(key)))
		return LEAKY_NEVER;
	return leaky_limiter_rested(&key->limiter);
}

static struct leaky_fair *fair_of(struct leaky_keys *keys, const struct leaky_key *key)
{
	return unlikely(key->needy) ? &keys->shared.needy : &keys->fair;
}

static void unplace(struct leaky_keys *keys, struct leaky_key *key)
{
	if (key->queued) {
		leaky_fair_remove(fair_of(keys, key), key);
		key->needy = false;
	} else if (key->recent) {
		list_del(&key->link);
		key->recent = false;
	} else {
		rb_erase_cached(&key->node, &keys->idle);
	}
}

static void add_idle(struct leaky_keys *keys, struct leaky_key *key)
{
	struct leaky_key *last = list_last_entry(&keys->recent, struct leaky_key, link);

	if (key->moment == LEAKY_NEVER) {
		rb_add_cached(&key->node, &keys->idle, idle_before);
	} else if (list_empty(&keys->recent) || !rests_before(key, last)) {
		list_add_tail(&key->link, &keys->recent);
		key->recent = true;
	} else {
		/* The last key leaves the list too, or one large debt would keep others off it. */
		unplace(keys, last);
		rb_add_cached(&last->node, &keys->idle, idle_before);
		rb_add_cached(&key->node, &keys->idle, idle_before);
	}
}

/*
 * Puts a key where it now belongs. Call this after changing a key, and before placing
 * another. @now may be in the past, which can only make the key seem due too early.
 */
void leaky_keys_place(struct leaky_keys *keys, struct leaky_key *key, u64 now)
{
	const struct leaky_waiter *head = leaky_key_head(key);

	unplace(keys, key);
	key->queued = !!head;
	if (head) {
		key->moment = leaky_limiter_due(&key->limiter, leaky_need_of(head), now);
		if (unlikely(leaky_credit_of(key)))
			leaky_key_check_need(keys, key);
		leaky_fair_add(fair_of(keys, key), key);
	} else {
		key->moment = key_rested(key);
		add_idle(keys, key);
	}
}

static bool own_rules_last(const struct leaky_rules *rules)
{
	return rules->own && leaky_rules_last(rules);
}

/* Gives a key an unused @pace in place of its own, whose usage carries over as of @now. */
void leaky_keys_replace_pace(struct leaky_keys *keys, struct leaky_key *key,
			     struct leaky_pace *pace, u64 now)
{
	keys->lasting_owns -= own_rules_last(leaky_rules_of(&key->limiter));
	keys->lasting_owns += own_rules_last(pace->rules);
	pace = leaky_limiter_change(&key->limiter, pace, now);
	leaky_key_credit_move(key, pace);
	leaky_pace_free(pace);
	/* Other hosts must count its leases against the new limits, as this one does. */
	if (key->limiter.active && leaky_key_needs_credit(keys, key))
		leaky_key_note_news(keys, key);
}

/* Moves a key to the rules of the last change, in memory that the change has made ready. */
static void follow_change(struct leaky_keys *keys, struct leaky_key *key)
{
	struct leaky_own *own = leaky_own_of(key);
	struct leaky_pace *pace = own ? own->next : keys->blanks;

	if (own) {
		own->next = NULL;
	} else {
		keys->blanks = pace->next_blank;
		leaky_pace_init(pace, keys->rules);
	}

	leaky_keys_replace_pace(keys, key, pace, keys->changed_at);
	if (keys->shared.new_record)
		leaky_key_credit_restart(keys, key, keys->changed_at);
}

/* Applies the resets and the change that the key has missed, if any. */
void leaky_keys_update(struct leaky_keys *keys, struct leaky_key *key, u64 now)
{
	if (key->version == keys->version)
		return;

	if (key->version < keys->change_version)
		follow_change(keys, key);
	if (key->version < keys->reset_version) {
		leaky_limiter_reset(&key->limiter);
		leaky_pace_skip_moments(key->limiter.pace, keys->latest_time);
		if (leaky_credit_of(key))
			leaky_credit_of(key)->none_until = 0;
	}
	key->version = keys->version;
	leaky_keys_place(keys, key, now);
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

/* Brings the last change to one more idle key. Returns false if it has reached them all. */
bool leaky_keys_sweep(struct leaky_keys *keys, u64 now)
{
	struct leaky_key *key = first_idle(keys);

	if (!key || key->version >= keys->change_version)
		return false;

	leaky_keys_update(keys, key, now);
	return true;
}

/*
 * Returns 0 if the first idle key can be forgotten, and -EBUSY if no key can. Only after
 * a reset or during a change may it take further calls to tell, which -EAGAIN asks for.
 */
static int find_room(struct leaky_keys *keys, u64 now)
{
	struct leaky_key *key = first_idle(keys);

	if (key && key->version != keys->version) {
		/* If it has missed only a reset, that has forgiven all that it used. */
		if (key->version >= keys->change_version && key_rested(key) != LEAKY_NEVER)
			return 0;
		leaky_keys_update(keys, key, now);
		return -EAGAIN;
	}
	return key && key->moment <= now ? 0 : -EBUSY;
}

static void forget_first_idle(struct leaky_keys *keys)
{
	struct leaky_key *key = first_idle(keys);

	rb_erase(&key->by_name, &keys->by_name[leaky_name_tree(key->hash)]);
	unplace(keys, key);
	key_free(key);
	WRITE_ONCE(keys->count, keys->count - 1);
}

static struct leaky_key *add_key(struct leaky_keys *keys, struct leaky_key_name name,
				 struct leaky_new_key *new, u64 now)
{
	struct leaky_key *key = new->key;

	key->limiter.pace = new->pace;
	new->key = NULL;
	new->pace = NULL;
	leaky_pace_init(key->limiter.pace, keys->rules);
	leaky_pace_skip_moments(key->limiter.pace, keys->latest_time);
	leaky_key_credit_init(key);
	key->version = keys->version;
	key->hash = leaky_key_hash(keys, name);
	key->len = name.len;
	memcpy(key->name, name.bytes, name.len);

	rb_add(&key->by_name, &keys->by_name[leaky_name_tree(key->hash)], name_before);
	rb_add_cached(&key->node, &keys->idle, idle_before);
	WRITE_ONCE(keys->count, keys->count + 1);
	return key;
}

/* Returns @key once it has a follow state, if it needs one. */
static struct leaky_key *with_follow(struct leaky_key *key, struct leaky_new_key *new, u64 now)
{
	if (key->limiter.follow || !(new->follows || leaky_rules_of(&key->limiter)->follow))
		return key;

	new->follow_wanted = !new->follow;
	if (!new->follow)
		return ERR_PTR(-EAGAIN);
	leaky_follow_attach(&key->limiter, new->follow, now);
	new->follow = NULL;
	return key;
}

/*
 * Returns the key, up to date, and adds it if it is new. Returns -EBUSY if there is
 * no room for it. On -EAGAIN, drop the lock, call leaky_new_key_alloc() and try
 * again. That keeps allocations out of the lock, and bounds the time under it.
 */
struct leaky_key *leaky_keys_get(struct leaky_keys *keys, struct leaky_key_name name,
				 struct leaky_new_key *new, u64 now)
{
	struct leaky_key *key = leaky_keys_find(keys, name);
	int i, err;

	if (key) {
		leaky_keys_update(keys, key, now);
		return with_follow(key, new, now);
	}

	err = keys->count < keys->max ? 0 : find_room(keys, now);
	if (err)
		return ERR_PTR(err);
	if (!new->key || new->usage_size != keys->rules->usage_size) {
		new->usage_size = keys->rules->usage_size;
		new->wanted = true;
		new->follow_wanted = !new->follow && (new->follows || keys->rules->follow);
		return ERR_PTR(-EAGAIN);
	}

	/* A table whose max_keys was lowered shrinks by one key for each that is added. */
	for (i = 0; i < 2 && keys->count >= keys->max && !find_room(keys, now); i++)
		forget_first_idle(keys);
	return with_follow(add_key(keys, name, new, now), new, now);
}

/* Returns a lower bound on when one of the keys that are idle now can be forgotten. */
u64 leaky_keys_next_room(struct leaky_keys *keys)
{
	const struct leaky_key *key = first_idle(keys);

	if (!key)
		return LEAKY_NEVER;
	return key->version == keys->version ? key->moment : 0;
}
