// SPDX-License-Identifier: GPL-2.0
/* What is done to a line without a request: holds, charges, closing, resets and removal. */
#include "control.h"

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

int leaky_line_hold(struct leaky_line *line, struct leaky_key *key, u64 duration, u64 now)
{
	if (duration > line->config.settings.max_stall_ns)
		return -ERANGE;

	set_hold_end(line, key, max(hold_end(line, key), now + duration), now);
	if (!key && duration)
		leaky_credit_hold(&line->credit);
	return 0;
}

void leaky_line_resume(struct leaky_line *line, struct leaky_key *key, u64 now)
{
	set_hold_end(line, key, min(hold_end(line, key), now), now);
	if (!key)
		leaky_line_set_closed(line, false, now);
}

/*
 * Charges @extra to the bucket and to an up-to-date @key, if there is one, or to
 * neither. @whole is all that the work has cost, with any part that had a turn.
 */
int leaky_line_charge(struct leaky_line *line, struct leaky_key *key, struct leaky_load extra,
		      struct leaky_load whole, u64 now)
{
	if (leaky_pace_would_stall(line->pace, extra, whole, now) ||
	    (key && leaky_pace_would_stall(key->pace, extra, whole, now)))
		return -ERANGE;

	leaky_pace_surcharge(line->pace, extra, line->counters.turns + 1, now);
	if (line->shared)
		leaky_credit_spend(&line->credit, extra, now);
	if (key) {
		leaky_pace_surcharge(key->pace, extra, line->counters.turns + 1, now);
		if (key->queued)
			line->unblocked = now;
		leaky_keys_place(line->keys, key);
	}
	return 0;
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
