/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The short path, for a normal request that wants no lease and finds an empty gate
 * free. It does what leaky_line_arrive() would, without a waiter. In any other case
 * it changes nothing and returns false.
 */
#ifndef LEAKY_SHORT_PATH_H
#define LEAKY_SHORT_PATH_H

#include "line.h"

static __always_inline void leaky_count_pass(struct leaky_line *line, u32 cost, u64 now)
{
	leaky_limiter_charge(&line->limiter, cost, 0, line->limiter.turns + 1, now, now);
	line->counters.submitted++;
	line->counters.served++;
	line->waits.bins[0]++;
}

static __always_inline bool leaky_pay_and_pass(struct leaky_line *line, u32 cost, u64 now)
{
	if (line->shared && !leaky_credit_pass(&line->credit, cost, now))
		return false;

	leaky_count_pass(line, cost, now);
	return true;
}

/* The short path wakes nobody, so it takes no turn that the watcher must hear of. */
static __always_inline bool leaky_pass_watched(struct leaky_line *line, u32 cost, u64 now)
{
	struct leaky_margin_state *margin = &line->margin;

	if (!leaky_margin_within(margin, &margin->low, cost, 0) ||
	    leaky_turn_is_news(margin, leaky_rules_of(&line->limiter), cost, LEAKY_NEWS_BUCKET) ||
	    !leaky_pay_and_pass(line, cost, now))
		return false;

	margin->spent.cost += cost;
	margin->spent.requests++;
	return true;
}

/* Takes the free turn of a line without keys. Do not call it for a line with keys. */
static __always_inline bool leaky_line_pass(struct leaky_line *line, u32 cost, u64 now)
{
	if (!line->short_path || line->queue.depth ||
	    !leaky_limiter_allows(&line->limiter, cost, now))
		return false;
	/* One test is quickest for a bucket with neither, and a branch each for the others. */
	if (unlikely(line->shared | line->margin.watched))
		return line->margin.watched ? leaky_pass_watched(line, cost, now) :
					      leaky_pay_and_pass(line, cost, now);

	leaky_count_pass(line, cost, now);
	return true;
}

/* Does the same for a key, which must be known already and up to date. */
static __always_inline bool leaky_line_pass_key(struct leaky_line *line, struct leaky_key_name name,
						u32 cost, u64 now)
{
	struct leaky_keys *keys = line->keys;
	struct leaky_key *key = keys ? leaky_keys_find(keys, name) : NULL;

	if (unlikely(!key || key->version != keys->version ||
		     !leaky_limiter_simple(&key->limiter) ||
		     !leaky_limiter_allows(&key->limiter, cost, now)))
		return false;
	if (line->margin.watched &&
	    leaky_turn_is_news(&line->margin, leaky_rules_of(&key->limiter), cost, LEAKY_NEWS_KEYS))
		return false;
	if (!leaky_line_pass(line, cost, now))
		return false;

	leaky_limiter_charge(&key->limiter, cost, 0, line->limiter.turns, now, now);
	leaky_fair_even(&keys->fair, LEAKY_PRIORITY_NORMAL);
	leaky_keys_note_pass(keys, key);
	return true;
}

#endif /* LEAKY_SHORT_PATH_H */
