// SPDX-License-Identifier: GPL-2.0
/* What passes between a shared line and its agent: reports one way, and credit the other. */
#include <linux/string.h>

#include "admit.h"

/* Returns the cost of the head if it lacks only credit, and otherwise zero. */
static u32 head_need(const struct leaky_line *line, u64 now)
{
	const struct leaky_waiter *head = leaky_line_head(line, now);

	return head && leaky_lacks_only_credit(line, leaky_need_of(head), now) ? head->cost : 0;
}

/* Makes a report due if the head needs credit. Call this once no step remains at @now. */
void leaky_line_check_credit(struct leaky_line *line, u64 now)
{
	leaky_credit_want(&line->credit, head_need(line, now));
}

/* Takes back the credit that is left, and fills in a zeroed @report. */
void leaky_line_report(struct leaky_line *line, struct leaky_report *report, u64 now)
{
	unsigned int i;

	/* Take the credit back first, so that the need is worked out without it. */
	leaky_credit_take_back(&line->credit);
	report->need = head_need(line, now);
	leaky_credit_report(&line->credit, report, now);

	report->instance = line->instance;
	report->flags = line->closed ? LEAKY_REPORT_CLOSED : 0;
	report->waiting.requests = line->queue.depth;
	for (i = 0; i < LEAKY_PRIORITIES; i++)
		report->waiting.cost += line->queue.subqueues[i].load.cost;
	report->hold_ns = max(line->limiter.held_until, now) - now;
	memcpy(report->shared, line->config.extras.shared, sizeof(report->shared));
	memcpy(report->limits, line->config.settings.limits, sizeof(report->limits));
	leaky_pace_refills(line->limiter.pace, report->refills, now);
	leaky_pace_resets(line->limiter.pace, report->resets_ns, now);
}

int leaky_line_give_credit(struct leaky_line *line, const struct leaky_credit *credit, u64 now)
{
	int err = line->shared ? leaky_credit_give(&line->credit, credit, now) : -ESTALE;

	if (!err)
		leaky_line_unblock(line, NULL, now);
	return err;
}
