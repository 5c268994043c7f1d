// SPDX-License-Identifier: GPL-2.0
/*
 * Credit is one more thing that a turn of a shared bucket needs. An agent in userspace
 * brings it from wherever the limit is kept, and nothing here knows where that is.
 */
#include <linux/errno.h>

#include "credit.h"

static bool covers_turn(const struct leaky_credit_state *credit, u32 cost, u64 now)
{
	return leaky_credit_covers(credit, (struct leaky_load){ cost, 1 }, now);
}

static bool any_left(const struct leaky_credit_state *credit, u64 now)
{
	return covers_turn(credit, 1, now);
}

/* Counts a turn or a charge. A charge may exceed the credit, since the use has already happened. */
void leaky_credit_spend(struct leaky_credit_state *credit, struct leaky_load load, u64 now)
{
	credit->used.cost += load.cost;
	credit->used.requests += load.count;
	credit->left.cost -= min(credit->left.cost, load.cost);
	credit->left.requests -= min_t(u64, credit->left.requests, load.count);

	/* Other hosts must hear of this use. If credit is left, a report will come anyway. */
	credit->run_out |= !any_left(credit, now);
}

/* @turn is the moment of the turn that cost less than it was charged. */
void leaky_credit_refund(struct leaky_credit_state *credit, struct leaky_load unused, u64 turn,
			 u64 now)
{
	credit->refund_turn = credit->refund.cost ? min(credit->refund_turn, turn) : turn;
	credit->refund.cost += unused.cost;
	credit->refund.requests += unused.count;
	credit->run_out |= !any_left(credit, now);
}

void leaky_credit_hold(struct leaky_credit_state *credit)
{
	credit->holds++;
	credit->news = true;
}

/* Refuses credit for the last report. Call this when that no longer describes the bucket. */
void leaky_credit_void(struct leaky_credit_state *credit)
{
	credit->until = 0;
	credit->none_until = 0;
	credit->answerable = false;
	credit->news = true;
}

/* A record must get no refund for the @turns so far, since it was never charged for them. */
void leaky_credit_new_record(struct leaky_credit_state *credit, u64 turns)
{
	credit->earlier_turns = turns;
	credit->refund = (struct leaky_amount){};
}

/* Ends the credit that is left. */
void leaky_credit_take_back(struct leaky_credit_state *credit)
{
	credit->until = 0;
}

/* Fills in the credit's part of @report, whose need is already that of the head. */
void leaky_credit_report(struct leaky_credit_state *credit, struct leaky_report *report, u64 now)
{
	credit->reported_at = now;
	credit->answerable = true;

	report->serial = ++credit->serial;
	report->need = report->need ?: credit->wanted;
	report->used = credit->used;
	report->holds = credit->holds;
	report->refund = credit->refund.cost;
	report->refund_requests = credit->refund.requests;
	report->refund_age_ns = credit->refund.cost ? now - credit->refund_turn : 0;

	credit->refund = (struct leaky_amount){};
	credit->wanted = 0;
	credit->asked = report->need;
	credit->run_out = false;
	credit->news = false;
}

int leaky_credit_give(struct leaky_credit_state *credit, const struct leaky_credit *given, u64 now)
{
	if (given->life_ns > LEAKY_WINDOW_MAX || given->wait_ns > LEAKY_WINDOW_MAX)
		return -EINVAL;
	if (given->serial != credit->serial || !credit->answerable)
		return -ESTALE;

	credit->answerable = false;
	credit->left = given->amount;
	credit->until = credit->reported_at + given->life_ns;
	credit->none_until = credit->reported_at + given->wait_ns;
	if (covers_turn(credit, credit->asked, now))
		credit->asked = 0;
	if (covers_turn(credit, credit->wanted, now))
		credit->wanted = 0;
	if (any_left(credit, now))
		credit->run_out = false;
	return 0;
}

void leaky_credit_info(const struct leaky_credit_state *credit, struct leaky_info *info,
		       u64 now)
{
	info->report_age_ns = credit->reported_at ? now - credit->reported_at : U64_MAX;
	if (any_left(credit, now)) {
		info->credit = credit->left;
		info->credit_ns = credit->until - now;
	}
}
