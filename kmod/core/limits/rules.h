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
	bool counts_cost;
	u16 offset;		/* Its debt or its record begins at this byte of a pace's usage. */
	/* A request that is not of high priority must also leave room for this many units. */
	u64 reserved;
	union {
		struct leaky_rate rate;
		struct leaky_quota quota;
	};
};

/*
 * Settings in the form that turns are decided by. The keys of a bucket share one
 * set of rules, and a change makes a new one, so only @users ever changes. Each
 * array of two is indexed by whether the request has high priority.
 */
struct leaky_rules {
	u32 users;		/* They are freed when this falls to zero. */
	u32 count;
	u32 usage_size;		/* A pace needs this many bytes for all the rules. */
	bool plain;		/* The only limit is a rate of cost, with nothing reserved. */
	/* Some limit that counts in this unit remembers for longer than LEAKY_BRIEF_NS. */
	bool cost_lasts, requests_last;
	/* A turn that costs more than this is news to the watcher, as no margin covers it. */
	u32 brief_cost;
	u32 max_cost[2];	/* A higher cost can never have a turn. */
	u32 max_active[2];	/* This is zero if there is no cap. */
	u32 capacity[2];
	u64 max_stall;
	const struct leaky_rule *gap;	/* This is NULL if there is none. */
	struct leaky_calendar_set *calendars;	/* The rules are one of its users. */
	struct leaky_own *own;		/* This is NULL unless they are one key's own. */
	struct leaky_rule rule[];	/* They are in the order of the settings. */
};

#define for_each_rule(r, rules) \
	for ((r) = (rules)->rule; (r) < (rules)->rule + (rules)->count; (r)++)

static inline bool leaky_rules_last(const struct leaky_rules *rules)
{
	return rules->cost_lasts || rules->requests_last;
}

u64 leaky_unreserved(u64 amount, u32 reserve);
struct leaky_rules *leaky_rules_for_bucket(const struct leaky_settings *settings, u32 reserve,
					   bool gate, struct leaky_calendar_set *calendars);
struct leaky_rules *leaky_rules_for_key(const struct leaky_settings *settings,
					const struct leaky_settings *bucket,
					struct leaky_calendar_set *calendars);
void leaky_rules_match(const struct leaky_rules *rules, const struct leaky_rules *old,
		       const struct leaky_rule **matches);
u64 leaky_rules_fresh(const struct leaky_rules *bucket, const struct leaky_rules *key, u32 cost);
void leaky_rules_put(struct leaky_rules *rules);

#endif /* LEAKY_RULES_H */
