// SPDX-License-Identifier: GPL-2.0
/* What a line can tell without changing: how long a wait will be, and why. */
#include "forecast.h"

/*
 * The earliest turn for @cost behind @ahead, if none of those leaves. Takes
 * constant time, and errs only on the early side.
 */
struct leaky_forecast leaky_line_forecast(const struct leaky_line *line, struct leaky_load ahead,
					  u32 cost, u64 now)
{
	const struct leaky_pace *pace = line->pace;
	bool refunds = line->gate && line->active;
	u64 plan = max(line->held_until, line->unblocked);
	u64 turn = max(line->held_until, now);
	struct leaky_forecast forecast;

	if (ahead.count) {
		u64 first = leaky_pace_expect(pace, (struct leaky_load){}, line->queue.head->cost,
					      refunds, plan, now);

		/* A plan is rounded down. */
		plan = max(plan + 1, first) - 1;
		turn = max(turn, first);
		refunds |= !!line->want_lease;
	}

	forecast.turn = max(turn, leaky_pace_expect(pace, ahead, cost, refunds, plan, now));
	forecast.unknown = line->gate && line->max_active &&
			   line->active + ahead.count >= line->max_active;
	if (refunds && leaky_pace_expect(pace, ahead, cost, false, plan, now) > forecast.turn)
		forecast.unknown = true;
	return forecast;
}

static void name_blocker(const struct leaky_line *line, struct leaky_info *info, u64 now)
{
	u32 cost = line->queue.head ? line->queue.head->cost : 1;
	u64 due = leaky_pace_due(line->pace, cost);

	if (line->held_until > now) {
		info->blocked_by = LEAKY_BLOCKED_HOLD;
		info->blocked_ns = line->held_until - now;
	} else if (leaky_line_busy(line)) {
		info->blocked_by = line->gate ? LEAKY_BLOCKED_LEASES : LEAKY_BLOCKED_HANDLER;
	} else if (due > now) {
		info->blocked_by = LEAKY_BLOCKED_LIMIT;
		info->blocked_limit = leaky_pace_slowest(line->pace, cost);
		info->blocked_ns = due - now;
	}
}

/* Fills in the line's part of a zeroed @info. */
void leaky_line_describe(struct leaky_line *line, struct leaky_info *info, u64 now)
{
	struct leaky_load ahead = leaky_queue_ahead(&line->queue, LEAKY_PRIORITY_NORMAL, 0);
	struct leaky_forecast forecast = leaky_line_forecast(line, ahead, 1, now);
	unsigned int i;

	info->now_ns = now;
	info->expected_ns = forecast.turn - now;
	if (forecast.unknown)
		info->flags |= LEAKY_INFO_UNKNOWN;
	if (line->gate)
		info->flags |= LEAKY_INFO_GATE;

	for (i = 0; i < LEAKY_PRIORITIES; i++)
		info->waiting[i] = line->queue.subqueues[i].load.count;
	info->active = line->active;
	name_blocker(line, info, now);
	leaky_pace_usage(line->pace, info->used, now);

	info->settings = line->settings;
	info->counters = line->counters;
	info->waits = line->waits;
}
