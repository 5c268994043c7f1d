// SPDX-License-Identifier: GPL-2.0
/* What is done to a line without a request: holds, charges, closing, resets and removal. */
#include "line.h"

static u64 hold_end(const struct leaky_line *line, const struct leaky_key *key)
{
	return key ? key->held_until : line->held_until;
}

static void set_hold_end(struct leaky_line *line, struct leaky_key *key, u64 end, u64 now)
{
	if (!key) {
		line->held_until = end;
		return;
	}

	/* Another key may now be first, and has been waiting for this one until now. */
	if (key->queued)
		line->unblocked = now;
	key->held_until = end;
	leaky_keys_place(line->keys, key);
}

/* A hold that is longer than max_stall lasts that long, and gives -ERANGE. */
int leaky_line_hold(struct leaky_line *line, struct leaky_key *key, u64 duration, u64 now)
{
	u64 held = min(duration, line->config.settings.max_stall_ns);

	set_hold_end(line, key, max(hold_end(line, key), now + held), now);
	if (!key && held)
		leaky_credit_hold(&line->credit);
	if (held > LEAKY_BRIEF_NS)
		leaky_line_raise(line, key, now);
	return held < duration ? -ERANGE : 0;
}

void leaky_line_resume(struct leaky_line *line, struct leaky_key *key, u64 now)
{
	if (hold_end(line, key) > now + LEAKY_BRIEF_NS)
		leaky_line_raise(line, key, now);
	set_hold_end(line, key, min(hold_end(line, key), now), now);
	if (!key)
		leaky_line_set_closed(line, false, now);
}

/* Charges @key alone, or the bucket alone if that is NULL. */
static bool surcharge(struct leaky_line *line, struct leaky_key *key, struct leaky_load extra,
		      struct leaky_load whole, u64 now)
{
	struct leaky_pace *pace = key ? key->pace : line->pace;
	bool within = leaky_pace_surcharge(pace, extra, whole, line->counters.turns + 1, now);

	if (line->margin.watched && leaky_pace_rested(pace) > now + LEAKY_BRIEF_NS)
		leaky_line_raise(line, key, now);
	return within;
}

/*
 * Charges @extra to the bucket and to an up-to-date @key, if there is one. @whole is all
 * that the work has cost, with any part that had a turn. If that is past max_stall it
 * returns -ERANGE, but each limit has still been charged as far as it can be.
 */
int leaky_line_charge(struct leaky_line *line, struct leaky_key *key, struct leaky_load extra,
		      struct leaky_load whole, u64 now)
{
	bool within = surcharge(line, NULL, extra, whole, now);

	if (line->shared)
		leaky_credit_spend(&line->credit, extra, now);
	if (line->margin.watched)
		leaky_margin_spend(&line->margin, extra, now);
	if (key) {
		within &= surcharge(line, key, extra, whole, now);
		if (key->queued)
			line->unblocked = now;
		leaky_keys_place(line->keys, key);
	}
	return within ? 0 : -ERANGE;
}

void leaky_line_set_closed(struct leaky_line *line, bool closed, u64 now)
{
	if (line->closed)
		line->unblocked = now;
	if (line->closed != closed)
		leaky_credit_void(&line->credit);
	line->closed = closed;
	leaky_line_choose_path(line);
}

void leaky_line_reset(struct leaky_line *line, u64 now)
{
	leaky_line_resume(line, NULL, now);
	leaky_pace_reset(line->pace);
	if (line->keys) {
		line->keys->reset_version = ++line->keys->version;
		line->keys->latest_time = 0;
	}
	leaky_margin_raise(&line->margin, LEAKY_NEWS_BUCKET | LEAKY_NEWS_KEYS, now);
	line->revoked_up_to = line->counters.turns;
	line->unblocked = now;
	leaky_line_recheck(line);
}

/* Nothing arrives or has a turn after this, and steps end everything but a handler call. */
void leaky_line_remove(struct leaky_line *line)
{
	WRITE_ONCE(line->removed, true);
	leaky_line_choose_path(line);
	leaky_line_recheck(line);
}
