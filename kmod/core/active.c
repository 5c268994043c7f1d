// SPDX-License-Identifier: GPL-2.0
/* The requests that stay active after their turn: leases, and the handler call. */
#include "line.h"

/* @w has just had its turn. The caller must then place its key, if it has one. */
void leaky_active_start(struct leaky_line *line, struct leaky_waiter *w)
{
	struct leaky_limiter *limiter;

	for_each_limiter(limiter, line, w->key)
		limiter->active++;
	if (!line->gate) {
		WRITE_ONCE(w->state, LEAKY_RUNNING);
		return;
	}

	if (w->client)
		w->client->leases++;
	w->turn = line->limiter.turns;
	w->fresh_ns = leaky_rules_fresh(leaky_rules_of(&line->limiter),
					w->key ? leaky_rules_of(&w->key->limiter) : NULL, w->cost);
	list_add_tail(&w->link, &line->checked);
	list_add_tail(&w->by_age, &line->leases);
	WRITE_ONCE(w->state, LEAKY_LEASED);
}

static void end_active(struct leaky_line *line, struct leaky_waiter *w, u64 moment)
{
	struct leaky_limiter *limiter;

	for_each_limiter(limiter, line, w->key)
		limiter->active--;
	leaky_line_unblock(line, w->key, moment);
}

static void update_key(struct leaky_line *line, const struct leaky_waiter *w, u64 now)
{
	if (w->key)
		leaky_keys_update(line->keys, w->key, now);
}

static void start_gaps(struct leaky_line *line, const struct leaky_waiter *w, u64 moment, u64 now)
{
	struct leaky_limiter *limiter;

	for_each_limiter(limiter, line, w->key) {
		if (!leaky_rules_of(limiter)->gap)
			continue;
		leaky_pace_start_gap(limiter->pace, moment);
		/* A key has no margin that would cover this. */
		if (limiter != &line->limiter && leaky_rules_last(leaky_rules_of(limiter)))
			leaky_line_raise(line, limiter, now);
	}
}

void leaky_call_end(struct leaky_line *line, struct leaky_waiter *w, u64 now)
{
	update_key(line, w, now);
	start_gaps(line, w, now, now);
	/* Had the call started on time it would have ended that much sooner. */
	end_active(line, w, now - line->lateness);
}

/* Every lease ends here. */
static void end_lease(struct leaky_line *line, struct leaky_waiter *w, enum leaky_state state,
		      u64 moment)
{
	if (state == LEAKY_IDLE)
		line->counters.served++;
	else
		line->counters.revoked++;

	list_del(&w->link);
	list_del(&w->by_age);
	if (w->client)
		w->client->leases--;
	end_active(line, w, moment);
	WRITE_ONCE(w->state, state);
}

static bool reset_since(const struct leaky_line *line, const struct leaky_waiter *w)
{
	return line->removed || w->turn <= line->revoked_up_to;
}

/* Ends a lease if the line has been reset or removed since its turn. */
bool leaky_lease_revoke_if_due(struct leaky_line *line, struct leaky_waiter *w, u64 now)
{
	if (!reset_since(line, w))
		return false;

	end_lease(line, w, LEAKY_REVOKED, now);
	return true;
}

/* A max_lease that was lowered ends no lease before the change. */
static u64 expiry_of(const struct leaky_line *line, const struct leaky_waiter *w)
{
	u64 longest = line->config.extras.max_lease_ns;

	return longest ? max(w->turn_ns + longest, line->changed_at) : LEAKY_NEVER;
}

u64 leaky_lease_next_expiry(const struct leaky_line *line)
{
	if (list_empty(&line->leases))
		return LEAKY_NEVER;
	return expiry_of(line, list_first_entry(&line->leases, struct leaky_waiter, by_age));
}

