// SPDX-License-Identifier: GPL-2.0
/*
 * Credit is one more thing that a turn of a shared bucket needs. An agent in userspace
 * brings it from wherever the limit is kept, and nothing here knows where that is.
 */
#include <linux/errno.h>

#include "credit.h"

static bool any_left(const struct leaky_credit_state *credit, u64 now)
{
	return leaky_credit_covers(credit, (struct leaky_load){ 1, 1 }, now);
}

/* Counts a turn, or a charge. A charge may be more than is left, since it has happened. */
void leaky_credit_spend(struct leaky_credit_state *credit, struct leaky_load load, u64 now)
{
	credit->used.cost += load.cost;
	credit->used.requests += load.count;
	credit->left.cost -= min(credit->left.cost, load.cost);
	credit->left.requests -= min_t(u64, credit->left.requests, load.count);

	/* Other hosts wait for this use to be reported. While credit lasts it will be anyway. */
	credit->run_out |= !any_left(credit, now);
}

/* @turn is the moment of the turn that cost less than it was charged. */
void leaky_credit_refund(struct leaky_credit_state *credit, u32 cost, u64 turn, u64 now)
{
	credit->refund_turn = credit->refund ? min(credit->refund_turn, turn) : turn;
	credit->refund += cost;
	credit->run_out |= !any_left(credit, now);
}

/* Notes that a request lacks only credit. */
void leaky_credit_want(struct leaky_credit_state *credit)
{
	credit->run_out |= !credit->asked;
}

/* Notes the same of a try, which will be gone by the time of the report. */
void leaky_credit_refuse(struct leaky_credit_state *credit, u32 cost)
{
	credit->refused = max(credit->refused, cost);
	leaky_credit_want(credit);
}

void leaky_credit_hold(struct leaky_credit_state *credit)
{
	credit->holds++;
	credit->news = true;
}

/* Ends the credit that there is, and refuses any that is on its way. */
static void take_back(struct leaky_credit_state *credit)
{
	credit->until = 0;
	credit->serial++;
}

/* Call this when the last report no longer describes the bucket that credit would go to. */
void leaky_credit_void(struct leaky_credit_state *credit)
{
	take_back(credit);
	credit->none_until = 0;
	credit->news = true;
}

/* Fills in the credit's part of @report, whose need is already that of the head. */
void leaky_credit_report(struct leaky_credit_state *credit, struct leaky_report *report, u64 now)
{
	take_back(credit);
	credit->reported_at = now;

	report->serial = credit->serial;
	report->need = report->need ?: credit->refused;
	report->used = credit->used;
	report->holds = credit->holds;
	report->refund = credit->refund;
	report->refund_age_ns = credit->refund ? now - credit->refund_turn : 0;

	credit->refund = 0;
	credit->refused = 0;
	credit->asked = report->need;
	credit->run_out = false;
	credit->news = false;
}

int leaky_credit_give(struct leaky_credit_state *credit, const struct leaky_credit *given, u64 now)
{
	if (given->life_ns > LEAKY_WINDOW_MAX || given->wait_ns > LEAKY_WINDOW_MAX)
		return -EINVAL;
	if (given->serial != credit->serial || !credit->reported_at)
		return -ESTALE;

	credit->serial++;
	credit->left = given->amount;
	credit->until = credit->reported_at + given->life_ns;
	credit->none_until = credit->reported_at + given->wait_ns;
	if (any_left(credit, now)) {
		credit->asked = false;
		credit->run_out = false;
	}
	return 0;
}

void leaky_credit_describe(const struct leaky_credit_state *credit, struct leaky_info *info,
			   u64 now)
{
	info->report_age_ns = credit->reported_at ? now - credit->reported_at : U64_MAX;
	if (any_left(credit, now)) {
		info->credit = credit->left;
		info->credit_ns = credit->until - now;
	}
}
