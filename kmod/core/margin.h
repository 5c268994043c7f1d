/* SPDX-License-Identifier: GPL-2.0 */
#ifndef LEAKY_MARGIN_H
#define LEAKY_MARGIN_H

#include "limits/pace.h"

/*
 * What a bucket may use before its watcher writes to the disk again, and what the
 * watcher has yet to hear. The disk already counts all use up to @ceiling, so a power
 * cut cannot forget any of that.
 */
struct leaky_margin_state {
	bool watched;			/* The rest matters only while this is set. */
	u8 news;			/* These are the LEAKY_NEWS_* that it has raised. */
	u8 untold;			/* Of those, these have not yet woken the watcher. */
	u32 need, need_output;		/* The size of the last request that asked for more. */
	struct leaky_units spent;	/* This running total is never refunded. */
	/* These two are U64_MAX in a unit that no lasting limit counts. */
	struct leaky_units ceiling;
	struct leaky_units low;	/* Spending past this asks for more. */
	u64 serial;			/* This rises when the ceiling is taken away. */
	/* From this moment the watcher is late, and no turn waits for it. It may be LEAKY_NEVER. */
	u64 late_at;
};

static inline bool leaky_margin_within(const struct leaky_margin_state *margin,
				       const struct leaky_units *bound, u32 cost, u32 output)
{
	/* The short path has no output, and is spared the last test. */
	return margin->spent.cost + cost <= bound->cost &&
	       margin->spent.requests < bound->requests &&
	       (!output || margin->spent.output + output <= bound->output);
}

/* Whether a turn must wait for the watcher's next write. */
static inline bool leaky_margin_blocks(const struct leaky_margin_state *margin,
				       struct leaky_need need, u64 now)
{
	return unlikely(margin->watched) && now < margin->late_at &&
	       !leaky_margin_within(margin, &margin->ceiling, need.cost, need.output);
}

/* Whether a turn under @rules would raise @news that has not been raised already. */
static inline bool leaky_turn_is_news(const struct leaky_margin_state *margin,
				      const struct leaky_rules *rules, u32 cost, u8 news)
{
	return cost > rules->brief_cost && !(margin->news & news);
}

void leaky_margin_raise(struct leaky_margin_state *margin, u8 news, u64 now);
void leaky_margin_want(struct leaky_margin_state *margin, struct leaky_need need, u64 now);
void leaky_margin_spend(struct leaky_margin_state *margin, struct leaky_units used, u64 now);
void leaky_margin_void(struct leaky_margin_state *margin, const struct leaky_rules *rules, u64 now);
void leaky_margin_watch(struct leaky_margin_state *margin, const struct leaky_rules *rules,
			bool watched, u64 now);
u8 leaky_margin_tell(struct leaky_margin_state *margin);
void leaky_margin_begin_write(struct leaky_margin_state *margin);
int leaky_margin_give(struct leaky_margin_state *margin, const struct leaky_margin *given,
		      const struct leaky_rules *rules, u64 now);
void leaky_margin_info(const struct leaky_margin_state *margin, struct leaky_info *info);

#endif /* LEAKY_MARGIN_H */
