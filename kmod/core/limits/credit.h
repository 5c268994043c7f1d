/* SPDX-License-Identifier: GPL-2.0 */
#ifndef LEAKY_CREDIT_H
#define LEAKY_CREDIT_H

#include "pace.h"

struct leaky_key;

/* What a shared bucket or one of its keys may spend, and has spent. */
struct leaky_balance {
	struct leaky_units left, used;
	/* The output that leases have stated. It has left @left, and joins @used as they end. */
	u64 reserved;
	struct leaky_units refund;	/* This is reported once. */
	u64 refund_turn;	/* The moment of the oldest turn that has a part in the refund. */
	u64 answered_at;	/* The moment of the last report that had an answer, or zero. */
};

/*
 * What a shared bucket may still spend, and what its agent has yet to hear. A report
 * takes back all that is left, so each credit follows a report and replaces no other.
 */
struct leaky_credit_state {
	/* Its use is a running total, as is @holds, so losing a report loses nothing. */
	struct leaky_balance balance;
	u64 holds;
	u64 until;		/* What is left cannot be spent from this moment on. */
	u64 none_until;		/* The agent expects no credit before this moment. */
	u64 leases_until;	/* Every lease is revoked at this moment, unless it is zero. */
	u64 serial;		/* The number of the last report. */
	u64 reported_at;	/* This is zero until the first report. */
	u64 term;		/* The number of times that its record has been replaced. */
	u64 earlier_turns;	/* Turns up to this number were charged to another record. */

	/* The most that a request lacked only credit for, and for which none has come since. */
	struct leaky_need wanted;
	struct leaky_need asked;	/* The need in the last report, until credit has met it. */
	bool no_stated_output;	/* The agent counts no output, although a limit does. */
	bool answerable;	/* The last report has had no credit, and is not void. */
	bool run_out;		/* A report is due, unless credit comes first. */
	bool news;		/* A report is due in any case. */
};

/*
 * The same for a shared key. It lies in the key's pace, so that other keys have none, and
 * it moves when the key gets a new pace. Do not keep a pointer to it across such a change.
 */
struct leaky_key_credit_state {
	struct leaky_key *key;
	/* It is on a list of struct leaky_shared_keys just while it has @news or is @unanswered. */
	struct list_head link;
	/* An answer takes what was @told off its use. What is left is only good for @serial. */
	struct leaky_balance balance;
	struct leaky_units told;
	u64 serial;		/* That of the last report that had this key, or zero. */
	u64 first_serial;	/* That of the first report since its last answer, or zero. */
	u64 none_until;		/* It asks for no credit before this moment. */
	u64 active_at;		/* Its latest turn, charge or end of work, or zero once answered. */
	u64 resumed_at;
	u32 tried, tried_output;	/* The most that a try lacked only credit for. */
	bool news;		/* Something has happened since it was last reported. */
	bool unanswered;	/* The latest report has it, and it has had no answer. */
	/* Its LEAKY_KEY_HELD and LEAKY_KEY_RESUMED: not yet reported, and not yet answered. */
	u8 events, told_events;
	bool told_work;		/* It had a lease or a handler call when it was last reported. */
};

/* Returns @need with only the output that credit counts, for a bucket or a key with @rules. */
static inline struct leaky_need leaky_credit_need(const struct leaky_rules *rules,
						  struct leaky_need need)
{
	if (!need.stated && !rules->counts_output)
		need.output = 0;
	return need;
}

/* This leaves out output. */
static inline bool leaky_credit_covers(const struct leaky_credit_state *credit,
				       struct leaky_load load, u64 now)
{
	return now < credit->until && load.cost <= credit->balance.left.cost &&
	       load.count <= credit->balance.left.requests;
}

static inline bool leaky_credit_left(const struct leaky_credit_state *credit, u64 now)
{
	return leaky_credit_covers(credit, (struct leaky_load){ 1, 1 }, now);
}

/* @need comes from leaky_credit_need(). */
static inline bool leaky_credit_allows(const struct leaky_credit_state *credit,
				       struct leaky_need need, u64 now)
{
	return leaky_credit_covers(credit, (struct leaky_load){ need.cost, 1 }, now) &&
	       need.output <= credit->balance.left.output &&
	       !(need.stated && credit->no_stated_output);
}

/* Pays for a turn on the short path, which wakes nobody and so must leave some credit over. */
static inline bool leaky_credit_pass(struct leaky_credit_state *credit, u32 cost, u64 now)
{
	if (!leaky_credit_covers(credit, (struct leaky_load){ cost + 1ULL, 2 }, now))
		return false;

	credit->balance.left.cost -= cost;
	credit->balance.left.requests--;
	credit->balance.used.cost += cost;
	credit->balance.used.requests++;
	return true;
}

/* Other hosts must hear of what has happened. If credit is left, a report will come anyway. */
static inline void leaky_credit_tell(struct leaky_credit_state *credit, u64 now)
{
	credit->run_out |= !leaky_credit_left(credit, now);
}

/* An agent that could not meet a need decides for itself when to ask again. */
static inline bool leaky_credit_report_due(const struct leaky_credit_state *credit)
{
	return credit->run_out || credit->news || (credit->wanted.cost && !credit->asked.cost);
}

/*
 * Counts a turn or a charge, whose output may only be @reserved so far. A charge may exceed
 * the credit, since the use has already happened.
 */
static inline void leaky_balance_spend(struct leaky_balance *balance, struct leaky_units units,
				       bool reserved)
{
	balance->left.cost -= min(balance->left.cost, units.cost);
	balance->left.requests -= min(balance->left.requests, units.requests);
	balance->left.output -= min(balance->left.output, units.output);
	balance->used.cost += units.cost;
	balance->used.requests += units.requests;
	*(reserved ? &balance->reserved : &balance->used.output) += units.output;
}

void leaky_balance_refund(struct leaky_balance *balance, struct leaky_units unused, u64 turn);
u64 leaky_balance_take_refund(struct leaky_balance *balance, struct leaky_units *refund, u64 now);

void leaky_credit_want(struct leaky_credit_state *credit, struct leaky_need need);
void leaky_credit_hold(struct leaky_credit_state *credit);
void leaky_credit_void(struct leaky_credit_state *credit);
void leaky_credit_new_record(struct leaky_credit_state *credit, u64 turns);
void leaky_credit_take_back(struct leaky_credit_state *credit);
void leaky_credit_report(struct leaky_credit_state *credit, struct leaky_need head,
			 struct leaky_report *report, u64 now);
int leaky_credit_give(struct leaky_credit_state *credit, const struct leaky_credit *given,
		      const struct leaky_rules *rules, u64 now);
void leaky_credit_info(const struct leaky_credit_state *credit, struct leaky_info *info,
		       u64 now);

#endif /* LEAKY_CREDIT_H */
