// SPDX-License-Identifier: GPL-2.0
/* Snapshots of a line and of its keys. */
#include <linux/string.h>

#include "admit.h"
#include "change.h"

/* Returns what @head needs or, if there is none, what a new request of cost 1 would. */
static struct leaky_need need_of(const struct leaky_waiter *head)
{
	return head ? leaky_need_of(head) : (struct leaky_need){ .cost = 1, .output = 1 };
}

static struct leaky_obstacle find_obstacle(const struct leaky_line *line,
					   const struct leaky_limiter *limiter,
					   const struct leaky_waiter *head, u64 now)
{
	struct leaky_need need = need_of(head);
	u64 due = leaky_pace_due(limiter->pace, need);
	struct leaky_obstacle server = {};

	if (limiter->held_until > now)
		return (struct leaky_obstacle){ LEAKY_BLOCKED_HOLD, .until = limiter->held_until };
	if (leaky_limiter_busy(limiter, need))
		return (struct leaky_obstacle){ line->gate ? LEAKY_BLOCKED_LEASES :
							     LEAKY_BLOCKED_HANDLER };
	if (limiter->follow)
		server = leaky_follow_obstacle(limiter, need, now);
	if (server.until > max(due, now))
		return server;
	if (due > now)
		return (struct leaky_obstacle){ LEAKY_BLOCKED_LIMIT,
						leaky_pace_slowest(limiter->pace, need), due };
	return (struct leaky_obstacle){ LEAKY_BLOCKED_NONE };
}

/* Returns zero if time alone will not end it. */
static u64 time_left(struct leaky_obstacle obstacle, u64 now)
{
	return obstacle.until == LEAKY_NEVER ? 0 : max(obstacle.until, now) - now;
}

/* Every key that waits is blocked by its own limits, or lacks its own credit. */
static struct leaky_obstacle keys_obstacle(const struct leaky_line *line)
{
	const struct leaky_shared_keys *shared = &line->keys->shared;
	u64 earliest = min(leaky_fair_earliest(&line->keys->fair),
			   leaky_fair_earliest(&shared->needy));

	/* A key that the agent has reported is not seen as needy until it is answered. */
	if (shared->needy.count && line->credit.answerable && !list_empty(&shared->reported))
		return (struct leaky_obstacle){ LEAKY_BLOCKED_CREDIT };
	return (struct leaky_obstacle){ LEAKY_BLOCKED_KEYS, 0, earliest };
}

static void describe_blocker(const struct leaky_line *line, struct leaky_info *info, u64 now)
{
	const struct leaky_waiter *head = leaky_line_head(line, now) ?:
					  leaky_line_short_of_credit(line, now);
	struct leaky_obstacle obstacle = find_obstacle(line, &line->limiter, head, now);

	if (!head && line->queue.depth && obstacle.by != LEAKY_BLOCKED_HOLD)
		obstacle = keys_obstacle(line);
	if (!obstacle.by && leaky_lacks_credit(line, need_of(head), now))
		obstacle = (struct leaky_obstacle){ LEAKY_BLOCKED_CREDIT, 0,
						    line->credit.none_until };
	if (!obstacle.by && head && leaky_own_credit_lacking(line, head))
		obstacle = (struct leaky_obstacle){ LEAKY_BLOCKED_CREDIT };
	if (!obstacle.by && leaky_margin_blocks(&line->margin, need_of(head), now))
		obstacle = (struct leaky_obstacle){ LEAKY_BLOCKED_MARGIN };
	if (line->closed)
		obstacle = (struct leaky_obstacle){ LEAKY_BLOCKED_CLOSED };

	info->blocker = obstacle.by;
	info->blocked_by = obstacle.by;
	info->blocked_limit = obstacle.index;
	info->blocked_ns = time_left(obstacle, now);
}

static void describe_wait(struct leaky_line *line, struct leaky_info *info, u64 now)
{
	struct leaky_forecast forecast;
	struct leaky_load ahead = {};

	if (!line->keys)
		ahead = leaky_queue_ahead(&line->queue, LEAKY_PRIORITY_NORMAL, 0);
	forecast = leaky_forecast_turn(line, NULL, ahead, need_of(NULL), now);
	info->expected_ns = forecast.turn - now;
	if (forecast.unknown)
		info->flags |= LEAKY_INFO_UNKNOWN;
}

