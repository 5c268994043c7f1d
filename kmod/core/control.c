// SPDX-License-Identifier: GPL-2.0
/* What is done to a line without a request: holds, charges, closing, resets and removal. */
#include "line.h"

/* A hold that is longer than max_stall lasts that long, and gives -ERANGE. */
int leaky_line_hold(struct leaky_line *line, struct leaky_key *key, u64 duration, u64 now)
{
	struct leaky_limiter *limiter = leaky_limiter_of(line, key);
	u64 held = min(duration, line->config.settings.max_stall_ns);

	limiter->held_until = max(limiter->held_until, now + held);
	if (!key && held)
		leaky_credit_hold(&line->credit);
	else if (held && line->shares_keys)
		leaky_shared_key_event(line, key, LEAKY_KEY_HELD, now);
	leaky_line_unblock(line, key, now);
	if (held > LEAKY_BRIEF_NS)
		leaky_line_raise(line, limiter, now);
	return held < duration ? -ERANGE : 0;
}

void leaky_line_resume(struct leaky_line *line, struct leaky_key *key, u64 now)
{
	struct leaky_limiter *limiter = leaky_limiter_of(line, key);

	if (limiter->held_until > now + LEAKY_BRIEF_NS || limiter->follow)
		leaky_line_raise(line, limiter, now);
	leaky_limiter_resume(limiter);
	if (key && line->shares_keys)
		leaky_shared_key_event(line, key, LEAKY_KEY_RESUMED, now);
	leaky_line_unblock(line, key, now);
	if (!key)
		leaky_line_set_closed(line, false, now);
}

/*
 * Charges @extra to the bucket, and to @key if there is one. @whole is all that the work
 * has cost, with any part that had a turn. If that is past max_stall it returns -ERANGE,
 * but each limit has still been charged as far as it can be.
 */
int leaky_line_charge(struct leaky_line *line, struct leaky_key *key, struct leaky_units extra,
		      struct leaky_units whole, u64 now)
{
	u64 next_turn = line->limiter.turns + 1;
	struct leaky_limiter *limiter;
	bool within = true;

	for_each_limiter(limiter, line, key) {
		within &= leaky_pace_surcharge(limiter->pace, extra, whole, next_turn, now);
		if (limiter->follow) {
			limiter->follow->more.cost += extra.cost;
			limiter->follow->more.requests += extra.requests;
			limiter->follow->more.output += extra.output;
		}
		if (line->margin.watched && leaky_limiter_remembers(limiter) > now + LEAKY_BRIEF_NS)
			leaky_line_raise(line, limiter, now);
	}
	if (line->shared)
		leaky_shared_charge(line, key, extra, now);
	if (line->margin.watched)
		leaky_margin_spend(&line->margin, extra, now);
	leaky_line_unblock(line, key, now);
	return within ? 0 : -ERANGE;
}

void leaky_line_set_closed(struct leaky_line *line, bool closed, u64 now)
{
	if (line->closed != closed) {
		leaky_credit_void(&line->credit);
		leaky_line_unblock(line, NULL, now);
	}
	line->closed = closed;
	leaky_line_choose_path(line);
}

void leaky_line_reset(struct leaky_line *line, u64 now)
{
	leaky_line_resume(line, NULL, now);
	leaky_limiter_reset(&line->limiter);
	if (line->keys) {
		line->keys->reset_version = ++line->keys->version;
		line->keys->latest_time = 0;
	}
	leaky_margin_raise(&line->margin, LEAKY_NEWS_BUCKET | LEAKY_NEWS_KEYS, now);
	line->revoked_up_to = line->limiter.turns;
	leaky_line_recheck(line);
}

/* Nothing arrives or has a turn after this, and steps end everything but a handler call. */
void leaky_line_remove(struct leaky_line *line)
{
	WRITE_ONCE(line->removed, true);
	leaky_line_choose_path(line);
	leaky_line_recheck(line);
}
