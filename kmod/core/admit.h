/* SPDX-License-Identifier: GPL-2.0 */
#ifndef LEAKY_ADMIT_H
#define LEAKY_ADMIT_H

#include "line.h"

/* The earliest moment at which something could happen, if nobody leaves the line. */
struct leaky_forecast {
	u64 turn;
	bool unknown;		/* It depends on a lease or on credit, so it may come much later. */
};

/* Where a request that is arriving would stand. */
struct leaky_position {
	struct leaky_load ahead;	/* With keys, these are only those of its own key. */
	bool first;			/* It would be first in the line. */
	bool free;			/* It would be first, and its turn is due. */
};

/* Returns when the bucket's own limiter would allow a request that is first in line. */
static __always_inline u64 leaky_limits_due(const struct leaky_line *line, struct leaky_need need,
					    u64 now)
{
	return line->closed ? LEAKY_NEVER : leaky_limiter_due(&line->limiter, need, now);
}

static inline bool leaky_lacks_credit(const struct leaky_line *line, struct leaky_need need,
				      u64 now)
{
	return unlikely(line->shared) &&
	       !leaky_credit_allows(&line->credit,
				    leaky_credit_need(leaky_rules_of(&line->limiter), need), now);
}

/* Whether the key of @w has too little credit of its own for it. */
static inline bool leaky_own_credit_lacking(const struct leaky_line *line,
					    const struct leaky_waiter *w)
{
	return unlikely(line->shares_keys) &&
	       leaky_key_lacks_credit(line->keys, w->key, (struct leaky_load){}, leaky_need_of(w));
}

static inline bool leaky_lacks_only_margin(const struct leaky_line *line, struct leaky_need need,
					   u64 now)
{
	return leaky_margin_blocks(&line->margin, need, now) &&
	       leaky_limits_due(line, need, now) <= now && !leaky_lacks_credit(line, need, now);
}

/* Does the same with credit and the margin, which count only once the limits allow the turn. */
static __always_inline u64 leaky_line_due_for(const struct leaky_line *line, struct leaky_need need,
					      u64 now)
{
	u64 due = leaky_limits_due(line, need, now);

	if (due > now)
		return due;
	if (leaky_lacks_credit(line, need, now))
		return LEAKY_NEVER;
	return leaky_margin_blocks(&line->margin, need, now) ? line->margin.late_at : due;
}

/* Whether @w asks for no lease, although the bucket or the key must know when it ends. */
static inline bool leaky_lacks_lease(const struct leaky_line *line, const struct leaky_waiter *w)
{
	if (!line->gate || w->flags & LEAKY_LEASE)
		return false;
	return leaky_rules_of(&line->limiter)->max_active[true] ||
	       (w->key && leaky_rules_of(&w->key->limiter)->max_active[true]);
}

static __always_inline bool leaky_too_large(const struct leaky_limiter *limiter,
					    struct leaky_need need)
{
	const struct leaky_rules *rules = leaky_rules_of(limiter);

	return need.cost > rules->max_cost[need.high] || need.output > rules->max_output[need.high];
}

/* Returns why @w can never have a turn here, or zero. Its key must be up to date. */
static __always_inline int leaky_never_fits(const struct leaky_line *line,
					    const struct leaky_waiter *w)
{
	struct leaky_need need = leaky_need_of(w);

	if (line->removed)
		return -ENODEV;
	if (w->client && w->client->closed)
		return -ECANCELED;
	if (leaky_too_large(&line->limiter, need) || leaky_lacks_lease(line, w))
		return -ERANGE;
	return w->key && leaky_too_large(&w->key->limiter, need) ? -ERANGE : 0;
}

/* forecast.c */
struct leaky_forecast leaky_forecast_turn(const struct leaky_line *line,
					  const struct leaky_key *key, struct leaky_load ahead,
					  struct leaky_need need, u64 now);
struct leaky_forecast leaky_forecast_place(const struct leaky_line *line,
					   const struct leaky_key *key, u64 now);
struct leaky_forecast leaky_forecast_new_key(const struct leaky_line *line, u64 now);

/* admit.c */
struct leaky_load leaky_line_ahead(struct leaky_line *line, const struct leaky_waiter *w,
				   u64 since);
struct leaky_position leaky_line_position(struct leaky_line *line, const struct leaky_waiter *w,
					  u64 since, u64 now);
void leaky_set_hint(struct leaky_waiter *w, struct leaky_forecast forecast, u64 from);
int leaky_line_refusal(struct leaky_line *line, struct leaky_waiter *w,
		       const struct leaky_position *position, u64 now);

#endif /* LEAKY_ADMIT_H */