static void describe_keys(const struct leaky_keys *keys, struct leaky_info *info)
{
	const struct leaky_rule *rule;

	info->keys = keys->count;
	info->keys_waiting = keys->fair.count + keys->shared.needy.count;
	for_each_rule(rule, keys->rules)
		if (rule->kind == LEAKY_QUOTA && rule->quota.calendar)
			strscpy(info->key_calendars[rule - keys->rules->rule],
				rule->quota.calendar->text, LEAKY_CALENDAR_TEXT_SIZE);
}

/* Fills in the line's part of a zeroed @info. */
void leaky_line_info(struct leaky_line *line, struct leaky_info *info, u64 now)
{
	unsigned int i;

	info->now_ns = now;
	if (line->gate)
		info->flags |= LEAKY_INFO_GATE;
	if (leaky_line_unsaved(line, now))
		info->flags |= LEAKY_INFO_UNSAVED;
	for (i = 0; i < LEAKY_PRIORITIES; i++)
		info->waiting[i] = line->queue.subqueues[i].load.count;
	info->active = line->limiter.active;
	describe_blocker(line, info, now);
	describe_wait(line, info, now);
	leaky_pace_usage(line->limiter.pace, info->used, now);
	leaky_pace_refills(line->limiter.pace, info->refills, now);

	info->settings = line->config.settings;
	info->extras = line->config.extras;
	info->counters = line->counters;
	info->counters.turns = line->limiter.turns;
	info->counters.cost = line->limiter.cost;
	info->waits = line->waits;
	info->keys_full = line->keys_full;
	info->expired = line->expired;
	info->instance = line->instance;
	memcpy(info->restored, line->restored, sizeof(info->restored));
	leaky_follow_info(&line->limiter, &info->following, now);
	leaky_margin_info(&line->margin, info);
	if (line->shared)
		leaky_credit_info(&line->credit, info, now);
	if (line->keys)
		describe_keys(line->keys, info);
}

static void describe_key(const struct leaky_line *line, const struct leaky_key *key,
			 struct leaky_key_info *info, u64 now)
{
	struct leaky_obstacle obstacle = find_obstacle(line, &key->limiter, leaky_key_head(key),
						       now);
	const struct leaky_own *own = leaky_own_of(key);
	unsigned int i;

	if (!obstacle.by && leaky_key_lacks_credit(line->keys, key, (struct leaky_load){},
						   need_of(leaky_key_head(key))))
		obstacle = (struct leaky_obstacle){ LEAKY_BLOCKED_CREDIT, 0,
						    leaky_credit_of(key)->none_until };

	memset(info, 0, sizeof(*info));
	info->flags = LEAKY_KEY_NEXT;
	info->len = key->len;
	memcpy(info->name, key->name, key->len);
	info->now_ns = now;
	for (i = 0; i < LEAKY_PRIORITIES; i++)
		info->waiting[i] = key->waiting[i];
	info->active = key->limiter.active;
	info->blocked_by = obstacle.by;
	info->blocked_limit = obstacle.index;
	info->blocked_ns = time_left(obstacle, now);
	info->turns = key->limiter.turns;
	info->cost = key->limiter.cost;
	leaky_pace_usage(key->limiter.pace, info->used, now);
	leaky_pace_refills(key->limiter.pace, info->refills, now);
	leaky_follow_info(&key->limiter, &info->following, now);
	leaky_line_key_settings(line, key, &info->settings);
	info->own = own ? own->settings.mask : 0;
}

/* Fills in @info for the key that its flags and its name select. */
int leaky_line_key_info(struct leaky_line *line, struct leaky_key_info *info, u64 now)
{
	const struct leaky_key_name name = { info->name, info->len };
	struct leaky_key *key = leaky_keys_select(line->keys, info->flags, name, now);

	if (!IS_ERR(key))
		describe_key(line, key, info, now);
	return PTR_ERR_OR_ZERO(key);
}
