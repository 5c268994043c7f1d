/* SPDX-License-Identifier: GPL-2.0 */
#ifndef LEAKY_FOLLOW_H
#define LEAKY_FOLLOW_H

#include "allowance.h"
#include "pace.h"

/* The server may not have counted a turn yet while it is younger than this. */
#define LEAKY_YOUNG_NS	(2ULL * NSEC_PER_SEC)
/* A turn is out for this long at most, so that a reply that never comes blocks nobody. */
#define LEAKY_OUT_NS	(60ULL * NSEC_PER_SEC)

struct leaky_limiter;

/*
 * What a bucket or a key has learnt from its server. A limiter gets one when it first
 * hears from the server, or at once if the bucket is set to follow.
 *
 * A turn is out until its reply is reported or its lease ends.
 */
struct leaky_follow_state {
	struct leaky_units out;
	struct leaky_load young;	/* This part of @out is under LEAKY_YOUNG_NS old. */
	/* The number of leases that predate this state, whose sizes are not known. */
	u32 unknown;
	u32 slow_start;			/* If this is not zero, only so many turns may be out. */
	u64 started_at;

	/* Adding the limiter's turns and cost to this gives totals that never go down. */
	struct leaky_units more;
	u64 reserved;			/* The output that its leases have stated. */

	u64 last_turn;
	u32 interval;			/* The recent time between turns. */
	u8 run;				/* The number of refusals in a row. */
	u8 count;
	u64 spacing;
	u64 refused_at;			/* The moment of the last refusal that counted. */
	u64 next_turn;			/* Turns from this number on began after that refusal. */
	u64 refusals, held_ns;
	struct leaky_allowance_state allowances[LEAKY_ALLOWANCES_MAX];
};

/* The turn that a reply belongs to. */
struct leaky_replied {
	u64 turn;			/* Its number, or else that of the latest turn. */
	u64 turn_ns;			/* This is zero if there is none. */
	struct leaky_units counted;	/* The server has surely counted up to these totals. */
};

/* What a request waits for. */
struct leaky_obstacle {
	enum leaky_blocker by;
	u32 index;
	u64 until;			/* This is LEAKY_NEVER if time alone will not end it. */
};

void leaky_follow_attach(struct leaky_limiter *limiter, struct leaky_follow_state *zeroed, u64 now);
void leaky_follow_clear(struct leaky_limiter *limiter);
void leaky_follow_change(struct leaky_follow_state *follow, const struct leaky_rules *rules,
			 const struct leaky_rules *old, u64 now);
struct leaky_obstacle leaky_follow_obstacle(const struct leaky_limiter *limiter,
					    struct leaky_need need, u64 now);
u64 leaky_follow_rested(const struct leaky_follow_state *follow);
struct leaky_units leaky_follow_counted(const struct leaky_limiter *limiter, bool leased, u32 cost,
					u64 now);
void leaky_follow_turn(struct leaky_limiter *limiter, u64 now);
void leaky_follow_accept(struct leaky_follow_state *follow, u64 turn, u64 turn_ns);
void leaky_follow_refund(struct leaky_follow_state *follow, struct leaky_units unused, u64 turn,
			 u64 out_since, bool known);
u64 leaky_follow_refuse(struct leaky_limiter *limiter, const struct leaky_replied *replied,
			u64 retry_ns, u64 longest, u64 last_turn, u64 now);
void leaky_follow_allow(struct leaky_limiter *limiter, const struct leaky_replied *replied,
			const struct leaky_allowance *given, u64 longest, u64 now);
void leaky_follow_restore(struct leaky_follow_state *follow, const struct leaky_following *saved,
			  u64 longest, u64 now);
void leaky_follow_underway(const struct leaky_limiter *limiter, u64 since,
			   struct leaky_underway *underway, u64 now);
void leaky_follow_info(const struct leaky_limiter *limiter, struct leaky_following *info, u64 now);

#endif /* LEAKY_FOLLOW_H */
