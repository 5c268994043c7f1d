// SPDX-License-Identifier: GPL-2.0
/* What passes between a line and the watcher: requests for margin one way, margin the other. */
#include "admit.h"
#include "watch.h"

/* Returns the cost of the head if it waits for the watcher's write, and otherwise zero. */
static u32 margin_needed(const struct leaky_line *line, u64 now)
{
	const struct leaky_waiter *head = leaky_line_head(line, now);

	return head && leaky_lacks_only_margin(line, leaky_need_of(head), now) ? head->cost : 0;
}

/* Asks for margin if the head needs it. Call this once no step remains at @now. */
void leaky_line_check_margin(struct leaky_line *line, u64 now)
{
	u32 cost = margin_needed(line, now);

	if (cost)
		leaky_margin_want(&line->margin, cost, now);
}

void leaky_line_set_watched(struct leaky_line *line, bool watched, u64 now)
{
	if (margin_needed(line, now))
		line->unblocked = now;
	leaky_margin_watch(&line->margin, line->pace->rules, watched, now);
}

int leaky_line_give_margin(struct leaky_line *line, const struct leaky_margin *given, u64 now)
{
	if (given->instance != line->instance)
		return -ESTALE;
	if (margin_needed(line, now))
		line->unblocked = now;
	return leaky_margin_give(&line->margin, given, line->pace->rules, now);
}

/* Whether a power cut could now make a lasting limit of the bucket or of its keys forget use. */
bool leaky_line_unsaved(const struct leaky_line *line, u64 now)
{
	if (line->margin.watched && now < line->margin.late_at)
		return false;
	return leaky_rules_last(line->pace->rules) ||
	       (line->keys && (leaky_rules_last(line->keys->rules) || line->keys->lasting_owns));
}
