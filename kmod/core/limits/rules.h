/* SPDX-License-Identifier: GPL-2.0 */
#ifndef LEAKY_RULES_H
#define LEAKY_RULES_H

#include <linux/time64.h>

#include "quota.h"
#include "rate.h"

/* Use that is forgotten within this time does not have to reach the disk. */
#define LEAKY_BRIEF_NS	(60ULL * NSEC_PER_SEC)

struct leaky_own;

/* One limit, ready for use. A gap is a rate that counts requests and has no slack. */
struct leaky_rule {
	u8 kind;
	u8 unit;		/* This is LEAKY_LIMIT_REQUESTS, LEAKY_LIMIT_OUTPUT or zero. */
	u16 offset;		/* Its debt or its record begins at this byte of a pace's usage. */
	/* A request that is not of high priority must also leave room for this many units. */
	u64 kept_back;
	union {
		struct leaky_rate rate;
		struct leaky_quota quota;
	};
};

/*
 * Settings in the form that turns are decided by. The keys of a bucket all point to one set of
 * rules. A change makes a new set, so only @users ever changes. Each array of two is indexed by
 * whether the request has high priority.
 */
struct leaky_rules {
	u32 users;		/* They are freed when this falls to zero. */
	u32 count;
	u32 usage_size;		/* A pace needs this many bytes for all the rules. */
	bool plain;		/* The only limit is a rate of cost, with nothing kept back. */
	bool simple;		/* They need no lease, count no output and are not set to follow. */
	bool follow;		/* They start slowly wherever nothing is known of the server. */
	bool counts_output;	/* If so, a pace's usage ends with a struct leaky_reservation. */
	bool shared_cap;	/* They are a bucket's, and have a shared_max_active. */
	/* If so, a pace's usage has a struct leaky_key_credit_state at @credit_offset. */
	bool shared_key;
	u16 credit_offset;
	/* This is 1 in each unit in which some limit remembers for longer than LEAKY_BRIEF_NS. */
	struct leaky_units lasting;
	/* A turn with more cost or output than this is news to the watcher: no margin covers it. */
	u32 brief_cost;
	u32 max_cost[2];	/* A higher cost can never have a turn. */
	u32 max_output[2];	/* Nor can a higher output. */
	u32 max_reserved;	/* A higher output is past a burst, and is charged at its turn. */
	u32 max_active[2];	/* This is zero if there is no cap. */
	u32 capacity[2];
	u64 max_stall;
	u64 longest_period;	/* Of any rate, rounded up; zero if there is none. */
	u64 shortest_window;	/* Of any quota; LEAKY_NEVER if there is none. */
	const struct leaky_rule *gap;	/* This is NULL if there is none. */
	struct leaky_calendar_set *calendars;	/* The rules have a reference to it. */
	struct leaky_own *own;		/* This is NULL unless they are one key's own. */
	struct leaky_rule rule[];	/* They are in the order of the settings. */
};

/* The output that the leases of a bucket or a key have stated, and are yet to be charged. */
struct leaky_reservation {
	u64 output;
	u64 first_turn;		/* Leases from before this turn have no part in it. */
};

/* Returns the one of @units that a limit or an allowance with this @unit counts. */
static inline u64 leaky_in_unit(struct leaky_units units, u32 unit)
{
	if (unit == LEAKY_LIMIT_REQUESTS)
		return units.requests;
	return unit == LEAKY_LIMIT_OUTPUT ? units.output : units.cost;
}

#define for_each_rule(r, rules) \
	for ((r) = (rules)->rule; (r) < (rules)->rule + (rules)->count; (r)++)

/* Whether they have any limit, or a cap on leases. */
static inline bool leaky_rules_limit(const struct leaky_rules *rules)
{
	return rules->count || rules->max_active[true];
}

static inline bool leaky_rules_last(const struct leaky_rules *rules)
{
	return rules->lasting.cost || rules->lasting.requests || rules->lasting.output;
}

/* Keys that the kernel names mean something else on each host, so they are never shared. */
static inline bool leaky_shares_keys(const struct leaky_extras *extras)
{
	return extras->shared[0] && extras->key_by == LEAKY_KEY_BY_REQUEST;
}

u64 leaky_unreserved(u64 amount, u32 reserve);
struct leaky_rules *leaky_rules_for_bucket(const struct leaky_change *config, bool gate,
					   struct leaky_calendar_set *calendars);
struct leaky_rules *leaky_rules_for_key(const struct leaky_settings *settings,
					const struct leaky_change *config,
					struct leaky_calendar_set *calendars);
void leaky_rules_match(const struct leaky_rules *rules, const struct leaky_rules *old,
		       const struct leaky_rule **matches);
u64 leaky_rules_fresh(const struct leaky_rules *bucket, const struct leaky_rules *key, u32 cost,
		      u32 output);
void leaky_rules_put(struct leaky_rules *rules);

#endif /* LEAKY_RULES_H */