/* Ends a lease if it has lasted too long. */
static bool expire_if_due(struct leaky_line *line, struct leaky_waiter *w, u64 now)
{
	u64 moment = expiry_of(line, w);
	struct leaky_limiter *limiter;

	if (moment > now)
		return false;

	update_key(line, w, now);
	for_each_limiter(limiter, line, w->key)
		limiter->expired++;
	line->expired++;
	start_gaps(line, w, moment, now);
	end_lease(line, w, LEAKY_EXPIRED, moment);
	return true;
}

/* Ends the oldest lease if it has lasted too long, and returns it. */
struct leaky_waiter *leaky_lease_expire(struct leaky_line *line, u64 now)
{
	struct leaky_waiter *w = list_first_entry_or_null(&line->leases, typeof(*w), by_age);

	return w && expire_if_due(line, w, now) ? w : NULL;
}

static void count_true_cost(struct leaky_line *line, const struct leaky_waiter *w, u32 cost)
{
	struct leaky_limiter *limiter;

	for_each_limiter(limiter, line, w->key)
		limiter->cost += (s64)cost - w->cost;
	if (w->key)
		leaky_fair_correct(&line->keys->fair, w, cost);
}

static void refund(struct leaky_line *line, const struct leaky_waiter *w, struct leaky_load used,
		   u64 now)
{
	struct leaky_load unused = { w->cost - used.cost, 1 - used.count };
	struct leaky_limiter *limiter;

	for_each_limiter(limiter, line, w->key)
		leaky_pace_refund(limiter->pace, unused, w->turn);
	if (line->shared && w->turn > line->credit.earlier_turns)
		leaky_credit_refund(&line->credit, unused, w->turn_ns, now);
	line->counters.given_back += unused.count;
	count_true_cost(line, w, used.cost);
}

/* After -ERANGE the lease has @cost as its own, so finishing it again charges nothing twice. */
static int charge_excess(struct leaky_line *line, struct leaky_waiter *w, u32 cost, u64 now)
{
	struct leaky_load excess = { cost - w->cost };

	/* This comes first, since the charge places the key by its new share. */
	count_true_cost(line, w, cost);
	if (!leaky_line_charge(line, w->key, excess, (struct leaky_load){ cost }, now))
		return 0;

	w->cost = cost;
	w->stalled = true;
	return -ERANGE;
}

/* The work went on after the lease, so an excess is charged. A removed line's keys may be gone. */
static int finish_expired(struct leaky_line *line, struct leaky_waiter *w, u32 cost, u64 now)
{
	struct leaky_limiter *limiter;

	if (line->removed)
		return 0;

	update_key(line, w, now);
	if (cost > w->cost && !reset_since(line, w) && charge_excess(line, w, cost, now))
		return -ERANGE;
	for_each_limiter(limiter, line, w->key)
		limiter->expired--;
	leaky_line_unblock(line, w->key, now);
	return 0;
}

/*
 * Ends a lease that really @used this much: its true cost and one request, or nothing
 * if its turn is given back. It stays only on -ERANGE.
 */
int leaky_line_finish(struct leaky_line *line, struct leaky_waiter *w, struct leaky_load used,
		      u64 now)
{
	/* The steps may not have come to this lease yet. */
	if (w->state == LEAKY_LEASED) {
		update_key(line, w, now);
		if (!leaky_lease_revoke_if_due(line, w, now))
			expire_if_due(line, w, now);
	}
	if (w->state == LEAKY_EXPIRED && finish_expired(line, w, used.cost, now))
		return -ERANGE;
	if (leaky_lease_lost(w)) {
		WRITE_ONCE(w->state, LEAKY_IDLE);
		return line->removed ? -ENODEV : -ECANCELED;
	}
	if (w->state != LEAKY_LEASED)
		return -ENOENT;

	if (used.cost > w->cost && charge_excess(line, w, used.cost, now))
		return -ERANGE;
	if (used.cost < w->cost && !w->stalled)
		refund(line, w, used, now);

	start_gaps(line, w, now, now);
	end_lease(line, w, LEAKY_IDLE, now);
	return 0;
}
