// SPDX-License-Identifier: GPL-2.0
/*
 * Credit is one more thing that a turn of a shared bucket needs. An agent in userspace
 * brings it from wherever the limit is kept, and nothing here knows where that is.
 */
#include <linux/errno.h>
#include <linux/limits.h>

#include "credit.h"

/* @turn is the moment of the turn that cost less than it was charged. */
void leaky_balance_refund(struct leaky_balance *balance, struct leaky_units unused, u64 turn)
{
	balance->refund_turn = min_not_zero(balance->refund_turn, turn);
	balance->refund.cost += unused.cost;
	balance->refund.requests += unused.requests;
	balance->refund.output += unused.output;
}

/* Moves the refund to @refund, and returns its age. */
u64 leaky_balance_take_refund(struct leaky_balance *balance, struct leaky_units *refund, u64 now)
{
	u64 age = balance->refund_turn ? now - balance->refund_turn : 0;

	*refund = balance->refund;
	balance->refund = (struct leaky_units){};
	balance->refund_turn = 0;
	return age;
}

/* Notes that a request lacks only credit. It may be gone by the time of the report. */
void leaky_credit_want(struct leaky_credit_state *credit, struct leaky_need need)
{
	credit->wanted.cost = max(credit->wanted.cost, need.cost);
	credit->wanted.output = max(credit->wanted.output, need.output);
	credit->wanted.stated |= need.stated;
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
	credit->balance = (struct leaky_balance){ .used = credit->balance.used };
	credit->earlier_turns = turns;
	credit->leases_until = 0;
	credit->term++;
}

/* Ends the credit that is left. */
void leaky_credit_take_back(struct leaky_credit_state *credit)
{
	credit->until = 0;
}

/* Fills in the credit's part of @report. @head is what the next turn lacks, or all zero. */
void leaky_credit_report(struct leaky_credit_state *credit, struct leaky_need head,
			 struct leaky_report *report, u64 now)
{
	const struct leaky_units *used = &credit->balance.used;
	struct leaky_units refund;

	credit->reported_at = now;
	credit->answerable = true;
	credit->asked = head.cost ? head : credit->wanted;
	credit->wanted = (struct leaky_need){};
	credit->run_out = false;
	credit->news = false;

	report->serial = ++credit->serial;
	report->term = credit->term;
	report->need = credit->asked.cost;
	report->need_output = credit->asked.output;
	report->used = (struct leaky_amount){ used->cost, used->requests };
	report->used_output = used->output;
	report->holds = credit->holds;
	report->refund_age_ns = leaky_balance_take_refund(&credit->balance, &refund, now);
	report->refund = refund.cost;
	report->refund_requests = refund.requests;
	report->refund_output = refund.output;
}

static bool credit_valid(const struct leaky_credit *given)
{
	return max3(given->life_ns, given->wait_ns, given->lease_ns) <= LEAKY_WINDOW_MAX &&
	       !(given->flags & ~(LEAKY_CREDIT_OUTPUT | LEAKY_CREDIT_ALL_KEYS)) &&
	       (!given->output || given->flags & LEAKY_CREDIT_OUTPUT) && !given->reserved;
}

/* @rules are those of the bucket. */
int leaky_credit_give(struct leaky_credit_state *credit, const struct leaky_credit *given,
		      const struct leaky_rules *rules, u64 now)
{
	bool has_output = given->flags & LEAKY_CREDIT_OUTPUT;
	u64 life = given->life_ns;

	if (!credit_valid(given))
		return -EINVAL;
	if (given->serial != credit->serial || !credit->answerable)
		return -ESTALE;

	/* No lease may begin that other hosts ought to count, and do not. */
	if (given->lease_ns || rules->shared_cap)
		life = min(life, given->lease_ns);
	credit->leases_until = given->lease_ns ? max(credit->reported_at + given->lease_ns, now) :
						 0;

	credit->answerable = false;
	credit->balance.answered_at = credit->reported_at;
	credit->balance.left = (struct leaky_units){ given->amount.cost, given->amount.requests,
						     has_output ? given->output : U64_MAX };
	credit->no_stated_output = !has_output && rules->counts_output;
	credit->until = credit->reported_at + life;
	credit->none_until = credit->reported_at + given->wait_ns;
	if (leaky_credit_allows(credit, credit->asked, now))
		credit->asked = (struct leaky_need){};
	if (leaky_credit_allows(credit, credit->wanted, now))
		credit->wanted = (struct leaky_need){};
	if (leaky_credit_left(credit, now))
		credit->run_out = false;
	return 0;
}

void leaky_credit_info(const struct leaky_credit_state *credit, struct leaky_info *info,
		       u64 now)
{
	const struct leaky_units *left = &credit->balance.left;

	info->report_age_ns = credit->reported_at ? now - credit->reported_at : U64_MAX;
	/* A bound that has passed must not look like none. */
	if (credit->leases_until)
		info->lease_ns = max(credit->leases_until, now + 1) - now;
	if (leaky_credit_left(credit, now)) {
		info->credit = (struct leaky_amount){ left->cost, left->requests };
		info->credit_ns = credit->until - now;
	}
}
