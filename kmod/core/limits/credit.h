/* SPDX-License-Identifier: GPL-2.0 */
#ifndef LEAKY_CREDIT_H
#define LEAKY_CREDIT_H

#include "pace.h"

/*
 * What a shared bucket may still spend, and what its agent has yet to hear. A report
 * takes back all that is left, so each credit follows a report and replaces no other.
 */
struct leaky_credit_state {
	struct leaky_amount left;
	u64 until;		/* What is left cannot be spent from this moment on. */
	u64 none_until;		/* The agent expects no credit before this moment. */
	u64 serial;		/* The number of the last report. */
	u64 reported_at;	/* This is zero until the first report. */
	u64 earlier_turns;	/* Turns up to this number were charged to another record. */

	/* These two are running totals, so losing a report loses nothing. */
	struct leaky_amount used;
	u64 holds;

	/* These three are reported once. */
	struct leaky_amount refund;
	u64 refund_turn;	/* The moment of the oldest turn that has a part in the refund. */
	/* The highest cost that lacked only credit, and for which none has come since. */
	u32 wanted;

	u32 asked;		/* The need in the last report, until credit has met it. */
	bool answerable;	/* The last report has had no credit, and is not void. */
	bool run_out;		/* A report is due, unless credit comes first. */
	bool news;		/* A report is due in any case. */
};

static inline bool leaky_credit_covers(const struct leaky_credit_state *credit,
				       struct leaky_load load, u64 now)
{
	return now < credit->until && load.cost <= credit->left.cost &&
	       load.count <= credit->left.requests;
}

/* Pays for a turn on the short path, which wakes nobody and so must leave some credit over. */
static inline bool leaky_credit_pass(struct leaky_credit_state *credit, u32 cost, u64 now)
{
	if (!leaky_credit_covers(credit, (struct leaky_load){ cost + 1ULL, 2 }, now))
		return false;

	credit->left.cost -= cost;
	credit->left.requests--;
	credit->used.cost += cost;
	credit->used.requests++;
	return true;
}

/* Notes that a request lacks only credit. It may be gone by the time of the report. */
static inline void leaky_credit_want(struct leaky_credit_state *credit, u32 cost)
{
	credit->wanted = max(credit->wanted, cost);
}

/* An agent that could not meet a need decides for itself when to ask again. */
static inline bool leaky_credit_report_due(const struct leaky_credit_state *credit)
{
	return credit->run_out || credit->news || (credit->wanted && !credit->asked);
}

void leaky_credit_spend(struct leaky_credit_state *credit, struct leaky_load load, u64 now);
void leaky_credit_refund(struct leaky_credit_state *credit, struct leaky_load unused, u64 turn,
			 u64 now);
void leaky_credit_hold(struct leaky_credit_state *credit);
void leaky_credit_void(struct leaky_credit_state *credit);
void leaky_credit_new_record(struct leaky_credit_state *credit, u64 turns);
void leaky_credit_take_back(struct leaky_credit_state *credit);
void leaky_credit_report(struct leaky_credit_state *credit, struct leaky_report *report, u64 now);
int leaky_credit_give(struct leaky_credit_state *credit, const struct leaky_credit *given, u64 now);
void leaky_credit_info(const struct leaky_credit_state *credit, struct leaky_info *info,
		       u64 now);

#endif /* LEAKY_CREDIT_H */
