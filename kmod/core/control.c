// SPDX-License-Identifier: GPL-2.0
/* Holding, resuming, resetting and removing a line. */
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
	return 0;
}

void leaky_line_resume(struct leaky_line *line, struct leaky_key *key, u64 now)
{
	set_hold_end(line, key, min(hold_end(line, key), now), now);
}

void leaky_line_reset(struct leaky_line *line, u64 now)
{
	leaky_line_resume(line, NULL, now);
	leaky_pace_reset(line->pace);
	if (line->keys)
		line->keys->reset_version = ++line->keys->version;
	line->revoked_up_to = line->counters.turns;
	line->unblocked = now;
	leaky_line_recheck(line);
}

/* Nothing arrives or has a turn after this, and steps end everything but a handler call. */
void leaky_line_remove(struct leaky_line *line)
{
	WRITE_ONCE(line->removed, true);
	line->short_path = false;
	leaky_line_recheck(line);
}
