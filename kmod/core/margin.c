// SPDX-License-Identifier: GPL-2.0
/*
 * A margin is one more thing that a turn needs while a watcher runs. The watcher is a
 * process that writes usage to the disk. Each write adds some use that has not happened
 * yet, and the bucket may then use that much. It asks for more when half is gone.
 */
#include <linux/errno.h>
#include <linux/limits.h>

#include "admit.h"

/* Notes @news for the watcher, and starts the time within which it must answer. */
void leaky_margin_raise(struct leaky_margin_state *margin, u8 news, u64 now)
{
	if (!margin->watched)
		return;

	margin->untold |= news & ~margin->news;
	margin->news |= news;
	margin->late_at = min(margin->late_at, now + LEAKY_WATCHER_LATE_NS);
}

/* Asks for a margin that has room for a request with this @need. */
void leaky_margin_want(struct leaky_margin_state *margin, struct leaky_need need, u64 now)
{
	bool asked = margin->news & LEAKY_NEWS_MARGIN;

	margin->need = asked ? max(margin->need, need.cost) : need.cost;
	margin->need_output = asked ? max(margin->need_output, need.output) : need.output;
	leaky_margin_raise(margin, LEAKY_NEWS_MARGIN, now);
}

/* Counts a turn or a charge. A charge may pass the ceiling, since the use has already happened. */
void leaky_margin_spend(struct leaky_margin_state *margin, struct leaky_units used, u64 now)
{
	struct leaky_units *spent = &margin->spent, *low = &margin->low;

	spent->cost += used.cost;
	spent->requests += used.requests;
	spent->output += used.output;
	if (spent->cost > low->cost || spent->requests > low->requests ||
	    spent->output > low->output)
		leaky_margin_raise(margin, LEAKY_NEWS_MARGIN, now);
}

static u64 left_of(u64 ceiling, u64 spent)
{
	return ceiling == U64_MAX ? ceiling : ceiling - min(ceiling, spent);
}

static u64 half_way(u64 ceiling, u64 spent)
{
	return ceiling - (ceiling == U64_MAX ? 0 : DIV_ROUND_UP_ULL(left_of(ceiling, spent), 2));
}

static void set_ceiling(struct leaky_margin_state *margin, struct leaky_units ceiling,
			const struct leaky_rules *rules)
{
	margin->ceiling.cost = rules->lasting.cost ? ceiling.cost : U64_MAX;
	margin->ceiling.requests = rules->lasting.requests ? ceiling.requests : U64_MAX;
	margin->ceiling.output = rules->lasting.output ? ceiling.output : U64_MAX;
	margin->low.cost = half_way(margin->ceiling.cost, margin->spent.cost);
	margin->low.requests = half_way(margin->ceiling.requests, margin->spent.requests);
	margin->low.output = half_way(margin->ceiling.output, margin->spent.output);
}

/* Call this when the disk has no margin for the limits of @rules. */
void leaky_margin_void(struct leaky_margin_state *margin, const struct leaky_rules *rules, u64 now)
{
	margin->serial++;
	margin->need = 0;
	margin->need_output = 0;
	set_ceiling(margin, margin->spent, rules);
	leaky_margin_raise(margin, leaky_rules_last(rules) ? LEAKY_NEWS_MARGIN : LEAKY_NEWS_BUCKET,
			   now);
}

/* A watcher has come or gone. */
void leaky_margin_watch(struct leaky_margin_state *margin, const struct leaky_rules *rules,
			bool watched, u64 now)
{
	margin->watched = watched;
	margin->news = 0;
	margin->untold = 0;
	margin->late_at = LEAKY_NEVER;
	leaky_margin_void(margin, rules, now);
}

/* Returns the news that the watcher must now be woken for. */
u8 leaky_margin_tell(struct leaky_margin_state *margin)
{
	u8 news = margin->untold;

	margin->untold = 0;
	return news;
}

/* The watcher is about to read the usage, so only what happens from now on is news. */
void leaky_margin_begin_write(struct leaky_margin_state *margin)
{
	/* A request for more margin stands until it is answered. */
	margin->news &= LEAKY_NEWS_MARGIN;
}

/* The watcher has written, and the disk now counts all use up to the ceiling that is @given. */
int leaky_margin_give(struct leaky_margin_state *margin, const struct leaky_margin *given,
		      const struct leaky_rules *rules, u64 now)
{
	if (!margin->watched || given->serial != margin->serial)
		return -ESTALE;

	set_ceiling(margin, given->ceiling, rules);
	margin->news &= ~LEAKY_NEWS_MARGIN;
	margin->late_at = margin->news ? now + LEAKY_WATCHER_LATE_NS : LEAKY_NEVER;
	if (!leaky_margin_within(margin, &margin->ceiling, 1, 1))
		leaky_margin_raise(margin, LEAKY_NEWS_MARGIN, now);
	return 0;
}

void leaky_margin_info(const struct leaky_margin_state *margin, struct leaky_info *info)
{
	info->margin = (struct leaky_units){ U64_MAX, U64_MAX, U64_MAX };
	if (!margin->watched)
		return;

	info->margin.cost = left_of(margin->ceiling.cost, margin->spent.cost);
	info->margin.requests = left_of(margin->ceiling.requests, margin->spent.requests);
	info->margin.output = left_of(margin->ceiling.output, margin->spent.output);
	info->spent = margin->spent;
	info->margin_serial = margin->serial;
	info->margin_need = margin->need;
	info->margin_need_output = margin->need_output;
}

/* Returns the head if it waits for the watcher's write, and otherwise NULL. */
static const struct leaky_waiter *margin_needed(const struct leaky_line *line, u64 now)
{
	const struct leaky_waiter *head = leaky_line_head(line, now);

	return head && leaky_lacks_only_margin(line, leaky_need_of(head), now) ? head : NULL;
}

/* Asks for margin if the head needs it. Call this once no step remains at @now. */
void leaky_line_check_margin(struct leaky_line *line, u64 now)
{
	const struct leaky_waiter *head = margin_needed(line, now);

	if (head)
		leaky_margin_want(&line->margin, leaky_need_of(head), now);
}

void leaky_line_set_watched(struct leaky_line *line, bool watched, u64 now)
{
	if (margin_needed(line, now))
		leaky_line_unblock(line, NULL, now);
	leaky_margin_watch(&line->margin, leaky_rules_of(&line->limiter), watched, now);
}

int leaky_line_give_margin(struct leaky_line *line, const struct leaky_margin *given, u64 now)
{
	if (given->instance != line->instance)
		return -ESTALE;
	if (margin_needed(line, now))
		leaky_line_unblock(line, NULL, now);
	return leaky_margin_give(&line->margin, given, leaky_rules_of(&line->limiter), now);
}

/* Whether a power cut could now make a lasting limit of the bucket or of its keys forget use. */
bool leaky_line_unsaved(const struct leaky_line *line, u64 now)
{
	if (line->margin.watched && now < line->margin.late_at)
		return false;
	return leaky_rules_last(leaky_rules_of(&line->limiter)) ||
	       (line->keys && (leaky_rules_last(line->keys->rules) || line->keys->lasting_owns));
}
