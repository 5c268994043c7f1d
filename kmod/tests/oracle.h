/* SPDX-License-Identifier: GPL-2.0 */
/* Judges one limit by brute force over its whole history, with none of the module's arithmetic. */
#ifndef LEAKY_TESTS_ORACLE_H
#define LEAKY_TESTS_ORACLE_H

#include <uapi/linux/leaky.h>

#define ORACLE_CHARGES	1024

struct oracle_charge {
	s64 when;
	s64 least, most;	/* units; they differ where either result is right */
	const void *lease;	/* whose refund may lower it, or NULL */
};

/* Its numbers must be small enough to multiply. */
struct oracle {
	struct leaky_limit limit;
	unsigned int grains;	/* a quota's room may come back this fraction of its window late */
	unsigned int count;
	unsigned int binding;	/* charges before this one no longer have to be honoured */
	s64 blur;		/* how late room may come back */
	bool calendar;		/* a quota resets whenever the time is a multiple of its window */
	bool other_unit;	/* some of a quota's record was made in another unit */
	struct oracle_charge charges[ORACLE_CHARGES];
};

/* What a charge may return. With both set, either is right. */
struct oracle_verdict {
	bool may_pass, may_stall;
};

void oracle_init(struct oracle *oracle, const struct leaky_limit *limit, unsigned int grains);
void oracle_reset(struct oracle *oracle);
void oracle_change(struct oracle *oracle, const struct leaky_limit *limit, s64 slack, s64 now);
void oracle_turn(struct oracle *oracle, u32 cost, const void *lease, s64 now);
/* @extra brings what one piece of work has cost to @whole. */
void oracle_charge(struct oracle *oracle, struct leaky_amount extra, struct leaky_amount whole,
		   s64 max_stall, s64 slack, s64 now, struct oracle_verdict *verdict);
void oracle_restored(struct oracle *oracle);
void oracle_end(struct oracle *oracle, const void *lease, struct leaky_amount unused, s64 now);
/* The request must leave @reserve percent of the amount or the burst unused. */
bool oracle_forbids(const struct oracle *oracle, u32 cost, u32 reserve, s64 slack, s64 now);
bool oracle_allows(const struct oracle *oracle, u32 cost, u32 reserve, s64 now);
bool oracle_rested(const struct oracle *oracle, s64 now);

#endif /* LEAKY_TESTS_ORACLE_H */
