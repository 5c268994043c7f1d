/* SPDX-License-Identifier: GPL-2.0 */
#ifndef LEAKY_SHARED_KEYS_H
#define LEAKY_SHARED_KEYS_H

#include "core/limits/credit.h"
#include "table.h"

/* Returns the credit that lies in @pace, or NULL if its rules are not those of a shared key. */
static inline struct leaky_key_credit_state *leaky_credit_in(const struct leaky_pace *pace)
{
	return pace->rules->shared_key ? (void *)pace->usage + pace->rules->credit_offset : NULL;
}

/* Returns NULL if @key is NULL or is not shared. */
static inline struct leaky_key_credit_state *leaky_credit_of(const struct leaky_key *key)
{
	return key ? leaky_credit_in(key->limiter.pace) : NULL;
}

static inline bool leaky_key_needs_credit(const struct leaky_keys *keys,
					  const struct leaky_key *key)
{
	const struct leaky_rules *rules = leaky_rules_of(&key->limiter);

	return rules->shared_key && (leaky_rules_limit(rules) || keys->shared.all_keys);
}

/* Whether the agent has yet to hear of something, or to answer it. */
static inline bool leaky_key_has_news(const struct leaky_key *key)
{
	const struct leaky_key_credit_state *credit = leaky_credit_of(key);

	return credit && !list_empty(&credit->link);
}

static inline bool leaky_keys_have_news(const struct leaky_shared_keys *shared)
{
	return !list_empty(&shared->news) || !list_empty(&shared->reported) ||
	       !list_empty(&shared->lapsed);
}

bool leaky_key_lacks_credit(const struct leaky_keys *keys, const struct leaky_key *key,
			    struct leaky_load ahead, struct leaky_need need);
void leaky_key_check_need(const struct leaky_keys *keys, struct leaky_key *key);
void leaky_key_note_news(struct leaky_keys *keys, struct leaky_key *key);

void leaky_key_credit_init(struct leaky_key *key);
void leaky_key_credit_move(struct leaky_key *key, const struct leaky_pace *old);
void leaky_key_credit_restart(struct leaky_keys *keys, struct leaky_key *key, u64 now);

void leaky_keys_take_back(struct leaky_keys *keys, u64 serial);
struct leaky_key *leaky_keys_lapse(struct leaky_keys *keys);
void leaky_key_report(struct leaky_keys *keys, struct leaky_key *key,
		      struct leaky_key_report *report, u64 now);
void leaky_key_answer(struct leaky_keys *keys, struct leaky_key *key,
		      const struct leaky_key_credit *given, u64 reported_at, u64 now);

#endif /* LEAKY_SHARED_KEYS_H */
