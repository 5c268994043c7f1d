// SPDX-License-Identifier: GPL-2.0
/*
 * How long a wait will be. Each forecast takes constant time, and errs only on the early
 * side. It does not reckon with leases whose turn may yet be given back.
 */
#include "admit.h"

/* Any reply may change the allowances, so they bound the forecast only if no reply can come. */
static void add_follow(struct leaky_forecast *forecast, const struct leaky_limiter *by,
		       struct leaky_need first, struct leaky_load ahead, u64 now)
{
	u64 until = leaky_follow_obstacle(by, first, now).until;

	if (!by->active && !by->expired)
		forecast->turn = max(forecast->turn, until);
	forecast->unknown |= ahead.count || until > forecast->turn;
}

/* @first is the first of those @ahead, if there are any. */
static struct leaky_forecast forecast_for(const struct leaky_line *line,
					  const struct leaky_limiter *by,
					  const struct leaky_waiter *first, struct leaky_load ahead,
					  struct leaky_need need, u64 now)
{
	u32 max_active = leaky_rules_of(by)->max_active[need.high];
	u64 plan = max(by->held_until, line->unblocked);
	bool refunds = line->gate && by->active;
	u64 turn = max(by->held_until, now);
	struct leaky_forecast forecast;

	if (ahead.count) {
		u64 due = leaky_pace_expect(by->pace, (struct leaky_load){}, leaky_need_of(first),
					    refunds, plan, now);

		/* A plan is a due moment rounded down, so it may be 1 ns earlier. */
		plan = max(plan + 1, due) - 1;
		turn = max(turn, due);
		refunds |= !!line->want_lease;
	}

	forecast.turn = max(turn, leaky_pace_expect(by->pace, ahead, need, refunds, plan, now));
	forecast.unknown = line->gate && max_active && by->active + ahead.count >= max_active;
	if (refunds && leaky_pace_expect(by->pace, ahead, need, false, plan, now) > forecast.turn)
		forecast.unknown = true;
	if (leaky_pace_reserved(by->pace) || (ahead.count && leaky_rules_of(by)->counts_output))
		forecast.unknown = true;
	if (by->follow)
		add_follow(&forecast, by, ahead.count ? leaky_need_of(first) : need, ahead, now);
	return forecast;
}

static void add_credit(struct leaky_forecast *forecast, const struct leaky_line *line,
		       const struct leaky_key *key, struct leaky_load ahead, struct leaky_need need,
		       u64 now)
{
	struct leaky_load all = { ahead.cost + need.cost, ahead.count + 1 };
	const struct leaky_credit_state *credit = &line->credit;
	bool lacking = !leaky_credit_covers(credit, all, now) ||
		       leaky_lacks_credit(line, need, now);

	forecast->unknown |= lacking || forecast->turn >= credit->until;
	if (lacking)
		forecast->turn = max(forecast->turn, credit->none_until);
	if (key && leaky_key_lacks_credit(line->keys, key, ahead, need)) {
		forecast->unknown = true;
		forecast->turn = max(forecast->turn, leaky_credit_of(key)->none_until);
	}
}

/*
 * Forecasts the turn of a request that has some waiters @ahead of it. With a @key
 * those are only the key's own, since any other key may turn out to be blocked.
 */
struct leaky_forecast leaky_forecast_turn(const struct leaky_line *line,
					  const struct leaky_key *key, struct leaky_load ahead,
					  struct leaky_need need, u64 now)
{
	const struct leaky_waiter *first = key ? leaky_key_head(key) : line->queue.head;
	struct leaky_forecast forecast, own;

	forecast = forecast_for(line, &line->limiter, first, ahead, need, now);
	forecast.unknown |= line->closed;
	if (line->shared)
		add_credit(&forecast, line, key, ahead, need, now);
	if (!key)
		return forecast;

	own = forecast_for(line, &key->limiter, first, ahead, need, now);
	forecast.turn = max(forecast.turn, own.turn);
	forecast.unknown |= own.unknown;
	return forecast;
}

/* Forecasts the next turn of any key. The end of a lease may bring a key's turn forward. */
static struct leaky_forecast forecast_any_key(const struct leaky_line *line, u64 now)
{
	const struct leaky_need least = { .cost = 1, .stated = true, .high = true };
	u64 earliest = leaky_fair_earliest(&line->keys->fair);
	struct leaky_forecast forecast;

	forecast = leaky_forecast_turn(line, NULL, (struct leaky_load){}, least, now);
	if (line->limiter.active || !list_empty(&line->unchecked) || line->keys->shared.needy.count)
		forecast.unknown |= earliest > forecast.turn;
	else
		forecast.turn = max(forecast.turn, earliest);
	return forecast;
}

/* Forecasts when a turn frees a place in @key, or anywhere if it is NULL. Somebody waits there. */
struct leaky_forecast leaky_forecast_place(const struct leaky_line *line,
					   const struct leaky_key *key, u64 now)
{
	const struct leaky_waiter *head = key ? leaky_key_head(key) : line->queue.head;

	if (!head)
		return forecast_any_key(line, now);
	return leaky_forecast_turn(line, key, (struct leaky_load){}, leaky_need_of(head), now);
}

/* Forecasts when a key can be forgotten, to make room for a new one. */
struct leaky_forecast leaky_forecast_new_key(const struct leaky_line *line, u64 now)
{
	struct leaky_forecast idle = { leaky_keys_next_room(line->keys) }, waiting;

	if (line->limiter.active || line->limiter.expired ||
	    leaky_keys_have_news(&line->keys->shared) ||
	    (idle.turn == LEAKY_NEVER && !line->queue.depth))
		return (struct leaky_forecast){ now, true };
	if (!line->queue.depth)
		return idle;

	waiting = forecast_any_key(line, now);
	return waiting.turn < idle.turn ? waiting : idle;
}
