// SPDX-License-Identifier: GPL-2.0
/*
 * The credit and the news of shared keys.
 *
 * A key's credit carries the serial of the report that it answers, so the next report takes
 * back that of all keys without touching one. Later steps then move each key that had credit,
 * or was waiting for an answer, to where it now belongs.
 *
 * Whoever changes a key here must then call leaky_keys_place() for it.
 */
#include <linux/limits.h>

#include "shared.h"

/* Whether the key's own credit is too little for @need, after the turns of those @ahead. */
bool leaky_key_lacks_credit(const struct leaky_keys *keys, const struct leaky_key *key,
			    struct leaky_load ahead, struct leaky_need need)
{
	const struct leaky_key_credit_state *credit = leaky_credit_of(key);
	const struct leaky_units *left;

	if (!leaky_key_needs_credit(keys, key))
		return false;

	left = &credit->balance.left;
	need = leaky_credit_need(leaky_rules_of(&key->limiter), need);
	return credit->serial != keys->shared.serial || ahead.cost + need.cost > left->cost ||
	       ahead.count >= left->requests || need.output > left->output;
}

/* A shared key with a waiter is being placed. If it is needy, its moment is when it may ask. */
void leaky_key_check_need(const struct leaky_keys *keys, struct leaky_key *key)
{
	const struct leaky_key_credit_state *credit = leaky_credit_of(key);

	key->needy = leaky_key_lacks_credit(keys, key, (struct leaky_load){},
					    leaky_need_of(leaky_key_head(key)));
	if (key->needy)
		key->moment = credit->unanswered ? LEAKY_NEVER :
						   max(key->moment, credit->none_until);
}

/* A key that is already in the latest report keeps its news for the next. */
void leaky_key_note_news(struct leaky_keys *keys, struct leaky_key *key)
{
	struct leaky_key_credit_state *credit = leaky_credit_of(key);
	struct leaky_shared_keys *shared = &keys->shared;
	bool reported = credit->serial && credit->serial == shared->serial;

	credit->news = true;
	if (!list_empty(&credit->link))
		return;
	if (reported)
		list_add(&credit->link, &shared->reported);
	else
		list_add_tail(&credit->link, &shared->news);
}

/* Readies the credit in the key's pace, if there is any. It must not be on a list. */
void leaky_key_credit_init(struct leaky_key *key)
{
	struct leaky_key_credit_state *credit = leaky_credit_of(key);

	if (credit)
		*credit = (struct leaky_key_credit_state){
			.key = key,
			.link = LIST_HEAD_INIT(credit->link),
		};
}

/* The key has just been given a new pace in place of the @old one. */
void leaky_key_credit_move(struct leaky_key *key, const struct leaky_pace *old)
{
	struct leaky_key_credit_state *from = leaky_credit_in(old), *to = leaky_credit_of(key);

	if (from && to) {
		*to = *from;
		/* The agent's wait was for the old limits. */
		to->none_until = 0;
		INIT_LIST_HEAD(&to->link);
		if (!list_empty(&from->link))
			list_replace(&from->link, &to->link);
		return;
	}
	if (from)
		list_del(&from->link);
	leaky_key_credit_init(key);
}

/* The bucket has another record, which is to hear of nothing so far but a hold and work. */
void leaky_key_credit_restart(struct leaky_keys *keys, struct leaky_key *key, u64 now)
{
	struct leaky_key_credit_state *credit = leaky_credit_of(key);

	if (!credit)
		return;

	list_del(&credit->link);
	leaky_key_credit_init(key);
	if (key->limiter.held_until > now)
		credit->events = LEAKY_KEY_HELD;
	if (credit->events || (key->limiter.active && leaky_key_needs_credit(keys, key)))
		leaky_key_note_news(keys, key);
}

/* The bucket has made the report with this @serial. Steps must then call leaky_keys_lapse(). */
void leaky_keys_take_back(struct leaky_keys *keys, u64 serial)
{
	keys->shared.serial = serial;
	keys->shared.more_news = false;
	keys->shared.missed_try = false;
	list_splice_tail_init(&keys->shared.reported, &keys->shared.lapsed);
}

/* Moves one key of an earlier report to the news and returns it, or NULL if none is left. */
struct leaky_key *leaky_keys_lapse(struct leaky_keys *keys)
{
	struct leaky_shared_keys *shared = &keys->shared;
	struct leaky_key_credit_state *credit;

	if (list_empty(&shared->lapsed))
		return NULL;

	/* The record knows which use it has counted only for the last call, so these go first. */
	credit = list_last_entry(&shared->lapsed, typeof(*credit), link);
	WARN_ON_ONCE(!credit->news && !credit->unanswered);
	if (credit->unanswered)
		list_move(&credit->link, &shared->news);
	else
		list_move_tail(&credit->link, &shared->news);
	credit->news = true;
	credit->unanswered = false;
	return credit->key;
}

/* Fills in the news of a key that the latest report does not have yet, and awaits the answer. */
void leaky_key_report(struct leaky_keys *keys, struct leaky_key *key,
		      struct leaky_key_report *report, u64 now)
{
	struct leaky_key_credit_state *credit = leaky_credit_of(key);

	WARN_ON_ONCE(credit->unanswered);
	credit->serial = keys->shared.serial;
	credit->first_serial = credit->first_serial ?: credit->serial;
	credit->balance.left = (struct leaky_units){};
	credit->told = credit->balance.used;
	credit->told_events |= credit->events;

	report->events = credit->told_events | (credit->tried ? LEAKY_KEY_TRIED : 0);
	if (report->events & LEAKY_KEY_RESUMED)
		report->resumed_ns = now - credit->resumed_at;
	report->need = credit->tried;
	report->need_output = credit->tried_output;
	report->first_serial = credit->first_serial;
	report->used = credit->told;
	report->refund_age_ns = leaky_balance_take_refund(&credit->balance, &report->refund, now);
	report->idle_ns = credit->active_at ? now - credit->active_at : U64_MAX;

	credit->tried = 0;
	credit->tried_output = 0;
	credit->events = 0;
	credit->news = false;
	credit->unanswered = true;
	list_move_tail(&credit->link, &keys->shared.reported);
}

/* Takes the answer for a key that is unanswered in the report that was made at @reported_at. */
void leaky_key_answer(struct leaky_keys *keys, struct leaky_key *key,
		      const struct leaky_key_credit *given, u64 reported_at, u64 now)
{
	struct leaky_key_credit_state *credit = leaky_credit_of(key);
	struct leaky_balance *balance = &credit->balance;

	balance->used.cost -= credit->told.cost;
	balance->used.requests -= credit->told.requests;
	balance->used.output -= credit->told.output;
	balance->left = given->amount;
	balance->answered_at = reported_at;
	credit->first_serial = 0;
	credit->told_events = 0;
	credit->none_until = given->wait_ns ? now + given->wait_ns : 0;
	credit->unanswered = false;
	if (!credit->news)
		credit->active_at = 0;

	/* The record must hear what became of the credit, even if none of it is spent. */
	credit->news |= !!given->amount.requests;
	if (credit->news)
		list_move(&credit->link, &keys->shared.reported);
	else
		list_del_init(&credit->link);
	keys->shared.missed_try |= credit->tried && !given->amount.requests && !given->wait_ns;
}
