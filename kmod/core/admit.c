// SPDX-License-Identifier: GPL-2.0
/* Whether a request may join the line, and the hint that goes with a refusal. */
#include "admit.h"

/* @since is the first arrival of a request that returns, and otherwise zero. */
struct leaky_load leaky_line_ahead(struct leaky_line *line, const struct leaky_waiter *w, u64 since)
{
	if (w->key)
		return leaky_key_ahead(w->key, w->priority, since);
	return leaky_queue_ahead(&line->queue, w->priority, since);
}

/* Whether @w, which is first within its key, would be chosen before every other key. */
static bool key_goes_first(const struct leaky_line *line, const struct leaky_waiter *w, u64 now)
{
	const struct leaky_waiter *head = leaky_line_head(line, now);

	/* Until a change or a reset has reached every waiter, the head is not known. */
	if (!list_empty(&line->unchecked) && line->queue.depth)
		return false;
	return leaky_limiter_due(&w->key->limiter, leaky_need_of(w), now) <= now &&
	       (!head || leaky_fair_before(w, head));
}

struct leaky_position leaky_line_position(struct leaky_line *line, const struct leaky_waiter *w,
					  u64 since, u64 now)
{
	struct leaky_position position = { leaky_line_ahead(line, w, since) };

	position.first = !position.ahead.count && (!w->key || key_goes_first(line, w, now));
	position.free = position.first && leaky_line_due_for(line, leaky_need_of(w), now) <= now &&
			!leaky_own_credit_lacking(line, w);
	return position;
}

/* The hint counts from the moment @from. */
void leaky_set_hint(struct leaky_waiter *w, struct leaky_forecast forecast, u64 from)
{
	w->retry_ns = forecast.turn > from ? forecast.turn - from : 1;
	if (forecast.unknown)
		w->refusal |= LEAKY_OUTCOME_UNKNOWN;
}

/*
 * Returns the request whose turn is due and that waits only for the handler's worker. It does not
 * count against the capacity.
 */
static const struct leaky_waiter *about_to_start(const struct leaky_line *line,
						 const struct leaky_waiter *w, bool free, u64 now)
{
	const struct leaky_waiter *head;

	if (free || line->gate)
		return free ? w : NULL;

	head = leaky_line_head(line, now);
	return head && leaky_line_due_for(line, leaky_need_of(head), now) <= now ? head : NULL;
}

/* Returns -EBUSY, and sets the hint, if the key, the bucket or the client's part of it is full. */
static int check_room(const struct leaky_line *line, struct leaky_waiter *w, bool free, u64 now)
{
	const struct leaky_waiter *going = about_to_start(line, w, free, now);
	u32 capacity = leaky_rules_of(&line->limiter)->capacity[leaky_need_of(w).high];
	u32 per_client = line->config.settings.per_client;
	const struct leaky_key *key = w->key;

	if (key && leaky_key_depth(key) >= leaky_rules_of(&key->limiter)->capacity[true] +
					   (going && going->key == key)) {
		w->refusal |= LEAKY_OUTCOME_KEY_FULL;
		leaky_set_hint(w, leaky_forecast_place(line, key, now), now);
		return -EBUSY;
	}

	if (line->queue.depth >= capacity + !!going ||
	    (per_client && w->client &&
	     w->client->load.count >= per_client + (going && going->client == w->client))) {
		leaky_set_hint(w, leaky_forecast_place(line, NULL, now), now);
		return -EBUSY;
	}
	return 0;
}

/* A try is not refused for the time that it takes a worker to start, or the watcher to write. */
static bool try_may_wait(const struct leaky_line *line, const struct leaky_waiter *w,
			 const struct leaky_position *position, u64 now)
{
	const struct leaky_waiter *head = position->first ? w : leaky_line_head(line, now);
	struct leaky_need need = leaky_need_of(w);

	if (position->free)
		return list_empty(&line->tries);
	if (w->flags & LEAKY_AT_ONCE || !head ||
	    !leaky_lacks_only_margin(line, leaky_need_of(head), now))
		return false;
	return leaky_limits_due(line, need, now) <= now && !leaky_lacks_credit(line, need, now) &&
	       !leaky_own_credit_lacking(line, w) &&
	       (!w->key || leaky_limiter_due(&w->key->limiter, need, now) <= now);
}

/* Returns why @w will not be queued, and sets its hint; or returns zero. */
int leaky_line_refusal(struct leaky_line *line, struct leaky_waiter *w,
		       const struct leaky_position *position, u64 now)
{
	struct leaky_need need = leaky_need_of(w);
	struct leaky_forecast forecast;

	if (w->flags & LEAKY_TRY && !try_may_wait(line, w, position, now)) {
		if (position->first && line->shared)
			leaky_shared_try_refused(line, w, now);
		if (position->first && leaky_lacks_only_margin(line, need, now))
			leaky_margin_want(&line->margin, need, now);
		forecast = leaky_forecast_turn(line, w->key, position->ahead, need, now);
		leaky_set_hint(w, forecast, now);
		return -EAGAIN;
	}

	if (check_room(line, w, position->free, now))
		return -EBUSY;

	if (w->flags & LEAKY_FAIL_FAST) {
		forecast = leaky_forecast_turn(line, w->key, position->ahead, need, now);
		if (forecast.turn > w->deadline) {
			leaky_set_hint(w, forecast, w->deadline);
			return -ETIME;
		}
	}
	return 0;
}
