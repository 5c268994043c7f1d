/* SPDX-License-Identifier: GPL-2.0 */
#ifndef LEAKY_TABLE_H
#define LEAKY_TABLE_H

#include <linux/math.h>
#include <linux/sizes.h>
#include <linux/string.h>
#include <linux/stringhash.h>

#include "key.h"

/* These trees leave 512 bytes for the rest of struct leaky_keys in an allocation of 8 KiB. */
#define LEAKY_NAME_TREES	960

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

/*
 * What the keys of a shared bucket have in common. Each list links their credit, and no key
 * on one of them is forgotten. See shared.c.
 */
struct leaky_shared_keys {
	/* The keys whose first waiter lacks their own credit. Its shares are not used. */
	struct leaky_fair needy;
	struct list_head news;		/* These can be reported, in this order. */
	/* These are in the latest report: the answered ones from new to old, and then the rest. */
	struct list_head reported;
	struct list_head lapsed;	/* These were in an earlier one, and wait for a step. */
	u64 serial;			/* That of the latest report. */
	bool all_keys;			/* Even a key with no limits needs credit. */
	bool more_news;			/* The agent stopped taking news before the last. */
	bool missed_try;		/* A try needs credit that the answer will not bring. */
	bool new_record;		/* The last change named another record, or none. */
};

/*
 * The settings that one key has of its own. Its rules point here, and such a key
 * is never forgotten. Only changes write to this, so they read it without the lock.
 */
struct leaky_own {
	struct list_head link;
	struct leaky_settings settings;	/* Its mask names those that it has. */
	struct leaky_calendar_set *calendars;	/* These are for quotas among them. */
	struct leaky_pace *next;	/* The key moves to this after a change to all keys. */
};

/*
 * All the keys of a bucket.
 *
 * A reset, or a change to the keys' settings, touches no key. It only raises @version, and each key
 * is brought up to date when it is next looked at. A change then sweeps the keys until none has the
 * old rules, so at most two sets of common rules exist at once.
 */
struct leaky_keys {
	u32 seed;
	u32 count, max;

	u64 version;
	u64 reset_version;		/* The version that the last reset began. */
	u64 change_version;		/* The version that the last change began. */
	u64 changed_at;
	/* A calendar's moments up to this Unix time have passed, even if the clock was set back. */
	u64 latest_time;
	struct leaky_rules *rules;	/* These are for keys with no settings of their own. */
	/* During a change there is one of these for each key that has the old rules. */
	struct leaky_pace *blanks;
	struct list_head owns;
	/* The number of keys whose own limits remember for over a minute. */
	u32 lasting_owns;

	struct leaky_fair fair;
	struct leaky_shared_keys shared;
	/* The keys with no waiter. Those that are out of date come first, then the most rested. */
	struct rb_root_cached idle;
	/*
	 * These keys are idle too, and in the same order. The key that has just had a turn is
	 * usually the least rested of all, and appending it here is much quicker than sorting it
	 * into @idle. A key that can never be forgotten is not put here.
	 */
	struct list_head recent;

	/* Each slot of this hash table is a tree, so no choice of names makes it slow. */
	struct rb_root by_name[LEAKY_NAME_TREES];
};

static_assert(sizeof(struct leaky_keys) <= SZ_8K);

/* The memory for a new key or follow state, which is allocated without the lock. */
struct leaky_new_key {
	struct leaky_key *key;
	struct leaky_pace *pace;
	u32 usage_size;
	struct leaky_follow_state *follow;
	bool follows;			/* The caller needs the key to have a follow state. */
	bool wanted, follow_wanted;	/* The last leaky_keys_get() lacked that memory. */
};

/* fair.c */
void leaky_fair_add(struct leaky_fair *fair, struct leaky_key *key);
void leaky_fair_remove(struct leaky_fair *fair, struct leaky_key *key);
struct leaky_waiter *leaky_fair_head(struct leaky_fair *fair, u64 now);
u64 leaky_fair_earliest(const struct leaky_fair *fair);
void leaky_fair_join(struct leaky_fair *fair, const struct leaky_waiter *w);
bool leaky_fair_before(const struct leaky_waiter *a, const struct leaky_waiter *b);
void leaky_fair_charge(struct leaky_fair *fair, const struct leaky_waiter *w);
void leaky_fair_correct(struct leaky_fair *fair, const struct leaky_waiter *w, u32 true_cost);

/* Makes all shares equal after a turn that was free, since no other key was waiting for it. */
static inline void leaky_fair_even(struct leaky_fair *fair, enum leaky_priority priority)
{
	fair->served[priority] = fair->highest[priority];
}

/* table.c */
struct leaky_keys *leaky_keys_alloc(void);
void leaky_keys_free(struct leaky_keys *keys);
void leaky_own_free(struct leaky_own *own);
int leaky_new_key_alloc(struct leaky_new_key *new, u32 len, gfp_t gfp);
void leaky_new_key_free(struct leaky_new_key *new);

struct leaky_key *leaky_keys_get(struct leaky_keys *keys, struct leaky_key_name name,
				 struct leaky_new_key *new, u64 now);
struct leaky_key *leaky_keys_select(struct leaky_keys *keys, u32 flags, struct leaky_key_name name,
				    u64 now);
void leaky_keys_place(struct leaky_keys *keys, struct leaky_key *key, u64 now);
void leaky_keys_replace_pace(struct leaky_keys *keys, struct leaky_key *key,
			     struct leaky_pace *pace, u64 now);
void leaky_keys_update(struct leaky_keys *keys, struct leaky_key *key, u64 now);
bool leaky_keys_sweep(struct leaky_keys *keys, u64 now);
u64 leaky_keys_next_room(struct leaky_keys *keys);

static inline struct leaky_key *leaky_named_key(const struct rb_node *node)
{
	return rb_entry_safe(node, struct leaky_key, by_name);
}

static inline u32 leaky_key_hash(const struct leaky_keys *keys, struct leaky_key_name name)
{
	return full_name_hash((void *)(unsigned long)keys->seed, name.bytes, name.len);
}

/* The trees divide the hashes into ranges, so one after the other they have all keys in order. */
static inline u32 leaky_name_tree(u32 hash)
{
	return reciprocal_scale(hash, LEAKY_NAME_TREES);
}

/* The hash comes first only because it is the quickest to compare. */
static __always_inline int leaky_key_cmp(struct leaky_key_name name, u32 hash,
					 const struct leaky_key *key)
{
	if (likely(hash != key->hash))
		return hash < key->hash ? -1 : 1;
	return (int)name.len - key->len ?: memcmp(name.bytes, key->name, name.len);
}

/* Returns the key or NULL. It may be out of date. This is inline for the short path. */
static __always_inline struct leaky_key *leaky_keys_find(const struct leaky_keys *keys,
							 struct leaky_key_name name)
{
	u32 hash = leaky_key_hash(keys, name);
	const struct rb_node *node = keys->by_name[leaky_name_tree(hash)].rb_node;

	while (node) {
		int order = leaky_key_cmp(name, hash, leaky_named_key(node));

		if (!order)
			break;
		node = order < 0 ? node->rb_left : node->rb_right;
	}
	return leaky_named_key(node);
}

/* The short path calls this in place of leaky_keys_place(), for a key that has had a turn. */
static __always_inline void leaky_keys_note_pass(struct leaky_keys *keys, struct leaky_key *key)
{
	if (likely(key->recent)) {
		u64 moment = leaky_pace_rested(key->limiter.pace);

		if (list_last_entry(&keys->recent, struct leaky_key, link)->moment <= moment) {
			list_move_tail(&key->link, &keys->recent);
			key->moment = moment;
			return;
		}
	}
	/* A turn does not change what keeps a key from ever being forgotten. */
	if (key->moment != LEAKY_NEVER)
		leaky_keys_place(keys, key, 0);
}

#endif /* LEAKY_TABLE_H */
